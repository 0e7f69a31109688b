/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/index_filter/term.h"

#include <stdlib.h>

#include "ldb-fast/samba/indexing.h"
#include "ldb-fast/samba/oids.h"
#include "ldb-fast/value/dn.h"
#include "modules/index_filter/rule.h"
#include "modules/index_filter/substring.h"

/*
 * Comparisons ignore errors: they read a number as far as it goes, and a bad
 * time as 0. The running handler confirms the guess. Stock's index must have no
 * key for the value, or the same key.
 */
static bool canonicalise_as_compared(struct fast_term *t, struct ldb_val value,
				     struct fast_canonical *canonical)
{
	char text[64] = "19700101000000.0Z";
	struct ldb_val guess = {0};
	struct ldb_val key = {0};

	if (!fast_search_is_ours(t->search) ||
	    !(fast_kind_is_number(t->kind) || t->kind == FAST_KIND_TIME)) {
		return false;
	}
	if (fast_kind_is_number(t->kind)) {
		*fast_put((uint8_t *)text, value.data,
			  FAST_MIN(value.length, sizeof(text) - 1)) = '\0';
		(void)snprintf(text, sizeof(text), "%lld",
			       strtoll(text, NULL, 0));
	}
	guess = fast_text(text);
	if (t->handler->syntax->comparison_fn(fast_term_ldb(t), t->scratch,
					      &value, &guess) != 0 ||
	    (fast_term_stock_key(t, value, &key) && !fast_same(key, guess))) {
		return false;
	}
	return fast_term_canonicalise(t, guess, canonical);
}

static bool plan_malformed_equality(struct fast_term *t, struct ldb_val value)
{
	const bool is_dc = t->search->session->stack.is_dc;
	struct ldb_val key = {0};
	const bool has_key = fast_search_is_ours(t->search) &&
			     fast_term_stock_key(t, value, &key);

	if (t->kind == FAST_KIND_LINK &&
	    fast_has_text_after_components(value)) {
		return fast_term_refuse(t);
	}
	if ((t->kind == FAST_KIND_LINK && !has_key) ||
	    (t->kind == FAST_KIND_GUID && has_key &&
	     key.length != FAST_GUID_SIZE)) {
		return fast_term_use_nothing(t);
	}
	/* Stock's index could then list other entries than its scan finds. */
	if (has_key && (!is_dc || fast_stock_indexes_term(fast_term_ldb(t),
							  t->node->tree))) {
		return fast_term_refuse(t);
	}
	return fast_term_use_every_value(t);
}

static bool keep_fold(const struct fast_term *t, struct ldb_val fold)
{
	t->node->fold = fast_search_keep(t->search, fold);
	return t->node->fold.data != NULL;
}

static bool plan_equality(struct fast_term *t)
{
	struct ldb_val value = t->node->tree->u.equality.value;
	struct fast_lookup *lookup = NULL;
	struct fast_canonical canonical = {0};
	struct fast_key key;

	/* Only a NUL can make stock's index and its scan disagree on text. */
	if (t->indexed == NULL && t->kind == FAST_KIND_TEXT &&
	    value.length > FAST_LONG_VALUE &&
	    memchr(value.data, 0, value.length) == NULL) {
		return true;
	}
	if (!fast_term_canonicalise(t, value, &canonical) &&
	    !canonicalise_as_compared(t, value, &canonical)) {
		return plan_malformed_equality(t, value);
	}
	/* Stock's own index goes by a link's text, and its scan by the GUID. */
	if (canonical.extended &&
	    (t->handler->flags & LDB_ATTR_FLAG_INDEXED) != 0) {
		return fast_term_refuse(t);
	}
	/* No index lists links by SID. */
	if (t->indexed == NULL || (canonical.extended && !canonical.has_guid)) {
		t->node->matches_same_bytes = fast_kind_is_string(t->kind);
		return fast_term_use_every_value(t);
	}
	t->node->is_link = t->kind == FAST_KIND_LINK;
	if (!canonical.has_guid) {
		return (!t->node->is_link || keep_fold(t, canonical.text)) &&
		       fast_term_use(
			       t,
			       fast_lookup_key(
				       t->search, "equality",
				       fast_key_equal(
					       &key, &t->search->snapshot->meta,
					       t->indexed, canonical.text)),
			       t->kind != FAST_KIND_TEXT ||
				       fast_is_plain_text(value));
	}
	lookup =
		fast_term_key(t, "link by GUID", FAST_INDEX_GUID,
			      fast_val(canonical.guid, sizeof(canonical.guid)));
	lookup = fast_term_or_unlisted(t, lookup, FAST_INDEX_NO_GUID);
	return fast_term_use(t, lookup,
			     lookup != NULL && fast_lookup_is_one_key(lookup));
}

static bool plan_range(struct fast_term *t)
{
	const struct ldb_parse_tree *tree = t->node->tree;
	struct ldb_val value = tree->u.comparison.value;
	struct ldb_val open = fast_text("");
	struct fast_canonical canonical = {0};

	if (t->kind == FAST_KIND_LINK || t->kind == FAST_KIND_CATEGORY) {
		return fast_term_refuse(t);
	}
	if (!fast_kind_is_number(t->kind) && t->kind != FAST_KIND_TIME) {
		return fast_term_use_every_value(t);
	}
	if (!fast_term_canonicalise(t, value, &canonical) &&
	    !canonicalise_as_compared(t, value, &canonical)) {
		return fast_term_refuse(t);
	}
	if (t->indexed == NULL) {
		return true;
	}
	return fast_term_use(
		t,
		tree->operation == LDB_OP_GREATER
			? fast_term_values(t, "range", canonical.text, open)
			: fast_term_values(t, "range", open, canonical.text),
		true);
}

