/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/answer/probing.h"

#include "ldb-fast/samba/indexing.h"

/* Stock passes over this many entries in the time of a probe. */
#define ENTRIES_PER_PROBE 5U
/* Leaving the search to stock costs about as much as these. */
#define PROBES_PER_FALLBACK 16U
/* The choice is made after one wasted probe for this many entries. */
#define ENTRIES_PER_SAMPLE 160U

static uint64_t scanned_by_stock(const struct fast_plan *plan)
{
	const struct fast_lookup *scope = plan->scope->lookup;

	if (plan->scope->kind != LDB_SCOPE_ONELEVEL) {
		return plan->search->snapshot->meta.entries;
	}
	return scope->complete ? scope->ids.count : plan->candidates.count;
}

static bool has_readable_attribute(const struct fast_plan *plan,
				   struct fast_entry *entry, uint64_t hidden)
{
	struct ldb_message_element el;

	for (uint32_t i = 0; i < plan->checked_count; i++) {
		if ((hidden >> i & 1) == 0 &&
		    fast_entry_find(entry, plan->checked[i], &el) &&
		    el.name != NULL) {
			return true;
		}
	}
	return false;
}

static bool is_judged(const struct fast_plan *plan, const struct fast_row *row)
{
	const struct fast_profile *profile = fast_access_known_profile(
		plan->access, row->snapshot->meta.epoch, row);
	bool judged = profile != NULL;

	for (unsigned i = 0; judged && i < plan->question->count; i++) {
		judged = fast_profile_recall(profile,
					     plan->question->numbers[i]) !=
			 FAST_NO_VERDICT;
	}
	return judged;
}

/* Whether the candidates from this place on need more probes than that. */
static bool need_more(const struct fast_plan *plan, uint32_t place,
		      uint64_t most)
{
	struct fast_table descriptors = {0};
	struct fast_row row;
	bool more = false;

	for (;
	     !more && plan->candidates.count - place + descriptors.count > most;
	     place++) {
		if (fast_snapshot_row(plan->search->snapshot,
				      plan->candidates.ids[place], &row) &&
		    fast_table_find(&descriptors, &row.descriptor,
				    sizeof(row.descriptor)) == NULL &&
		    !is_judged(plan, &row)) {
			fast_table_add(&descriptors, &row.descriptor,
				       sizeof(row.descriptor), 0);
		}
		more = descriptors.count > most;
	}
	fast_table_free(&descriptors);
	return more;
}

void fast_probing_count(struct fast_probing *probing, struct fast_plan *plan,
			struct fast_entry *entry, uint64_t hidden,
			uint32_t place)
{
	struct fast_search *search = plan->search;
	uint64_t scanned = 0;
	uint64_t affordable = 0;

	/* Each entry that stock's index lists has one of the attributes. */
	if (probing->made++ == 0) {
		probing->is_decided =
			plan->candidates.count <= PROBES_PER_FALLBACK ||
			plan->page != NULL ||
			fast_stock_indexes_filter(search->session->ldb,
						  plan->filter.tree);
	}
	if (probing->is_decided ||
	    has_readable_attribute(plan, entry, hidden)) {
		return;
	}
	scanned = scanned_by_stock(plan);
	if (++probing->wasted <= scanned / ENTRIES_PER_SAMPLE + 1) {
		return;
	}
	probing->is_decided = true;
	affordable = scanned / ENTRIES_PER_PROBE + PROBES_PER_FALLBACK;
	if (need_more(plan, place + 1,
		      affordable * probing->made / probing->wasted)) {
		fast_search_refuse(search, FAST_FALLBACK_NEW_CALLER, NULL);
	}
}
