/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Stock gives up on a nested-group term at the first hop that the caller can't
 * see, even if another path is open. An entry that we return then is either
 * reached by an open path, or one that we should not have admitted. This walk,
 * on stock, tells which.
 */
#include "modules/check/steps.h"

#include "ldb-fast/samba/indexing.h"
#include "ldb-fast/util/table.h"

struct walk {
	struct fast_check *check;
	struct ldb_dn *start;
	struct ldb_dn *target;
	const char *attrs[2];
	bool met_hidden_hop;
	struct fast_table seen; /* by casefolded DN; the queue too */
};

static bool reach(struct walk *w, struct ldb_dn *dn)
{
	const char *fold = dn == NULL ? NULL : ldb_dn_get_casefold(dn);
	struct ldb_dn **slot = NULL;

	if (fold == NULL) {
		return false;
	}
	if (fast_table_find(&w->seen, fold, strlen(fold)) != NULL) {
		return true;
	}
	slot = fast_table_add(&w->seen, fold, strlen(fold),
			      sizeof(struct ldb_dn *));
	if (slot != NULL) {
		*slot = dn;
	}
	return slot != NULL;
}

/* Matches if the entry links to the target. Otherwise queues its links. */
static enum fast_answer step(struct walk *w, struct ldb_dn *from)
{
	struct fast_check *check = w->check;
	const struct ldb_search search = {
		.base = from,
		.tree = ldb_parse_tree(check, NULL),
		.attrs = w->attrs,
	};
	const struct ldb_message_element *links = NULL;
	const struct ldb_message *msg = NULL;
	enum fast_answer answer = fast_check_ask_entry(
		check, &search, FAST_ON_STOCK, FAST_AS_HOP, &msg);

	if (answer == FAST_ENTRY_UNDECIDED) {
		return answer;
	}
	w->met_hidden_hop |= answer == FAST_ENTRY_NOT_FOUND;
	/* It is the only attribute, and may have been named by its OID. */
	if (msg != NULL && msg->num_elements > 0) {
		links = &msg->elements[0];
	}
	for (unsigned i = 0; links != NULL && i < links->num_values; i++) {
		struct ldb_dn *to = ldb_dn_from_ldb_val(
			check, check->session->ldb, &links->values[i]);

		if (!reach(w, to)) {
			return FAST_ENTRY_UNDECIDED;
		}
		if (ldb_dn_compare(to, w->target) == 0) {
			return FAST_ENTRY_MATCHES;
		}
	}
	return FAST_ENTRY_DOES_NOT_MATCH;
}

static enum fast_answer follow(struct walk *w,
			       const struct ldb_parse_tree *term)
{
	struct fast_check *check = w->check;
	struct ldb_dn *named = ldb_dn_from_ldb_val(check, check->session->ldb,
						   &term->u.extended.value);
	enum fast_answer answer = FAST_ENTRY_DOES_NOT_MATCH;

	w->met_hidden_hop = false;
	w->attrs[0] = term->u.extended.attr;
	w->target = fast_check_resolve(check, named);
	if (w->target == NULL || !reach(w, w->start)) {
		answer = FAST_ENTRY_UNDECIDED;
	}
	for (const struct fast_item *at = w->seen.first;
	     at != NULL && answer == FAST_ENTRY_DOES_NOT_MATCH; at = at->next) {
		answer = step(w, *(struct ldb_dn *const *)at->value);
	}
	fast_table_free(&w->seen);
	return answer == FAST_ENTRY_DOES_NOT_MATCH && w->met_hidden_hop
		       ? FAST_ENTRY_NOT_FOUND
		       : answer;
}

static bool decide_term(struct walk *w, struct ldb_parse_tree *term,
			bool is_negated)
{
	static const char *const no_attrs[] = {NULL};
	const struct ldb_search alone = {
		.base = w->start, .tree = term, .attrs = no_attrs};
	const struct ldb_parse_tree *constant = NULL;
	const struct ldb_message *msg = NULL;
	enum fast_answer answer = FAST_ENTRY_UNDECIDED;

	answer = fast_check_ask_entry(w->check, &alone, FAST_ON_STOCK,
				      FAST_ONE_ENTRY, &msg);
	if (answer == FAST_ENTRY_NOT_FOUND) {
		answer = follow(w, term);
	}
	if (answer == FAST_ENTRY_NOT_FOUND && is_negated) {
		answer = FAST_ENTRY_MATCHES;
	}
	if (answer != FAST_ENTRY_UNDECIDED) {
		constant = ldb_parse_tree(w->check,
					  answer == FAST_ENTRY_MATCHES
						  ? "(objectClass=*)"
						  : "(!(objectClass=*))");
	}
	if (constant != NULL) {
		*term = *constant;
	}
	return constant != NULL;
}

static bool decide(struct walk *w, struct ldb_parse_tree *tree, bool is_negated)
{
	switch (tree->operation) {
	case LDB_OP_AND:
	case LDB_OP_OR:
		for (unsigned i = 0; i < tree->u.list.num_elements; i++) {
			if (!decide(w, tree->u.list.elements[i], is_negated)) {
				return false;
			}
		}
		return true;
	case LDB_OP_NOT:
		return decide(w, tree->u.isnot.child, !is_negated);
	default:
		return !fast_has_rule(tree, FAST_OID_IN_CHAIN) ||
		       decide_term(w, tree, is_negated);
	}
}

struct ldb_parse_tree *fast_check_follow_hops(struct fast_check *check,
					      struct ldb_dn *dn)
{
	struct walk w = {.check = check, .start = dn};
	struct ldb_parse_tree *tree =
		ldb_parse_tree_copy_shallow(check, check->search.tree);

	return tree != NULL && decide(&w, tree, false) ? tree : NULL;
}