static bool plan_test(struct fast_term *t)
{
	enum ldb_parse_op op = t->node->tree->operation;

	if (op == LDB_OP_PRESENT) {
		return t->indexed == NULL ||
		       fast_term_use(t, fast_term_all_values(t, "presence"),
				     true);
	}
	if (t->kind == FAST_KIND_OTHER) {
		return fast_term_refuse(t);
	}
	switch (op) {
	case LDB_OP_EQUALITY:
		return plan_equality(t);
	case LDB_OP_GREATER:
	case LDB_OP_LESS:
		return plan_range(t);
	case LDB_OP_SUBSTRING:
		return fast_plan_substring(t);
	case LDB_OP_EXTENDED:
		return fast_plan_rule(t);
	default:
		return fast_term_refuse(t);
	}
}

/* Whether the DN's text and its GUID may name different entries. */
static bool may_name_two(const struct fast_search *search,
			 const struct fast_canonical *dn)
{
	struct fast_row row;

	return fast_snapshot_find(search->snapshot, dn->text, &row) &&
	       memcmp(row.guid, dn->guid, FAST_GUID_SIZE) != 0;
}

/* Stock's index goes by a DN's GUID if it has one, and its scan by the text. */
static bool plan_dn(struct fast_term *t)
{
	const struct fast_snapshot *snapshot = t->search->snapshot;
	const struct ldb_val value = t->node->tree->u.equality.value;
	struct fast_canonical canonical = {0};
	struct fast_key key;

	if (!fast_term_scratch(t)) {
		return false;
	}
	if (fast_link_canonicalise(t->scratch, snapshot->syntaxes, value, false,
				   &canonical) != FAST_VALUE_GOOD) {
		return fast_term_is_no_dn(t, value) ? fast_term_use_false(t)
						    : fast_term_refuse(t);
	}
	if (canonical.has_guid && may_name_two(t->search, &canonical)) {
		return fast_term_refuse(t);
	}
	t->node->op = FAST_OP_DN;
	if (!keep_fold(t, canonical.text)) {
		return false;
	}
	return !t->plan->scope->narrows ||
	       fast_term_use(t,
			     fast_lookup_key(t->search, "equality",
					     fast_key_dn(&key, &snapshot->meta,
							 FAST_TAG_NAME,
							 canonical.text)),
			     true);
}

/*
 * A DC's index finds nothing for "dn", though its scan does. A plain file that
 * is keyed by DN gives an entry once for each spelling.
 */
static bool plan_dn_term(struct fast_term *t)
{
	const enum ldb_parse_op op = t->node->tree->operation;

	if (t->node->has_odd_values) {
		return fast_search_refuse(t->search, FAST_FALLBACK_ODD_VALUES,
					  t->node->name.text);
	}
	if (op == LDB_OP_PRESENT) {
		t->node->op = FAST_OP_TRUE;
		return true;
	}
	if (op != LDB_OP_EQUALITY || !t->search->session->stack.is_dc ||
	    strcasecmp(t->node->name.text, "dn") == 0) {
		return fast_term_refuse(t);
	}
	return plan_dn(t);
}

/* A few entries are tested sooner than looked up, but for large groups. */
static bool is_worth_an_index(const struct fast_plan *plan,
			      const struct fast_term *t)
{
	return plan->scope->narrows &&
	       (t->kind == FAST_KIND_LINK ||
		(!plan->is_anchored &&
		 (plan->scope->lookup != NULL || plan->page != NULL)));
}

bool fast_plan_term(struct fast_plan *plan, struct fast_node *node)
{
	const struct fast_snapshot *snapshot = plan->search->snapshot;
	const char *name = node->name.text;
	struct fast_term t = {
		.plan = plan,
		.search = plan->search,
		.node = node,
		.handler = fast_session_handler(plan->search->session, name),
		.attr = fast_catalogue_find(snapshot->catalogue, node->name),
	};
	bool ok = false;

	t.kind = fast_kind_of(snapshot->syntaxes, t.handler);
	/* Samba puts this in place of a link to an entry that is not there. */
	if (fast_has_rule(node->tree, FAST_OID_ALWAYS_FALSE)) {
		return fast_term_use_false(&t);
	}
	if (fast_has_rule(node->tree, FAST_OID_EXPUNGE)) {
		return fast_plan_expunge(&t);
	}
	if (t.attr != NULL && (t.attr->flags & FAST_ATTR_SECRET) != 0) {
		return fast_search_refuse(t.search, FAST_FALLBACK_SECRET, name);
	}
	/* A context that is older than the attribute compares its bytes. */
	if (t.attr != NULL && t.attr->kind != t.kind &&
	    plan->search->session->stack.is_dc && t.handler->name == NULL) {
		t.attr = NULL;
	}
	if (t.attr != NULL && t.attr->kind != t.kind) {
		return fast_search_refuse(t.search, FAST_FALLBACK_ODD_VALUES,
					  name);
	}
	t.indexed = is_worth_an_index(plan, &t) ? t.attr : NULL;
	node->has_odd_values = fast_attrs_has(&snapshot->malformed, node->name);
	if (node->has_odd_values &&
	    !fast_term_add_odd_entries(&t, FAST_TAG_MALFORMED)) {
		return false;
	}
	if (t.attr == NULL && t.kind != FAST_KIND_OTHER &&
	    plan->unindexed == NULL && ldb_attr_dn(name) != 0 &&
	    (!plan->search->session->stack.is_dc || t.handler->name != NULL)) {
		plan->unindexed = name;
	}
	ok = ldb_attr_dn(name) == 0 ? plan_dn_term(&t) : plan_test(&t);
	talloc_free(t.scratch);
	return ok;
}
