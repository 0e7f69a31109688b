/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/value/dn.h"

#include <stdlib.h>

#define GUID_TEXT 36

struct ldb_val fast_dn_parent(struct ldb_val fold)
{
	for (size_t i = 0; i < fold.length; i++) {
		if (fold.data[i] == '\\') {
			i++;
		} else if (fold.data[i] == ',') {
			return fast_val(fold.data + i + 1, fold.length - i - 1);
		}
	}
	return fast_text("");
}

struct ldb_val fast_dn_first_name(struct ldb_val fold)
{
	size_t len = 0;

	while (len < fold.length && fold.data[len] != '=') {
		len++;
	}
	return fast_val(fold.data, len);
}

bool fast_dn_is_usual_name(struct ldb_val name)
{
	return name.length == 2 && (memcmp(name.data, "CN", 2) == 0 ||
				    memcmp(name.data, "OU", 2) == 0 ||
				    memcmp(name.data, "DC", 2) == 0);
}

bool fast_dn_within(struct ldb_val fold, struct ldb_val base)
{
	size_t extra = fold.length - base.length;

	if (base.length == 0) {
		return true;
	}
	return fold.length >= base.length &&
	       (extra == 0 || fold.data[extra - 1] == ',') &&
	       memcmp(fold.data + extra, base.data, base.length) == 0;
}

static bool needs_no_escape(uint8_t c)
{
	return (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
	       c == '.' || c == '_' || c == '@' || c == '$' || c == '(' ||
	       c == ')' || c == '{' || c == '}' || c == '\'';
}

/*
 * Folds a DN of ordinary CN, OU and DC components, in a tenth of the time that
 * parsing it takes. Returns false for any other.
 */
static bool fold_ordinary(struct ldb_val text, uint8_t *out)
{
	size_t i = 0;

	fast_put_upper(out, text);
	while (i + 3 < text.length && out[i + 2] == '=' &&
	       fast_dn_is_usual_name(fast_val(out + i, 2))) {
		i += 3;
		do {
			if (i == text.length || !needs_no_escape(out[i])) {
				return false;
			}
			while (i < text.length && needs_no_escape(out[i])) {
				i++;
			}
			if (i == text.length) {
				return true;
			}
		} while (out[i++] == ' ');
		if (out[i - 1] != ',') {
			return false;
		}
	}
	return false;
}

struct ldb_val fast_dn_fold(const struct fast_syntaxes *syntaxes,
			    struct ldb_dn *dn, uint8_t *buffer, size_t size)
{
	const char *text = ldb_dn_get_linearized(dn);
	size_t len = text == NULL ? 0 : strlen(text);

	/* After a "<name>" with no "=", ldb keeps the text but parses none. */
	if (text == NULL || ldb_dn_get_comp_num(dn) <= 0) {
		return fast_val(NULL, 0);
	}
	if (syntaxes->ascii_dns && len <= size &&
	    fold_ordinary(fast_val(text, len), buffer)) {
		return fast_val(buffer, len);
	}
	text = ldb_dn_get_casefold(dn);
	return text == NULL ? fast_val(NULL, 0) : fast_text(text);
}

bool fast_link_is_removed(struct ldb_val value)
{
	static const char name[] = "<RMD_FLAGS=";
	const uint8_t *end = value.data + value.length;
	const uint8_t *at =
		memmem(value.data, value.length, name, strlen(name));
	bool odd = false;

	if (at == NULL) {
		return false;
	}
	for (at += strlen(name); at < end && *at >= '0' && *at <= '9'; at++) {
		odd = (*at - '0') % 2 != 0;
	}
	return odd && at < end && *at == '>';
}

static int hex_digit(uint8_t c)
{
	if (c >= '0' && c <= '9') {
		return c - '0';
	}
	return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

static bool parse_guid(const uint8_t text[GUID_TEXT], uint8_t guid[16])
{
	/* Where each byte's digits are: three fields are little-endian. */
	static const uint8_t places[16] = {6,  4,  2,  0,  11, 9,  16, 14,
					   19, 21, 24, 26, 28, 30, 32, 34};

	for (size_t i = 0; i < 16; i++) {
		int high = hex_digit(text[places[i]]);
		int low = hex_digit(text[places[i] + 1]);

		if (high < 0 || low < 0) {
			return false;
		}
		guid[i] = (uint8_t)(high * 16 + low);
	}
	return text[8] == '-' && text[13] == '-' && text[18] == '-' &&
	       text[23] == '-';
}

bool fast_link_guid(struct ldb_val value, uint8_t guid[16])
{
	static const char name[] = "<GUID=";
	const size_t head = strlen(name);

	return value.length > head + GUID_TEXT &&
	       memcmp(value.data, name, head) == 0 &&
	       value.data[head + GUID_TEXT] == '>' &&
	       parse_guid(value.data + head, guid);
}

/* Reads <GUID=...>;<...>;DN as Samba writes it, for an ordinary DN. */
static bool read_ordinary_link(struct ldb_val value,
			       struct fast_canonical *canonical)
{
	struct ldb_val text = value;

	if (value.data[0] == '<') {
		const uint8_t *last = memrchr(value.data, '>', value.length);
		size_t start =
			last == NULL ? 0 : (size_t)(last - value.data) + 2;

		if (last == NULL || start >= value.length || last[1] != ';' ||
		    !fast_link_guid(value, canonical->guid)) {
			return false;
		}
		text = fast_val(value.data + start, value.length - start);
	}
	canonical->extended = canonical->has_guid = text.data != value.data;
	canonical->text = fast_val(canonical->buffer, text.length);
	return text.length <= sizeof(canonical->buffer) &&
	       fold_ordinary(text, canonical->buffer);
}

enum fast_value_state fast_link_canonicalise(
	TALLOC_CTX *mem_ctx, const struct fast_syntaxes *syntaxes,
	struct ldb_val value, bool stored, struct fast_canonical *canonical)
{
	const struct ldb_val *guid = NULL;
	const char *fold = NULL;
	struct ldb_dn *dn = NULL;

	if (value.length == 0) {
		return FAST_VALUE_MALFORMED;
	}
	if (fast_link_is_removed(value)) {
		return FAST_VALUE_REMOVED;
	}
	/* Only ldb can tell whether a caller's <...> components are valid. */
	if (syntaxes->ascii_dns && (stored || value.data[0] != '<') &&
	    read_ordinary_link(value, canonical)) {
		return FAST_VALUE_GOOD;
	}
	dn = ldb_dn_from_ldb_val(mem_ctx, syntaxes->ldb, &value);
	if (ldb_dn_validate(dn) && !ldb_dn_is_special(dn)) {
		fold = ldb_dn_get_casefold(dn);
		guid = ldb_dn_get_extended_component(dn, "GUID");
	}
	/* Stock compares DNs only as far as a NUL. */
	if (fold == NULL || strstr(fold, "\\00") != NULL ||
	    (guid != NULL && guid->length != sizeof(canonical->guid))) {
		return FAST_VALUE_MALFORMED;
	}
	canonical->text = fast_text(fold);
	canonical->extended = ldb_dn_has_extended(dn);
	canonical->has_guid = guid != NULL;
	if (guid != NULL) {
		memcpy(canonical->guid, guid->data, sizeof(canonical->guid));
	}
	return FAST_VALUE_GOOD;
}
