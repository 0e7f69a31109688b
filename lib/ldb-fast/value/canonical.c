/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/value/canonical.h"

#include <errno.h>

#include "ldb-fast/inject/inject.h"
#include "ldb-fast/value/dn.h"

static enum fast_value_state ordered(struct fast_canonical *canonical,
				     uint64_t bits)
{
	fast_put64(canonical->buffer, htobe64(bits ^ (UINT64_C(1) << 63)));
	canonical->text = fast_val(canonical->buffer, sizeof(bits));
	return FAST_VALUE_GOOD;
}

static bool has_nul(struct ldb_val value)
{
	return value.length > 0 && memchr(value.data, 0, value.length) != NULL;
}

/* Text that its handler reads only as far as a NUL counts as that much. */
static bool cut_at_nul(TALLOC_CTX *mem_ctx, struct ldb_context *ldb,
		       const struct ldb_schema_syntax *syntax,
		       struct ldb_val *value, struct ldb_val key)
{
	const struct ldb_val whole = *value;
	struct ldb_val cut = {0};

	value->length = strnlen((const char *)whole.data, whole.length);
	return syntax->comparison_fn(ldb, mem_ctx, &whole, value) == 0 &&
	       syntax->canonicalise_fn(ldb, mem_ctx, value, &cut) == 0 &&
	       fast_same(cut, key);
}

static enum fast_value_state
by_handler(TALLOC_CTX *mem_ctx, struct ldb_context *ldb,
	   const struct ldb_schema_attribute *a, enum fast_kind kind,
	   struct ldb_val value, bool stored, struct fast_canonical *canonical)
{
	bool binary = kind == FAST_KIND_SID || kind == FAST_KIND_GUID;
	uint64_t bits = 0;

	/* The linker can't wrap a call through a pointer. */
	if (fast_inject(FAST_INJECT_HEAP)) {
		errno = ENOMEM;
		return FAST_VALUE_MALFORMED;
	}
	if (a->syntax->canonicalise_fn(ldb, mem_ctx, &value,
				       &canonical->text) != 0) {
		return FAST_VALUE_MALFORMED;
	}
	if (!binary && has_nul(value) &&
	    !(kind == FAST_KIND_TEXT &&
	      cut_at_nul(mem_ctx, ldb, a->syntax, &value, canonical->text))) {
		return FAST_VALUE_MALFORMED;
	}
	if (kind == FAST_KIND_TEXT || kind == FAST_KIND_CATEGORY) {
		return FAST_VALUE_GOOD;
	}
	if (kind == FAST_KIND_BOOLEAN) {
		return canonical->text.length == value.length
			       ? FAST_VALUE_GOOD
			       : FAST_VALUE_MALFORMED;
	}
	if ((stored && !fast_same(canonical->text, value)) ||
	    (kind == FAST_KIND_GUID && canonical->text.length != 16)) {
		return FAST_VALUE_MALFORMED;
	}
	if (binary) {
		return FAST_VALUE_GOOD;
	}
	return fast_parse_bits(canonical->text, &bits)
		       ? ordered(canonical, bits)
		       : FAST_VALUE_MALFORMED;
}

static enum fast_value_state
by_kind(TALLOC_CTX *mem_ctx, struct fast_syntaxes *syntaxes,
	const struct ldb_schema_attribute *attribute, struct ldb_val value,
	bool stored, struct fast_canonical *canonical)
{
	enum fast_kind kind = fast_kind_of(syntaxes, attribute);
	time_t seconds = 0;

	canonical->extended = false;
	canonical->has_guid = false;
	switch (kind) {
	case FAST_KIND_OTHER:
		return FAST_VALUE_MALFORMED;
	case FAST_KIND_BYTES:
		canonical->text = value;
		return FAST_VALUE_GOOD;
	case FAST_KIND_TIME:
		return ldb_val_to_time(&value, &seconds) == LDB_SUCCESS
			       ? ordered(canonical, (uint64_t)seconds)
			       : FAST_VALUE_MALFORMED;
	case FAST_KIND_LINK:
		return fast_link_canonicalise(mem_ctx, syntaxes, value, stored,
					      canonical);
	default:
		return by_handler(mem_ctx, syntaxes->ldb, attribute, kind,
				  value, stored, canonical);
	}
}

/* ldb's handlers give one error for a bad value and for a lack of memory. */
enum fast_value_state
fast_canonicalise(TALLOC_CTX *mem_ctx, struct fast_syntaxes *syntaxes,
		  const struct ldb_schema_attribute *attribute,
		  struct ldb_val value, bool stored,
		  struct fast_canonical *canonical)
{
	enum fast_value_state state = FAST_VALUE_MALFORMED;

	errno = 0;
	state = by_kind(mem_ctx, syntaxes, attribute, value, stored, canonical);
	canonical->out_of_memory =
		state == FAST_VALUE_MALFORMED && errno == ENOMEM;
	return state;
}

bool fast_has_odd_value(TALLOC_CTX *mem_ctx, struct fast_syntaxes *syntaxes,
			const struct ldb_message_element *el)
{
	const struct ldb_schema_attribute *handler =
		fast_store_handler(syntaxes, el->name);
	const enum fast_kind kind = fast_kind_of(syntaxes, handler);
	struct fast_canonical canonical;

	for (unsigned i = 0; kind != FAST_KIND_OTHER && i < el->num_values;
	     i++) {
		if ((kind == FAST_KIND_TEXT && has_nul(el->values[i])) ||
		    (fast_canonicalise(mem_ctx, syntaxes, handler,
				       el->values[i], true,
				       &canonical) == FAST_VALUE_MALFORMED &&
		     !canonical.out_of_memory)) {
			return true;
		}
	}
	return false;
}
