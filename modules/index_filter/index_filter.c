/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Plans the filter, and finds the candidates from the indexes alone. */
#include "modules/modules.h"

#include "ldb-fast/request/carrier.h"
#include "ldb-fast/samba/indexing.h"
#include "modules/index_filter/compile.h"
#include "modules/index_filter/links.h"
#include "modules/index_filter/narrow.h"

#define FIRST_LIMIT 32U
#define LIMIT_STEP 16U
#define ODD_ENTRIES_MAX 32U

static bool add_candidate(struct fast_plan *plan, uint32_t id)
{
	struct fast_search *search = plan->search;

	return fast_ids_append(&search->arena, &plan->candidates, &id, 1) ||
	       fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
}

static uint32_t id_of(const struct fast_snapshot *snapshot,
		      const struct fast_listed *listed)
{
	struct fast_row row;

	return fast_snapshot_try_id(snapshot, listed->id, listed->guid, &row)
		       ? listed->id
		       : fast_snapshot_guid_id(snapshot, listed->guid);
}

static bool take_page(struct fast_plan *plan)
{
	const struct fast_page *page = plan->page;

	for (size_t i = 0; i < page->count; i++) {
		const uint32_t id =
			id_of(plan->search->snapshot, &page->entries[i]);

		if (id == 0) {
			break;
		}
		if (!add_candidate(plan, id)) {
			return false;
		}
	}
	return true;
}

/* Raises the limit until the smallest set fits. The scope's always will. */
static bool take_smallest(struct fast_plan *plan)
{
	struct fast_search *search = plan->search;
	struct fast_lookup *filter = plan->filter.lookup;
	struct fast_lookup *all = fast_lookup_compound(
		search, FAST_LOOKUP_ALL_OF, "intersection", 2);

	if (all == NULL) {
		return false;
	}
	if (filter != NULL && !filter->is_masked) {
		all->parts[all->count++] = filter;
	}
	all->parts[all->count++] = plan->scope->lookup;
	if (filter != NULL && filter->is_masked) {
		all->parts[all->count++] = filter;
		all->is_masked = true;
	}
	all->free = true;
	plan->all = all;
	for (uint64_t limit = all->count == 1 ? FAST_ID_LIMIT : FIRST_LIMIT;
	     limit < (uint64_t)FAST_ID_LIMIT * LIMIT_STEP;
	     limit *= LIMIT_STEP) {
		/* A masked part is tried only when the others exceed this. */
		search->alternative = limit;
		if (fast_lookup_collect(search, all, limit)) {
			plan->candidates = all->ids;
			return true;
		}
	}
	return fast_search_refuse(search, FAST_FALLBACK_STORE, NULL);
}

/* Reads the sets that are cheaper than asking about each candidate. */
static void refine(struct fast_plan *plan, struct fast_node *node)
{
	if (node->lookup != NULL && (node->exact || node->count == 0) &&
	    fast_lookup_narrows(plan->search, node->lookup,
				plan->candidates.count) &&
	    node->exact) {
		return;
	}
	for (uint32_t i = 0; i < node->count; i++) {
		refine(plan, &node->children[i]);
	}
}

static bool add_odd_entries(struct fast_plan *plan)
{
	struct fast_search *search = plan->search;
	struct fast_ids *odd = &plan->odd;

	return odd->count == 0 ||
	       (fast_ids_append(&search->arena, &plan->candidates, odd->ids,
				odd->count) &&
		fast_ids_sort(&search->arena, &plan->candidates)) ||
	       fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
}

/* Testing many odd entries could take longer than stock's own index. */
static bool has_too_many_odd_entries(const struct fast_plan *plan)
{
	const struct fast_session *session = plan->search->session;

	return plan->odd.count > ODD_ENTRIES_MAX &&
	       (!session->stack.is_dc ||
		plan->scope->kind == LDB_SCOPE_ONELEVEL ||
		fast_stock_indexes_filter(session->ldb, plan->filter.tree));
}

static bool find_candidates(struct fast_plan *plan)
{
	if (plan->page != NULL) {
		return take_page(plan);
	}
	if (plan->scope->lookup == NULL) {
		return !plan->scope->has_row ||
		       add_candidate(plan, plan->scope->row.id);
	}
	if (has_too_many_odd_entries(plan)) {
		return fast_search_refuse(plan->search,
					  FAST_FALLBACK_ODD_VALUES, NULL);
	}
	if (!take_smallest(plan)) {
		return false;
	}
	fast_narrow_by_links(plan);
	return add_odd_entries(plan);
}

/*
 * Where stock's own list is very short, nothing is planned. That also spares a
 * new caller the first question about their access.
 */
static void plan_narrowing(struct fast_plan *plan)
{
	if (plan->scope->is_missing) {
		fast_search_refuse(plan->search, FAST_FALLBACK_MISSING_BASE,
				   NULL);
	} else if (fast_narrowing_wins(plan) && fast_plan_compile(plan) &&
		   find_candidates(plan)) {
		fast_narrowing_wins(plan);
	}
}

static void make_plan(struct fast_search *search)
{
	const struct fast_scope *scope = search->pb.scope;
	struct fast_plan *plan = NULL;
	struct fast_page *page = NULL;

	if (scope != NULL) {
		plan = fast_search_alloc(search, sizeof(*plan));
	}
	if (plan == NULL) {
		return;
	}
	plan->search = search;
	plan->scope = scope;
	FAST_INHERIT(plan->order, search->pb, order);
	FAST_INHERIT(page, search->pb, page);
	if (page != NULL && (plan->order != NULL || !page->is_sorted)) {
		plan->listing = page->found == NULL ? NULL : page;
		plan->page = page->found == NULL ? page : NULL;
	}
	if (search->only_narrows) {
		plan_narrowing(plan);
	} else if (!scope->is_missing && fast_plan_compile(plan) &&
		   find_candidates(plan) && plan->candidates.count > 2) {
		refine(plan, &plan->filter);
	}
	fast_search_check_store(search);
	search->pb.plan = plan;
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_search *search =
		fast_search_of(ldb_module_get_private(module), req);

	if (fast_search_is_ours(search)) {
		make_plan(search);
	}
	return ldb_next_request(module, req);
}

const struct ldb_module_ops fast_index_filter_ops = {
	.name = "fast_index_filter",
	.search = on_search,
};
