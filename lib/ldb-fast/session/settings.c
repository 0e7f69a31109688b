/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/session/settings.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#define PREFIX "ldb_fast:"
#define SEPARATORS " \t\r\n,;\""
#define MEGABYTE (UINT64_C(1) << 20)

struct reader {
	struct fast_settings *settings;
	fast_setting_fn get;
	void *source;
	bool failed;
};

const char *fast_option(const char *const *options, const char *name)
{
	size_t len = strlen(name);

	for (size_t i = 0; options != NULL && options[i] != NULL; i++) {
		const char *at = options[i];

		if (strncmp(at, PREFIX, strlen(PREFIX)) != 0) {
			continue;
		}
		at += strlen(PREFIX);
		if (strncmp(at, name, len) != 0) {
			continue;
		}
		at += len + strspn(at + len, " ");
		if (*at == '=' || *at == ':') {
			return at + 1 + strspn(at + 1, " ");
		}
	}
	return NULL;
}

struct ldb_val fast_next_word(const char **list)
{
	const char *start = *list == NULL ? "" : *list;
	size_t len = 0;

	start += strspn(start, SEPARATORS);
	len = strcspn(start, SEPARATORS);
	*list = start + len;
	return fast_val(start, len);
}

static void refuse(struct reader *reader, const char *name, struct ldb_val text,
		   const char *expected)
{
	struct fast_settings *s = reader->settings;
	char *line = talloc_asprintf(s, "%s" PREFIX "%s: '%.*s' is not %s\n",
				     s->errors == NULL ? "" : s->errors, name,
				     (int)FAST_MIN(text.length, 60),
				     (const char *)text.data, expected);

	talloc_free(s->errors);
	s->errors = line;
	reader->failed |= line == NULL;
}

static const char *read_text(struct reader *reader, const char *name)
{
	const char *text = reader->get(reader->source, name);
	const char *copy = NULL;

	if (text == NULL || text[0] == '\0') {
		return NULL;
	}
	copy = talloc_strdup(reader->settings, text);
	reader->failed |= copy == NULL;
	return copy;
}

static const char *read_path(struct reader *reader, const char *name)
{
	const char *path = read_text(reader, name);

	if (path != NULL && path[0] != '/') {
		refuse(reader, name, fast_text(path), "an absolute path");
		return NULL;
	}
	return path;
}

static bool read_flag(struct reader *reader, const char *name, bool otherwise)
{
	static const char *const words[] = {"no",  "yes", "false", "true",
					    "off", "on",  "0",	   "1"};
	const char *text = read_text(reader, name);

	if (text == NULL) {
		return otherwise;
	}
	for (size_t i = 0; i < FAST_ARRAY_SIZE(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			return i % 2 == 1;
		}
	}
	refuse(reader, name, fast_text(text), "yes or no");
	return otherwise;
}

static bool parse_number(const char *text, uint64_t *number, const char **unit)
{
	char *end = NULL;

	errno = 0;
	*number = strtoull(text, &end, 10);
	*unit = end + strspn(end, " ");
	return text[0] >= '0' && text[0] <= '9' && errno == 0;
}

static uint64_t read_count(struct reader *reader, const char *name,
			   const char *own_unit, uint64_t otherwise)
{
	const char *text = read_text(reader, name);
	const char *unit = NULL;
	uint64_t number = 0;

	if (text == NULL) {
		return otherwise;
	}
	if (parse_number(text, &number, &unit) && number <= UINT32_MAX &&
	    (unit[0] == '\0' || strcasecmp(unit, own_unit) == 0)) {
		return number;
	}
	refuse(reader, name, fast_text(text), "a whole number");
	return otherwise;
}

