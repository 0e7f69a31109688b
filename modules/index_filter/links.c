/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A mask is opened only if that costs little beside testing the candidates: see
 * plan/mask.h. But to test one group for a member, stock parses the DN of every
 * member. So a few hundred groups can be worth the mask of the whole file.
 *
 * To compare their links ourselves takes a thirtieth of stock's time, and the
 * mask can take a third. Many callers ask only once, to log on. So a caller's
 * first such search compares, and the next opens the mask. Only links that the
 * caller can read are counted or compared.
 */
#include "modules/index_filter/links.h"

#include "ldb-fast/value/dn.h"

/* The sample is a small part of the candidates, or is not taken. */
#define CANDIDATES_PER_SAMPLE 16U
#define CANDIDATES_MIN (8 * CANDIDATES_PER_SAMPLE)
#define SAMPLES_MAX 32U
/* With fewer for each candidate, links are the smaller part of stock's time. */
#define LINKS_MIN 4U

/* el has no values if they are hidden. */
static bool read_links(const struct fast_plan *plan,
		       const struct fast_node *node, struct fast_entry *entry,
		       uint32_t id, struct ldb_message_element *el)
{
	struct fast_row row;

	el->num_values = 0;
	if (!fast_snapshot_row(plan->search->snapshot, id, &row)) {
		return false;
	}
	fast_entry_select(entry, &row);
	return (fast_access_hidden(plan->access, &row, plan->question) &
		node->bits) != 0 ||
	       fast_entry_find(entry, node->name, el);
}

/*
 * How many links of each candidate stock would compare for a term, or an OR,
 * whose mask was withheld. The largest of the sample may be one of a kind.
 */
static uint64_t links_of(const struct fast_plan *plan,
			 const struct fast_node *node, struct fast_entry *entry)
{
	const struct fast_ids *candidates = &plan->candidates;
	const size_t samples = FAST_MIN(
		candidates->count / CANDIDATES_PER_SAMPLE, SAMPLES_MAX);
	struct ldb_message_element el;
	uint64_t largest = 0;
	uint64_t sum = 0;

	for (uint32_t i = 0; node->op == FAST_OP_OR && i < node->count; i++) {
		sum += links_of(plan, &node->children[i], entry);
	}
	if (!node->is_link || node->lookup == NULL || !node->lookup->withheld ||
	    samples == 0) {
		return sum;
	}
	for (size_t i = 0; i < samples; i++) {
		read_links(plan, node, entry,
			   candidates->ids[i * candidates->count / samples],
			   &el);
		sum += el.num_values;
		largest = FAST_MAX(largest, el.num_values);
	}
	return (sum - largest) / samples;
}

/* Completes the term's lookup for the candidates, without its index. */
static bool compare_links(const struct fast_plan *plan,
			  const struct fast_node *node,
			  struct fast_entry *entry)
{
	struct fast_search *search = plan->search;
	struct fast_lookup *lookup = node->lookup;
	struct ldb_message_element el;
	unsigned place = 0;

	lookup->ids.count = 0;
	for (uint32_t i = 0; i < plan->candidates.count; i++) {
		const uint32_t id = plan->candidates.ids[i];

		if (fast_search_is_late_at(search, i) ||
		    !read_links(plan, node, entry, id, &el) ||
		    !fast_link_find(search->snapshot->syntaxes, &el, node->fold,
				    &place) ||
		    (place < el.num_values &&
		     !fast_ids_append(&search->arena, &lookup->ids, &id, 1))) {
			return false;
		}
	}
	lookup->method = "compared links";
	lookup->complete = true;
	return true;
}

static void narrow_by(struct fast_plan *plan, const struct fast_node *node,
		      struct fast_entry *entry)
{
	struct fast_verdicts *verdicts = plan->access->verdicts;
	const uint64_t links = links_of(plan, node, entry);
	const bool can_compare = node->fold.data != NULL;
	bool is_complete = false;

	if (links < LINKS_MIN) {
		return;
	}
	if (verdicts->has_compared_links || !can_compare) {
		is_complete =
			fast_lookup_narrows(plan->search, node->lookup,
					    links * plan->candidates.count);
	}
	if (!is_complete && can_compare) {
		verdicts->has_compared_links = true;
		is_complete = compare_links(plan, node, entry);
	}
	if (is_complete) {
		fast_ids_intersect(&plan->candidates, &node->lookup->ids);
	}
}

/*
 * Returns whether the candidates are known to match the node, since stock's
 * matcher ends an AND at its first false term. The one negation that needs no
 * access check is Samba's own, of isDeleted, which few entries fail.
 */
static bool visit(struct fast_plan *plan, const struct fast_node *node,
		  struct fast_entry *entry)
{
	if (node->op == FAST_OP_NOT) {
		return node->bits == 0;
	}
	if (node->op == FAST_OP_AND) {
		uint32_t i = 0;

		while (i < node->count &&
		       visit(plan, &node->children[i], entry)) {
			i++;
		}
		return i == node->count;
	}
	if (node->lookup != NULL && !node->lookup->complete) {
		narrow_by(plan, node, entry);
	}
	return node->lookup != NULL && node->exact && node->lookup->complete;
}

void fast_narrow_by_links(struct fast_plan *plan)
{
	struct fast_entry *entry = NULL;

	if (plan->access != NULL && plan->candidates.count >= CANDIDATES_MIN) {
		entry = fast_entry_new();
	}
	if (entry != NULL) {
		visit(plan, &plan->filter, entry);
	}
	fast_entry_free(entry);
}
