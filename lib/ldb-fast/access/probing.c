/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/access/probing.h"

#include "ldb-fast/snapshot/entry.h"

/* Stock passes over this many entries in the time of a probe. */
#define ENTRIES_PER_PROBE 5U
/* Leaving the search to stock costs about as much as these. */
#define PROBES_PER_FALLBACK 16U
/* One row is sampled, and one probe may be wasted, for this many entries. */
#define ENTRIES_PER_ROW 16U
#define ENTRIES_PER_WASTE 640U

struct survey {
	struct fast_access *access;
	const struct fast_question *question;
	const struct fast_snapshot *snapshot;
	struct fast_table unjudged; /* of struct sampled, by descriptor */
};

struct sampled {
	uint32_t id;
	uint32_t times;
};

static void sample(struct survey *s, uint32_t id)
{
	struct fast_row row = {.snapshot = s->snapshot};
	struct sampled *met = NULL;
	bool is_judged = true;

	if (!fast_row_peek(s->snapshot->txn, id, &row)) {
		return;
	}
	for (unsigned i = 0; is_judged && i < s->question->count; i++) {
		is_judged = fast_access_recall(s->access, &row,
					       s->question->numbers[i]) !=
			    FAST_NO_VERDICT;
	}
	met = fast_table_find(&s->unjudged, &row.descriptor,
			      sizeof(row.descriptor));
	if (met == NULL && !is_judged) {
		met = fast_table_add(&s->unjudged, &row.descriptor,
				     sizeof(row.descriptor), sizeof(*met));
	}
	if (met != NULL) {
		*met = (struct sampled){id, met->times + 1};
	}
}

/*
 * A descriptor that is met once stands for as many as one row does. That errs
 * on the high side. Each search samples other rows, since it judges some.
 */
static uint64_t count_unjudged(struct survey *s, const struct fast_ids *ids,
			       uint64_t count, uint64_t rows)
{
	const uint64_t step = (count + rows - 1) / rows;
	const uint64_t seed = s->access->verdicts->profiles.count;
	uint64_t unjudged = 0;

	for (uint64_t at = 0; at + step <= count; at += step) {
		const uint64_t place =
			at + fast_hash(&at, sizeof(at), seed) % step;

		sample(s, ids == NULL ? (uint32_t)place + 1 : ids->ids[place]);
	}
	for (struct fast_item *at = s->unjudged.first; at; at = at->next) {
		unjudged +=
			((struct sampled *)at->value)->times == 1 ? step : 1;
	}
	return unjudged;
}

/* Probes, and tells whether stock would have asked about the entry too. */
static bool is_asked_by_stock(const struct survey *s, struct fast_entry *entry,
			      uint32_t id)
{
	struct ldb_message_element el = {0};
	uint64_t hidden = UINT64_MAX;
	struct fast_row row;

	if (fast_snapshot_row(s->snapshot, id, &row)) {
		hidden = fast_access_hidden(s->access, &row, s->question);
		fast_entry_select(entry, &row);
	}
	for (unsigned i = 0; i < s->question->count; i++) {
		if ((hidden >> i & 1) == 0 &&
		    fast_entry_find(entry, fast_name(s->question->names[i]),
				    &el) &&
		    el.name != NULL) {
			return true;
		}
	}
	return false;
}

/* Whether stock would make all but that many of the needed probes too. */
static bool wastes_few(const struct survey *s, uint64_t needed,
		       uint64_t affordable, uint64_t wasted_max)
{
	struct fast_entry *entry = fast_entry_new();
	uint64_t wasted = 0;
	uint64_t made = 0;

	for (const struct fast_item *at = s->unjudged.first;
	     entry != NULL && at != NULL && wasted < wasted_max &&
	     made < wasted_max * ENTRIES_PER_PROBE;
	     at = at->next, made++) {
		wasted += !is_asked_by_stock(
			s, entry, ((const struct sampled *)at->value)->id);
	}
	fast_entry_free(entry);
	return needed * wasted <= affordable * made;
}

bool fast_probing_pays(struct fast_access *access,
		       const struct fast_question *question,
		       const struct fast_snapshot *snapshot,
		       const struct fast_ids *ids, uint64_t tested)
{
	const uint64_t count =
		ids != NULL ? ids->count : snapshot->meta.last_id;
	const uint64_t affordable =
		tested / ENTRIES_PER_PROBE + PROBES_PER_FALLBACK;
	struct survey s = {
		.access = access, .question = question, .snapshot = snapshot};
	uint64_t needed = 0;
	bool pays = true;

	if (count > affordable) {
		needed = count_unjudged(&s, ids, count,
					tested / ENTRIES_PER_ROW +
						PROBES_PER_FALLBACK);
	}
	if (needed > affordable) {
		pays = access->stock_scans &&
		       wastes_few(&s, needed, affordable,
				  tested / ENTRIES_PER_WASTE + 2);
	}
	fast_table_free(&s.unjudged);
	return pays;
}
