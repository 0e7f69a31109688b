/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/answer/transaction.h"

#include <stdlib.h>

#include "ldb-fast/samba/indexing.h"
#include "ldb-fast/value/canonical.h"
#include "modules/answer/match.h"

/* For a caller that can be given only one entry. */
#define CANDIDATES_MAX 32

/* Testing more touched entries could take longer than stock's own index. */
#define TESTED_MAX 24

static bool refuse(const struct fast_plan *plan)
{
	return fast_search_refuse(plan->search, FAST_FALLBACK_TRANSACTION,
				  NULL);
}

/*
 * Any callback but ldb's own may write between two replies, and stock's later
 * replies would show that. The callers are found among the talloc parents.
 */
static bool only_collects(const struct ldb_request *req)
{
	for (const void *at = req; at != NULL; at = talloc_parent(at)) {
		const struct ldb_request *above =
			talloc_get_type(at, struct ldb_request);

		if (above != NULL && above->operation != LDB_SEARCH) {
			return false;
		}
		if (above != NULL &&
		    above->callback == ldb_search_default_callback) {
			return true;
		}
	}
	return false;
}

/* Stock's index may not list an odd value that its matcher accepts. */
static bool has_odd_key(TALLOC_CTX *scratch, const struct fast_plan *plan,
			const struct fast_node *node,
			const struct ldb_message *msg)
{
	struct fast_session *session = plan->search->session;
	const struct ldb_message_element *el = NULL;

	for (uint32_t i = 0; i < node->count; i++) {
		if (has_odd_key(scratch, plan, &node->children[i], msg)) {
			return true;
		}
	}
	if (node->count == 0 &&
	    fast_stock_indexes_term(session->ldb, node->tree)) {
		el = ldb_msg_find_element(msg, node->name.text);
	}
	return el != NULL &&
	       fast_has_odd_value(scratch, &session->syntaxes, el);
}

/* Adds a touched entry that is in scope to the hits, if it matches. */
static bool test(struct fast_plan *plan, const struct fast_touched *t)
{
	struct fast_search *search = plan->search;
	struct fast_hit *hit = NULL;
	bool matched = false;

	if (ldb_match_msg_error(search->session->ldb, t->now, plan->filter.tree,
				NULL, LDB_SCOPE_BASE,
				&matched) != LDB_SUCCESS) {
		return fast_search_refuse(search, FAST_FALLBACK_FILTER, NULL);
	}
	if (!matched) {
		return true;
	}
	if (plan->scope->kind != LDB_SCOPE_BASE &&
	    has_odd_key(search->pb->req, plan, &plan->filter, t->now)) {
		return fast_search_refuse(search, FAST_FALLBACK_ODD_VALUES,
					  NULL);
	}
	hit = fast_search_alloc(search, sizeof(*hit));
	if (hit == NULL) {
		return false;
	}
	*hit = (struct fast_hit){
		.next = plan->hits, .row = t->row, .touched = t->now};
	plan->hits = hit;
	plan->hit_count++;
	return true;
}

static bool stock_would_scan(const struct fast_plan *plan)
{
	return plan->scope->kind == LDB_SCOPE_SUBTREE &&
	       !fast_stock_indexes_filter(plan->search->session->ldb,
					  plan->filter.tree);
}

static bool is_in_scope(const struct fast_plan *plan,
			const struct fast_item *item)
{
	const struct fast_row row = {
		.fold = fast_val(item->key, item->key_len)};

	return fast_scope_holds(plan->scope, &row);
}

static bool test_scope(struct fast_plan *plan)
{
	struct fast_overlay *overlay = plan->search->overlay;
	unsigned count = 0;

	for (struct fast_item *i = overlay->touched.first; i; i = i->next) {
		if (is_in_scope(plan, i) && ++count == TESTED_MAX + 1 &&
		    !stock_would_scan(plan)) {
			return refuse(plan);
		}
	}
	for (struct fast_item *i = overlay->touched.first; i; i = i->next) {
		struct fast_touched *t = (struct fast_touched *)i->value;
		const bool in_scope = is_in_scope(plan, i);

		if (!in_scope && t->is_ordinary) {
			continue;
		}
		if (!fast_overlay_read(overlay, t) ||
		    (t->now != NULL &&
		     fast_scope_may_mistake(plan->scope, &t->row))) {
			return refuse(plan);
		}
		if (in_scope && t->now != NULL && !test(plan, t)) {
			return false;
		}
	}
	return true;
}

static bool test_touched(struct fast_plan *plan)
{
	const struct fast_scope *scope = plan->scope;

	if (plan->search->overlay == NULL || scope->is_missing) {
		return true;
	}
	if (scope->kind != LDB_SCOPE_BASE) {
		return test_scope(plan);
	}
	return !scope->has_row || scope->touched == NULL ||
	       test(plan, scope->touched);
}

static int compare_keys(const void *left, const void *right)
{
	const struct ldb_val a = (*(struct fast_hit *const *)left)->row.key;
	const struct ldb_val b = (*(struct fast_hit *const *)right)->row.key;

	return fast_compare(a.data, a.length, b.data, b.length);
}

/* Stock's key for a DC's entry is its GUID, after a prefix. */
static bool sort_by_guid(struct fast_plan *plan)
{
	const size_t size = sizeof(struct fast_hit *);
	struct fast_hit **list =
		fast_search_alloc(plan->search, plan->hit_count * size);
	uint32_t count = 0;

	if (list == NULL) {
		return false;
	}
	for (; plan->hits != NULL; plan->hits = plan->hits->next) {
		list[count++] = plan->hits;
	}
	qsort(list, count, size, compare_keys);
	while (count > 0) {
		list[--count]->next = plan->hits;
		plan->hits = list[count];
	}
	return true;
}

bool fast_plan_match_in_transaction(struct fast_plan *plan,
				    struct fast_entry *entry)
{
	const struct ldb_request *req = plan->search->pb->req;

	if (plan->candidates.count > CANDIDATES_MAX && !only_collects(req)) {
		return refuse(plan);
	}
	if (!test_touched(plan) || !fast_plan_match(plan, entry)) {
		return false;
	}
	if (plan->hit_count <= 1) {
		return true;
	}
	return only_collects(req) ? sort_by_guid(plan) : refuse(plan);
}
