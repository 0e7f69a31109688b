/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The choice rests on the number of candidates, in which nothing hidden counts,
 * and on the lengths of stock's own lists, which stock's time tells as well.
 */
#include "modules/index_filter/narrow.h"

#include "ldb-fast/samba/indexing.h"

/* A base search costs stock up to this many of the entries of a scan. */
#define ENTRIES_PER_SEARCH 4U

/* With fewer candidates, another index would save little. */
#define WORTH_AN_INDEX 16U

/* Any number above the limit stands for all that are. */
static uint64_t length_of(struct fast_search *search,
			  struct fast_lookup *lookup, uint64_t limit)
{
	return fast_lookup_collect(search, lookup, limit) ? lookup->ids.count
							  : limit + 1;
}

/* How many entries stock's indexes leave for it to test. */
static uint64_t listed_by_stock(struct fast_search *search,
				const struct fast_node *node, uint64_t limit)
{
	const bool is_and = node->op == FAST_OP_AND;
	uint64_t count = is_and ? limit + 1 : 0;

	if (is_and || node->op == FAST_OP_OR) {
		for (uint32_t i = 0; i < node->count; i++) {
			const uint64_t part = listed_by_stock(
				search, &node->children[i], limit);

			count = is_and ? FAST_MIN(count, part) : count + part;
		}
		return count;
	}
	if (!fast_stock_indexes_term(search->session->ldb, node->tree)) {
		return limit + 1;
	}
	/* A list that we can't count may well be short. */
	return node->lookup == NULL || node->lookup->is_masked
		       ? 0
		       : length_of(search, node->lookup, limit);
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
	if (search->snapshot->meta.entries <= even ||
	    listed_by_stock(search, &plan->filter, even) <= even ||
	    (plan->scope->kind == LDB_SCOPE_ONELEVEL &&
	     length_of(search, plan->scope->lookup, even) <= even)) {
		return fast_search_refuse(search, FAST_FALLBACK_LEVEL,
					  plan->candidates.count >
							  WORTH_AN_INDEX
						  ? plan->unindexed
						  : NULL);
	}
	return true;
}
