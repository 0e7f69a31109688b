/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/index_filter/leaf.h"

#include <errno.h>

#include "ldb-fast/store/postings.h"

bool fast_term_refuse(const struct fast_term *t)
{
	return fast_search_refuse(t->search, FAST_FALLBACK_FILTER,
				  t->node->name.text);
}

struct ldb_context *fast_term_ldb(const struct fast_term *t)
{
	return t->search->session->ldb;
}

bool fast_term_scratch(struct fast_term *t)
{
	if (t->scratch == NULL) {
		t->scratch = talloc_new(NULL);
	}
	return t->scratch != NULL ||
	       fast_search_refuse(t->search, FAST_FALLBACK_MEMORY, NULL);
}

bool fast_term_canonicalise(struct fast_term *t, struct ldb_val value,
			    struct fast_canonical *canonical)
{
	enum fast_value_state state = FAST_VALUE_MALFORMED;

	if (!fast_term_scratch(t) ||
	    (value.length == 0 && !fast_kind_is_string(t->kind))) {
		return false;
	}
	state = fast_canonicalise(t->scratch, t->search->snapshot->syntaxes,
				  t->handler, value, false, canonical);
	if (canonical->out_of_memory) {
		return fast_search_refuse(t->search, FAST_FALLBACK_MEMORY,
					  NULL);
	}
	return state == FAST_VALUE_GOOD ||
	       (state == FAST_VALUE_REMOVED && fast_term_refuse(t));
}

bool fast_term_stock_key(const struct fast_term *t, struct ldb_val value,
			 struct ldb_val *key)
{
	errno = 0;
	if (t->handler->syntax->canonicalise_fn(fast_term_ldb(t), t->scratch,
						&value, key) == 0) {
		return true;
	}
	return errno == ENOMEM &&
	       fast_search_refuse(t->search, FAST_FALLBACK_MEMORY, NULL);
}

bool fast_term_use(const struct fast_term *t, struct fast_lookup *lookup,
		   bool exact)
{
	t->node->lookup = lookup;
	t->node->exact = exact;
	return fast_search_is_ours(t->search);
}

struct fast_lookup *fast_term_key(const struct fast_term *t, const char *method,
				  enum fast_index index, struct ldb_val text)
{
	struct fast_key key;

	return fast_lookup_key(
		t->search, method,
		fast_key_attribute(&key, t->indexed->slot, index, text));
}

struct fast_lookup *fast_term_range(const struct fast_term *t,
				    const char *method, enum fast_index index,
				    struct ldb_val low, struct ldb_val high)
{
	uint16_t slot = t->indexed->slot;
	struct fast_key from;
	struct fast_key to;

	fast_key_attribute(&to, slot, index, high);
	return fast_lookup_range(t->search, method,
				 fast_key_attribute(&from, slot, index, low),
				 fast_key_last(&to));
}

struct fast_lookup *fast_term_values(const struct fast_term *t,
				     const char *method, struct ldb_val low,
				     struct ldb_val high)
{
	return fast_term_range(t, method, FAST_INDEX_VALUE, low, high);
}

struct fast_lookup *fast_term_all_values(const struct fast_term *t,
					 const char *method)
{
	return fast_term_values(t, method, fast_text(""), fast_text(""));
}

bool fast_term_use_nothing(const struct fast_term *t)
{
	return fast_term_use(t,
			     fast_lookup_compound(t->search, FAST_LOOKUP_ANY_OF,
						  "constant", 0),
			     true);
}

bool fast_term_use_every_value(const struct fast_term *t)
{
	t->node->lists_every_value = true;
	return fast_term_use(
		t,
		t->indexed == NULL ? NULL : fast_term_all_values(t, "presence"),
		false);
}

/* Its neighbours may be hidden, so no filter can have the lookup repeated. */
static bool lists_any(struct fast_search *search, struct ldb_val key)
{
	bool *any = fast_table_find(&search->terms, key.data, key.length);

	if (any != NULL) {
		return *any;
	}
	any = fast_table_add(&search->terms, key.data, key.length,
			     sizeof(*any));
	if (any == NULL) {
		return fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
	}
	*any = fast_postings_first(search->snapshot->txn, key) != 0;
	return *any;
}

struct fast_lookup *fast_term_or_unlisted(const struct fast_term *t,
					  struct fast_lookup *lookup,
					  enum fast_index index)
{
	struct fast_lookup *rest = fast_term_key(t, NULL, index, fast_text(""));
	struct fast_lookup *both = NULL;

	if (lookup == NULL || rest == NULL) {
		return NULL;
	}
	if (!lists_any(t->search, rest->from)) {
		return lookup;
	}
	both = fast_lookup_compound(t->search, FAST_LOOKUP_ANY_OF,
				    lookup->method, 2);
	if (both != NULL) {
		both->parts[both->count++] = lookup;
		both->parts[both->count++] = rest;
	}
	return both;
}

bool fast_term_add_odd_entries(const struct fast_term *t, enum fast_tag tag)
{
	struct fast_search *search = t->search;
	struct fast_ids *odd = &t->plan->odd;
	struct fast_key buffer;
	struct ldb_val key = fast_key_named(&buffer, tag, t->node->name.text);

	if (fast_table_find(&search->terms, key.data, key.length) != NULL) {
		return true;
	}
	if (fast_table_add(&search->terms, key.data, key.length, 0) == NULL ||
	    !fast_postings_get(search->snapshot->txn, key, &search->arena,
			       odd) ||
	    !fast_ids_sort(&search->arena, odd)) {
		return fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
	}
	return true;
}

bool fast_term_use_false(const struct fast_term *t)
{
	t->node->op = FAST_OP_FALSE;
	return fast_term_use_nothing(t);
}

bool fast_has_text_after_components(struct ldb_val value)
{
	return value.length > 0 && value.data[0] == '<' &&
	       memmem(value.data, value.length, ">;", 2) != NULL;
}

bool fast_term_is_no_dn(const struct fast_term *t, struct ldb_val value)
{
	struct ldb_dn *dn = NULL;

	if (fast_has_text_after_components(value)) {
		return false;
	}
	errno = 0;
	dn = ldb_dn_from_ldb_val(t->scratch, fast_term_ldb(t), &value);
	return dn != NULL && !ldb_dn_validate(dn) && errno != ENOMEM;
}