static uint64_t read_size(struct reader *reader, const char *name,
			  uint64_t otherwise)
{
	static const char units[] = "KMG";
	const char *text = read_text(reader, name);
	const char *unit = NULL;
	uint64_t number = 0;

	if (text == NULL) {
		return otherwise;
	}
	if (parse_number(text, &number, &unit)) {
		const char *letter =
			*unit == '\0'
				? NULL
				: strchr(units, fast_upper((uint8_t)*unit));
		unsigned shift = letter == NULL
					 ? 0
					 : (unsigned)(letter - units + 1) * 10;

		unit += letter != NULL;
		if (number <= FAST_CACHE_SIZE_MAX >> shift &&
		    (unit[0] == '\0' || strcasecmp(unit, "B") == 0 ||
		     (letter != NULL && strcasecmp(unit, "iB") == 0))) {
			return FAST_MIN(number << shift, FAST_MAPPABLE);
		}
	}
	refuse(reader, name, fast_text(text), "a size such as 256M, up to 64G");
	return otherwise;
}

/* In the order of enum fast_part. */
static const char *const parts[] = {
	"attr_prune", "scope_filter", "entry_cache", "operational", "acl_memo",
	"paged",      "lazy_lock",    "direct",	     "sorted"};

const char *fast_part_name(enum fast_part part)
{
	return parts[__builtin_ctz(part)];
}

static unsigned read_parts(struct reader *reader, const char *name)
{
	const char *list = read_text(reader, name);
	unsigned found = 0;

	for (struct ldb_val word = fast_next_word(&list); word.length > 0;
	     word = fast_next_word(&list)) {
		size_t i = 0;

		while (i < FAST_ARRAY_SIZE(parts) &&
		       !fast_same(word, fast_text(parts[i]))) {
			i++;
		}
		if (i < FAST_ARRAY_SIZE(parts)) {
			found |= 1U << i;
		} else {
			refuse(reader, name, word,
			       "a module that can be skipped");
		}
	}
	return found;
}

struct fast_settings *fast_settings_read(TALLOC_CTX *mem_ctx,
					 fast_setting_fn get, void *source)
{
	struct fast_settings *s = talloc_zero(mem_ctx, struct fast_settings);
	struct reader reader = {.settings = s, .get = get, .source = source};

	if (s == NULL) {
		return NULL;
	}
	s->cache_size = read_size(&reader, "cache size", FAST_CACHE_SIZE_AUTO);
	s->store_limit = read_size(&reader, "store limit",
				   FAST_MIN(16384 * MEGABYTE, FAST_MAPPABLE));
	s->skipped = read_parts(&reader, "skip modules");
	s->auto_repair = read_flag(&reader, "auto repair", true);
	s->shadow = read_flag(&reader, "shadow", false);
	s->check_sample =
		read_count(&reader, "check sample", "", s->shadow ? 10 : 0);
	s->top = read_flag(&reader, "top", true);
	s->slow_ms = read_count(&reader, "slow search", "ms", 0);
	s->slow_values = read_flag(&reader, "slow log values", false);
	s->slow_log = read_path(&reader, "slow log");
	s->shm_directory = read_path(&reader, "shm directory");
	s->index = read_text(&reader, "index");
	s->infix_index = read_text(&reader, "infix index");
	s->no_index = read_text(&reader, "no index");
	s->accepted_code = read_text(&reader, "accepted code");
	if (reader.failed) {
		TALLOC_FREE(s);
	}
	return s;
}

uint64_t fast_settings_fingerprint(const struct fast_settings *settings)
{
	const char *lists[] = {settings->index, settings->infix_index,
			       settings->no_index};
	uint64_t fingerprint = 0;

	for (size_t i = 0; i < FAST_ARRAY_SIZE(lists); i++) {
		for (struct ldb_val word = fast_next_word(&lists[i]);
		     word.length > 0; word = fast_next_word(&lists[i])) {
			fingerprint += fast_hash(word.data, word.length, i);
		}
	}
	return fingerprint;
}

uint64_t fast_settings_text_hash(fast_setting_fn get, void *source)
{
	static const char *const names[] = {
		"cache size",  "store limit",	"skip modules",
		"auto repair", "shadow",	"check sample",
		"top",	       "slow search",	"slow log values",
		"slow log",    "shm directory", "index",
		"infix index", "no index",	"accepted code",
	};
	uint64_t hash = 0;

	for (size_t i = 0; i < FAST_ARRAY_SIZE(names); i++) {
		const char *text = get(source, names[i]);

		if (text != NULL) {
			hash = fast_hash(text, strlen(text), hash + i);
		}
	}
	return hash;
}
