/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/plan/mask.h"

#include "ldb-fast/store/keys.h"

/* Skipping this many postings costs about as much as testing a candidate. */
#define POSTINGS_PER_CANDIDATE 32U

const struct fast_hidden *
fast_mask_entries(struct fast_search *search,
		  const struct fast_snapshot *snapshot,
		  const struct fast_mask *mask)
{
	const struct fast_hidden *hidden =
		fast_hidden_entries(mask->access, snapshot, mask->question,
				    mask->index, search->alternative);

	if (mask->access->failed) {
		fast_search_refuse(search, FAST_FALLBACK_MODULE, NULL);
		return NULL;
	}
	if (hidden == NULL ||
	    hidden->count > search->alternative * POSTINGS_PER_CANDIDATE) {
		return NULL;
	}
	return hidden;
}

bool fast_mask_append(struct fast_search *search,
		      const struct fast_hidden *hidden,
		      const struct fast_id_run *run, struct fast_ids *ids,
		      uint64_t *skipped)
{
	const uint32_t start = ids->count;
	uint32_t kept = start;

	if (!fast_ids_append(&search->arena, ids, run->ids, run->count)) {
		return fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
	}
	if (hidden == NULL) {
		return true;
	}
	for (uint32_t i = start; i < ids->count; i++) {
		const uint32_t id = ids->ids[i];

		ids->ids[kept] = id;
		kept += !fast_is_hidden(hidden, id);
	}
	*skipped += ids->count - kept;
	ids->count = kept;
	return true;
}

/* Reading and padding both spend their time here, so they take as long. */
__attribute__((noinline)) bool fast_mask_skip(struct fast_scan *scan,
					      struct fast_id_run *run,
					      struct fast_skipping *skipping)
{
	while (fast_scan_next(scan, run) && skipping->count < skipping->limit) {
		const uint64_t count =
			FAST_MIN(run->count, skipping->limit - skipping->count);
		uint64_t shown = 0;

		if (fast_same(run->key, skipping->except)) {
			continue;
		}
		for (size_t i = 0; i < count; i++) {
			shown += !fast_is_hidden(
				skipping->hidden,
				fast_load32(run->ids + i * sizeof(uint32_t)));
		}
		if (shown > skipping->shown_max) {
			return true;
		}
		skipping->count += count;
	}
	return false;
}

/* Does what a lookup would with these keys, but for one that it has read. */
static void pad(const struct fast_snapshot *snapshot,
		struct fast_skipping *padding, struct ldb_val from,
		struct ldb_val to, struct ldb_val except)
{
	struct fast_id_run run;
	struct fast_scan scan;

	padding->except = except;
	fast_scan_start(&scan, snapshot->txn, from, to);
	fast_mask_skip(&scan, &run, padding);
}

static struct fast_skipping padding_for(const struct fast_hidden *hidden,
					uint64_t skipped)
{
	return (struct fast_skipping){
		.hidden = hidden,
		.count = skipped,
		.limit = hidden->count,
		.shown_max = UINT64_MAX,
	};
}

void fast_mask_pad_keys(const struct fast_snapshot *snapshot,
			const struct fast_hidden *hidden, uint64_t skipped)
{
	struct fast_skipping padding = padding_for(hidden, skipped);
	struct fast_key buffer;
	struct ldb_val all = fast_key(&buffer, FAST_TAG_ALL, fast_text(""));

	if (hidden->count > 0) {
		pad(snapshot, &padding, all, all, fast_text(""));
	}
}

/* With the same index's other keys, so that no lookup reads more than all. */
void fast_mask_pad_range(const struct fast_snapshot *snapshot,
			 const struct fast_hidden *hidden, uint64_t skipped,
			 struct ldb_val from, struct ldb_val to)
{
	struct fast_skipping padding = padding_for(hidden, skipped);
	const struct ldb_val first =
		fast_val(from.data, FAST_KEY_ATTRIBUTE_HEAD);
	struct fast_key last = {.len = first.length};

	if (hidden->count > 0) {
		fast_put(last.bytes, first.data, first.length);
		pad(snapshot, &padding, first, from, from);
		pad(snapshot, &padding, to, fast_key_last(&last), to);
	}
}
