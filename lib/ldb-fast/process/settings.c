/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/process/settings.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <strings.h>

#define PREFIX "ldb_fast:"
#define SEPARATORS " \t\r\n,;\""
#define MEGABYTE (UINT64_C(1) << 20)
#define NOT_GIVEN UINT64_MAX

const char *fast_option(const char *const *options, const char *name)
{
	size_t len = strlen(name);

	for (size_t i = 0; options != NULL && options[i] != NULL; i++) {
		const char *at = options[i];

		if (!fast_starts_with(at, PREFIX)) {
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

/* One setting that is being read. */
struct reader {
	struct fast_settings *settings;
	const char *name;
	const char *text; /* not empty */
	void *field;
	bool failed;
};

static void refuse(struct reader *reader, struct ldb_val text,
		   const char *expected)
{
	struct fast_settings *s = reader->settings;
	char *line =
		talloc_asprintf(s, "%s" PREFIX "%s: '%.*s' is not %s\n",
				s->errors == NULL ? "" : s->errors,
				reader->name, (int)FAST_MIN(text.length, 60),
				(const char *)text.data, expected);

	talloc_free(s->errors);
	s->errors = line;
	reader->failed |= line == NULL;
}

static void read_text(struct reader *reader)
{
	const char **field = reader->field;

	*field = talloc_strdup(reader->settings, reader->text);
	reader->failed |= *field == NULL;
}

static void read_path(struct reader *reader)
{
	if (reader->text[0] == '/') {
		read_text(reader);
	} else {
		refuse(reader, fast_text(reader->text), "an absolute path");
	}
}

/* Samba's own parsers are in a library that other ldb programs do not load. */
static void read_flag(struct reader *reader)
{
	static const char *const words[] = {"no",  "yes", "false", "true",
					    "off", "on",  "0",	   "1"};
	bool *field = reader->field;

	for (size_t i = 0; i < FAST_ARRAY_SIZE(words); i++) {
		if (strcasecmp(reader->text, words[i]) == 0) {
			*field = i % 2 == 1;
			return;
		}
	}
	refuse(reader, fast_text(reader->text), "yes or no");
}

static bool parse_number(const char *text, uint64_t *number, const char **unit)
{
	char *end = NULL;

	errno = 0;
	*number = strtoull(text, &end, 10);
	*unit = end + strspn(end, " ");
	return text[0] >= '0' && text[0] <= '9' && errno == 0;
}

static void read_number(struct reader *reader, const char *own_unit)
{
	uint64_t *field = reader->field;
	const char *unit = NULL;
	uint64_t number = 0;

	if (parse_number(reader->text, &number, &unit) &&
	    number <= UINT32_MAX &&
	    (unit[0] == '\0' || strcasecmp(unit, own_unit) == 0)) {
		*field = number;
	} else {
		refuse(reader, fast_text(reader->text), "a whole number");
	}
}

static void read_count(struct reader *reader)
{
	read_number(reader, "");
}

static void read_milliseconds(struct reader *reader)
{
	read_number(reader, "ms");
}

static void read_size(struct reader *reader)
{
	static const char units[] = "KMG";
	uint64_t *field = reader->field;
	const char *unit = NULL;
	uint64_t number = 0;

	if (parse_number(reader->text, &number, &unit)) {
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
			*field = FAST_MIN(number << shift, FAST_MAPPABLE);
			return;
		}
	}
	refuse(reader, fast_text(reader->text),
	       "a size such as 256M, up to 64G");
}

/* In the order of enum fast_part. */
static const char *const parts[] = {
	"attr_prune", "scope_filter", "entry_cache", "operational",
	"acl_memo",   "paged",	      "lazy_lock",   "direct",
	"sorted",     "cheap_events", "pool",	     "schema_text",
	"heap",	      "recall"};

const char *fast_part_name(enum fast_part part)
{
	return parts[__builtin_ctz(part)];
}

static void read_parts(struct reader *reader)
{
	const char *list = reader->text;
	unsigned *field = reader->field;

	for (struct ldb_val word = fast_next_word(&list); word.length > 0;
	     word = fast_next_word(&list)) {
		size_t i = 0;

		while (i < FAST_ARRAY_SIZE(parts) &&
		       !fast_same(word, fast_text(parts[i]))) {
			i++;
		}
		if (i < FAST_ARRAY_SIZE(parts)) {
			*field |= 1U << i;
		} else {
			refuse(reader, word, "a module that can be skipped");
		}
	}
}

#define FIELD(name) offsetof(struct fast_settings, name)

static const struct {
	const char *name;
	void (*read)(struct reader *reader);
	size_t offset;
} table[] = {
	{"accepted code", read_text, FIELD(accepted_code)},
	{"auto repair", read_flag, FIELD(auto_repair)},
	{"cache size", read_size, FIELD(cache_size)},
	{"check sample", read_count, FIELD(check_sample)},
	{"index", read_text, FIELD(index)},
	{"infix index", read_text, FIELD(infix_index)},
	{"no index", read_text, FIELD(no_index)},
	{"shadow", read_flag, FIELD(shadow)},
	{"shm directory", read_path, FIELD(shm_directory)},
	{"skip modules", read_parts, FIELD(skipped)},
	{"slow log", read_path, FIELD(slow_log)},
	{"slow log values", read_flag, FIELD(slow_values)},
	{"slow search", read_milliseconds, FIELD(slow_ms)},
	{"store limit", read_size, FIELD(store_limit)},
	{"top", read_flag, FIELD(top)},
};

const char *fast_setting_name(size_t number)
{
	return number < FAST_ARRAY_SIZE(table) ? table[number].name : NULL;
}

struct fast_settings *fast_settings_read(TALLOC_CTX *mem_ctx,
					 fast_setting_fn get, void *source)
{
	struct fast_settings *s = talloc(mem_ctx, struct fast_settings);
	struct reader reader = {.settings = s};

	if (s == NULL) {
		return NULL;
	}
	*s = (struct fast_settings){
		.auto_repair = true,
		.cache_size = FAST_CACHE_SIZE_AUTO,
		.check_sample = NOT_GIVEN,
		.store_limit = FAST_MIN(16384 * MEGABYTE, FAST_MAPPABLE),
		.top = true,
	};
	for (size_t i = 0; i < FAST_ARRAY_SIZE(table); i++) {
		reader.name = table[i].name;
		reader.text = get(source, table[i].name);
		reader.field = (char *)s + table[i].offset;
		if (reader.text != NULL && reader.text[0] != '\0') {
			s->hash = fast_hash(reader.text, strlen(reader.text),
					    s->hash + i);
			table[i].read(&reader);
		}
	}
	if (s->check_sample == NOT_GIVEN) {
		s->check_sample = s->shadow ? 10 : 0;
	}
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
