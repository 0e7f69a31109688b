/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/index_filter/links.h"

/* The sample is a small part of the candidates, or is not taken. */
#define CANDIDATES_PER_SAMPLE 16U
#define CANDIDATES_MIN (8 * CANDIDATES_PER_SAMPLE)
#define SAMPLES_MAX 32U
/* Stock compares this many links in the time that it takes over a candidate. */
#define LINKS_PER_CANDIDATE 2U

static uint64_t readable_links(const struct fast_plan *plan,
			       const struct fast_node *node,
			       struct fast_entry *entry, uint32_t id)
{
	struct fast_access *access = plan->access;
	struct ldb_message_element el;
	struct fast_row row;

	if (!fast_snapshot_row(plan->search->snapshot, id, &row) ||
	    !fast_access_visible(access, &row) ||
	    (fast_access_unreadable(access, fast_access_profile(access, &row),
				    &row, plan->question) &
	     node->bits) != 0) {
		return 0;
	}
	fast_entry_select(entry, &row);
	return fast_entry_find(entry, node->name, &el) ? el.num_values : 0;
}

/* Leaves out the largest of the sample, which may be one of a kind. */
static uint64_t links_per_candidate(const struct fast_plan *plan,
				    const struct fast_node *node)
{
	const struct fast_ids *candidates = &plan->candidates;
	const size_t samples = FAST_MIN(
		candidates->count / CANDIDATES_PER_SAMPLE, SAMPLES_MAX);
	struct fast_entry *entry = fast_entry_new();
	uint64_t largest = 0;
	uint64_t sum = 0;

	for (size_t i = 0; entry != NULL && i < samples; i++) {
		const uint64_t links = readable_links(
			plan, node, entry,
			candidates->ids[i * candidates->count / samples]);

		sum += links;
		largest = FAST_MAX(largest, links);
	}
	fast_entry_free(entry);
	return samples == 0 ? 0 : (sum - largest) / samples;
}

static bool try_again(struct fast_plan *plan, struct fast_node *node)
{
	uint64_t worth = 0;

	if (!node->is_link || node->lookup == NULL || !node->lookup->withheld ||
	    plan->candidates.count < CANDIDATES_MIN) {
		return false;
	}
	worth = plan->candidates.count * links_per_candidate(plan, node) /
		LINKS_PER_CANDIDATE;
	return worth > plan->candidates.count &&
	       fast_lookup_narrows(plan->search, node->lookup, worth);
}

/*
 * Whether the candidates are known to match it. The one negation that needs no
 * access check is Samba's own, of isDeleted, which few entries fail.
 */
static bool lets_candidates_by(const struct fast_node *node)
{
	if (node->op == FAST_OP_NOT) {
		return node->bits == 0;
	}
	return node->exact && node->lookup != NULL && node->lookup->complete;
}

/* Stock's matcher ends an AND at its first false term, and so does this. */
static void visit(struct fast_plan *plan, struct fast_node *node,
		  bool is_required)
{
	const bool is_and = node->op == FAST_OP_AND;

	if (node->op == FAST_OP_TERM && try_again(plan, node) && is_required) {
		fast_ids_intersect(&plan->candidates, &node->lookup->ids);
	}
	for (uint32_t i = 0; node->op != FAST_OP_NOT && i < node->count; i++) {
		visit(plan, &node->children[i], is_required && is_and);
		if (is_and && !lets_candidates_by(&node->children[i])) {
			return;
		}
	}
}

void fast_narrow_by_links(struct fast_plan *plan)
{
	if (plan->access != NULL && plan->candidates.count >= CANDIDATES_MIN) {
		visit(plan, &plan->filter, true);
	}
}
