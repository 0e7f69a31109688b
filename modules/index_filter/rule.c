/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/index_filter/rule.h"

#include "ldb-fast/plan/chain.h"
#include "ldb-fast/samba/oids.h"

static bool plan_bits(const struct fast_term *t, enum fast_key_test test)
{
	struct fast_lookup *lookup = NULL;
	uint64_t bits = 0;

	if (!fast_kind_is_number(t->kind) ||
	    !fast_parse_bits(t->node->tree->u.extended.value, &bits)) {
		return fast_term_refuse(t);
	}
	lookup =
		t->indexed == NULL ? NULL : fast_term_all_values(t, "bit test");
	if (lookup != NULL) {
		lookup->test = test;
		lookup->bits = bits;
	}
	return fast_term_use(t, lookup, lookup != NULL);
}

static bool plan_chain(struct fast_term *t)
{
	const struct ldb_val value = t->node->tree->u.extended.value;
	struct fast_lookup *lookup = NULL;
	struct fast_canonical canonical = {0};

	if (t->kind != FAST_KIND_LINK || t->attr == NULL ||
	    (t->attr->flags & FAST_ATTR_TWO_WAY) == 0) {
		return fast_term_refuse(t);
	}
	if (t->node->has_odd_values) {
		return fast_search_refuse(t->search, FAST_FALLBACK_ODD_VALUES,
					  t->node->name.text);
	}
	if (!fast_term_canonicalise(t, value, &canonical)) {
		return fast_search_is_ours(t->search) &&
		       (fast_term_is_no_dn(t, value) ? fast_term_use_false(t)
						     : fast_term_refuse(t));
	}
	t->node->op = FAST_OP_CHAIN;
	t->node->chain = fast_chain_new(t->search, t->node->name,
					canonical.text, t->plan->chain);
	if (t->node->chain == NULL) {
		return false;
	}
	t->plan->chain = t->node->chain;
	/* A walk back from the target misses what lies behind a hidden hop. */
	if (t->node->is_negated) {
		t->plan->negates_checked_chain |=
			fast_chain_is_masked(t->node->chain);
		return true;
	}
	lookup = fast_lookup_compound(t->search, FAST_LOOKUP_CHAIN, "link walk",
				      0);
	if (lookup != NULL) {
		lookup->chain = t->node->chain;
		lookup->is_masked = fast_chain_is_masked(lookup->chain);
	}
	return fast_term_use(t, lookup, true);
}

bool fast_plan_rule(struct fast_term *t)
{
	const struct ldb_parse_tree *tree = t->node->tree;
	const char *rule = tree->u.extended.rule_id;

	/* Stock ignores ":dn:". */
	if (rule == NULL) {
		return fast_term_refuse(t);
	}
	if (strcmp(rule, LDB_OID_COMPARATOR_AND) == 0) {
		return plan_bits(t, FAST_KEY_ALL_BITS);
	}
	if (strcmp(rule, LDB_OID_COMPARATOR_OR) == 0) {
		return plan_bits(t, FAST_KEY_ANY_BIT);
	}
	if (strcmp(rule, FAST_OID_IN_CHAIN) == 0) {
		return plan_chain(t);
	}
	return fast_term_refuse(t);
}

bool fast_plan_expunge(const struct fast_term *t)
{
	struct ldb_val value = fast_text("");
	struct ldb_message_element el = {
		.name = t->node->name.text, .num_values = 1, .values = &value};
	const struct ldb_message msg = {.num_elements = 1, .elements = &el};
	struct fast_key key;
	bool matched = false;

	if (!t->search->session->stack.is_dc || t->node->bits != 0 ||
	    ldb_match_msg_error(fast_term_ldb(t), &msg, t->node->tree, NULL,
				LDB_SCOPE_BASE, &matched) != LDB_SUCCESS) {
		return fast_term_refuse(t);
	}
	return !t->plan->scope->narrows ||
	       fast_term_use(
		       t,
		       fast_lookup_key(
			       t->search, "removed links",
			       fast_key_named(&key, FAST_TAG_REMOVED, "")),
		       false);
}
