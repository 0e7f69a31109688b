/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The choice rests on the number of candidates, in which nothing hidden counts,
 * and on the lengths of stock's own lists, which stock's time tells as well.
 */
#include "modules/index_filter/narrow.h"

#include "ldb-fast/plan/stock.h"

/* A base search costs stock up to this many of the entries of a scan. */
#define ENTRIES_PER_SEARCH 4U

/* With fewer candidates, another index would save little. */
#define WORTH_AN_INDEX 16U

/* What is common to those of stock's lists that we have read. */
struct common {
	struct fast_ids ids;
	bool has_list;
};

static void add_list(struct fast_search *search, struct common *common,
		     const struct fast_lookup *lookup)
{
	if (lookup == NULL || !lookup->complete || lookup->is_masked) {
		return;
	}
	if (common->has_list) {
		fast_ids_intersect(&common->ids, &lookup->ids);
	} else {
		common->has_list =
			fast_ids_append(&search->arena, &common->ids,
					lookup->ids.ids, lookup->ids.count);
	}
}

static void add_required(struct fast_search *search, struct common *common,
			 const struct fast_node *node)
{
	for (uint32_t i = 0; node->op == FAST_OP_AND && i < node->count; i++) {
		add_required(search, common, &node->children[i]);
	}
	if (node->op != FAST_OP_AND && node->exact &&
	    fast_stock_indexes_filter(search->session->ldb, node->tree)) {
		add_list(search, common, node->lookup);
	}
}

/* Stock intersects its lists too, so two long ones may leave it few. */
static bool have_few_in_common(const struct fast_plan *plan, uint64_t few)
{
	struct common common = {0};

	if (plan->scope->kind == LDB_SCOPE_ONELEVEL) {
		add_list(plan->search, &common, plan->scope->lookup);
	}
	add_required(plan->search, &common, &plan->filter);
	return common.has_list && common.ids.count <= few;
}

bool fast_narrowing_wins(struct fast_plan *plan)
{
	struct fast_search *search = plan->search;
	const uint64_t even =
		((uint64_t)plan->candidates.count + 1) * ENTRIES_PER_SEARCH;

	/* Stock's answer for an odd value depends on its own plan. */
	if (plan->odd.count > 0) {
		return fast_search_refuse(search, FAST_FALLBACK_ODD_VALUES,
					  NULL);
	}
	/* A list that we can't count may well be short. */
	if (search->snapshot->meta.entries <= even ||
	    fast_stock_listed(search->file, &search->pb.req->op.search, even,
			      0) <= even ||
	    have_few_in_common(plan, even)) {
		return fast_search_refuse(search, FAST_FALLBACK_LEVEL,
					  plan->candidates.count >
							  WORTH_AN_INDEX
						  ? plan->unindexed
						  : NULL);
	}
	return true;
}
