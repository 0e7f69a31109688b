/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/value/dn.h"

#include <stdlib.h>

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
	static const bool plain[UINT8_MAX + 1] = {
		['A' ... 'Z'] = true, ['a' ... 'z'] = true,
		['0' ... '9'] = true, ['-'] = true,
		['.'] = true,	      ['_'] = true,
		['@'] = true,	      ['$'] = true,
		['('] = true,	      [')'] = true,
		['{'] = true,	      ['}'] = true,
		['\''] = true,	      ['*'] = true,
	};

	return plain[c];
}

static bool starts_usual_component(const uint8_t *at)
{
	const uint8_t name[] = {fast_upper(at[0]), fast_upper(at[1])};

	return at[2] == '=' && fast_dn_is_usual_name(fast_val(name, 2));
}

bool fast_dn_is_ordinary(struct ldb_val text)
{
	const uint8_t *dn = text.data;
	size_t i = 0;

	while (i + 3 < text.length && starts_usual_component(dn + i)) {
		i += 3;
		do {
			if (i == text.length || !needs_no_escape(dn[i])) {
				return false;
			}
			while (i < text.length && needs_no_escape(dn[i])) {
				i++;
			}
			if (i == text.length) {
				return true;
			}
		} while (dn[i++] == ' ');
		if (dn[i - 1] != ',') {
			return false;
		}
	}
	return false;
}

/* It takes a tenth of the time that parsing the DN does. */
static bool fold_ordinary(struct ldb_val text, uint8_t *out)
{
	fast_put_upper(out, text);
	return fast_dn_is_ordinary(text);
}

struct ldb_val fast_dn_fold(const struct fast_syntaxes *syntaxes,
			    struct ldb_dn *dn, uint8_t *buffer, size_t size)
{
	const char *text = ldb_dn_get_linearized(dn);
	size_t len = text == NULL ? 0 : strlen(text);

	/* After a "<name>" with no "=", ldb keeps the text but parses none. */
	if (text == NULL ||
	    (ldb_dn_has_extended(dn) && ldb_dn_get_comp_num(dn) <= 0)) {
		return fast_val(NULL, 0);
	}
	if (syntaxes->ascii_dns && len <= size &&
	    fold_ordinary(fast_val(text, len), buffer)) {
		return fast_val(buffer, len);
	}
	text = ldb_dn_get_comp_num(dn) <= 0 ? NULL : ldb_dn_get_casefold(dn);
	return text == NULL ? fast_val(NULL, 0) : fast_text(text);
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

/*
 * Whether a link's DN starts with plain characters that fold does not. Those
 * fold to their upper case whatever follows. A quoted value could hold ">;".
 */
static bool starts_otherwise(struct ldb_val value, struct ldb_val fold)
{
	const struct ldb_val dn = fast_link_dn(value);
	const size_t length = FAST_MIN(dn.length, fold.length);

	if (length <= 3 || !starts_usual_component(dn.data) ||
	    memchr(dn.data, '"', dn.length) != NULL) {
		return false;
	}
	for (size_t i = 0; i < length && (i < 3 || needs_no_escape(dn.data[i]));
	     i++) {
		if (fast_upper(dn.data[i]) != fold.data[i]) {
			return true;
		}
	}
	return false;
}

bool fast_link_find(const struct fast_syntaxes *syntaxes,
		    const struct ldb_message_element *el, struct ldb_val fold,
		    unsigned *place)
{
	TALLOC_CTX *scratch = talloc_new(NULL);
	bool ok = scratch != NULL;

	for (*place = 0; ok && *place < el->num_values; ++*place) {
		struct fast_canonical link;
		enum fast_value_state state = FAST_VALUE_MALFORMED;

		/* A removed link is hidden, so no guess is compared with it. */
		if (fast_link_is_removed(el->values[*place]) ||
		    (syntaxes->ascii_dns &&
		     starts_otherwise(el->values[*place], fold))) {
			continue;
		}
		state = fast_link_canonicalise(scratch, syntaxes,
					       el->values[*place], true, &link);
		if (state == FAST_VALUE_GOOD && fast_same(link.text, fold)) {
			break;
		}
		ok = state != FAST_VALUE_MALFORMED;
		talloc_free_children(scratch);
	}
	talloc_free(scratch);
	return ok;
}
