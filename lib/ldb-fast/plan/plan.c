/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/plan/plan.h"

#include "ldb-fast/db/view.h"
#include "ldb-fast/search/link.h"

#define FIRST_LIMIT 32U
#define LIMIT_STEP 16U

static bool add_candidate(struct fast_plan *plan, uint32_t id)
{
	struct fast_search *search = plan->search;

	return fast_ids_append(&search->arena, &plan->candidates, &id, 1) ||
	       fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
}

static bool take_page(struct fast_plan *plan)
{
	const struct fast_page *page = plan->page;

	for (size_t i = 0; i < page->count; i++) {
		uint32_t id = fast_view_guid_id(
			plan->search->db, page->guids + i * FAST_GUID_SIZE);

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
	struct fast_lookup *all = fast_lookup_group(search, FAST_LOOKUP_ALL_OF,
						    "intersection", 2);

	if (all == NULL) {
		return false;
	}
	if (plan->filter.lookup != NULL) {
		all->parts[all->count++] = plan->filter.lookup;
	}
	all->parts[all->count++] = plan->scope.lookup;
	all->free = true;
	plan->all = all;
	for (uint64_t limit = all->count == 1 ? FAST_ID_LIMIT : FIRST_LIMIT;
	     limit < (uint64_t)FAST_ID_LIMIT * LIMIT_STEP;
	     limit *= LIMIT_STEP) {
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
	uint64_t limit = (uint64_t)plan->candidates.count *
			 plan->search->ids_per_candidate;

	if (node->lookup != NULL && (node->exact || node->count == 0) &&
	    fast_lookup_collect(plan->search, node->lookup, limit) &&
	    node->exact) {
		return;
	}
	for (uint32_t i = 0; i < node->count; i++) {
		refine(plan, &node->children[i]);
	}
}

static bool find_candidates(struct fast_plan *plan)
{
	if (plan->page != NULL) {
		return take_page(plan);
	}
	if (plan->scope.lookup == NULL) {
		return !plan->scope.has_row ||
		       add_candidate(plan, plan->scope.row.id);
	}
	return take_smallest(plan);
}

struct fast_plan *fast_plan_new(struct fast_search *search, bool narrow)
{
	struct fast_plan *plan = fast_search_alloc(search, sizeof(*plan));
	struct fast_page *page = NULL;

	if (plan == NULL) {
		return NULL;
	}
	plan->search = search;
	FAST_INHERIT(page, search->pb, page);
	if (page != NULL) {
		plan->found = page->found;
		plan->page = page->found == NULL ? page : NULL;
	}
	if (fast_scope_resolve(search, &plan->scope, narrow) &&
	    fast_plan_compile(plan, narrow) && find_candidates(plan) &&
	    plan->candidates.count > 2) {
		refine(plan, &plan->filter);
	}
	fast_search_check_store(search);
	if (fast_search_is_ours(search) &&
	    !fast_pblock_set_plan(search->pb, plan)) {
		fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
	}
	return fast_search_is_ours(search) ? plan : NULL;
}
