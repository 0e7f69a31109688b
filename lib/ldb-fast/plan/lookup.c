/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/plan/lookup.h"

#include "ldb-fast/plan/chain.h"
#include "ldb-fast/value/canonical.h"

/* With so few candidates, narrowing costs more than it saves. */
#define FEW 2
/* Skipping a key costs this much less than keeping an id. */
#define KEYS_PER_ID 8
/* Reading this many ids costs about as much as testing a candidate. */
#define IDS_PER_CANDIDATE 32

struct ldb_val fast_search_keep(struct fast_search *search, struct ldb_val key)
{
	void *copy = fast_arena_dup(&search->arena, key.data, key.length);

	if (copy == NULL) {
		fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
	}
	return fast_val(copy, key.length);
}

struct fast_lookup *fast_lookup_key(struct fast_search *search,
				    const char *method, struct ldb_val key)
{
	struct fast_lookup *lookup = fast_search_alloc(search, sizeof(*lookup));

	if (lookup == NULL) {
		return NULL;
	}
	lookup->method = method;
	lookup->from = lookup->to = fast_search_keep(search, key);
	return lookup->from.data == NULL ? NULL : lookup;
}

struct fast_lookup *fast_lookup_range(struct fast_search *search,
				      const char *method, struct ldb_val from,
				      struct ldb_val to)
{
	struct fast_lookup *lookup = fast_lookup_key(search, method, from);

	if (lookup == NULL) {
		return NULL;
	}
	lookup->to = fast_search_keep(search, to);
	return lookup->to.data == NULL ? NULL : lookup;
}

struct fast_lookup *fast_lookup_compound(struct fast_search *search,
					 enum fast_lookup_kind kind,
					 const char *method, uint32_t room)
{
	struct fast_lookup *lookup = fast_search_alloc(
		search, sizeof(*lookup) + room * sizeof(struct fast_lookup *));

	if (lookup != NULL) {
		lookup->kind = kind;
		lookup->method = method;
		lookup->parts = (struct fast_lookup **)(lookup + 1);
	}
	return lookup;
}

static bool passes(const struct fast_lookup *lookup, struct ldb_val key)
{
	const uint8_t *canonical = key.data + FAST_KEY_ATTRIBUTE_HEAD;
	size_t len = key.length - FAST_KEY_ATTRIBUTE_HEAD;

	switch (lookup->test) {
	case FAST_KEY_ALL_BITS:
		return len == sizeof(uint64_t) &&
		       (fast_canonical_integer(canonical) & lookup->bits) ==
			       lookup->bits;
	case FAST_KEY_ANY_BIT:
		return len == sizeof(uint64_t) &&
		       (fast_canonical_integer(canonical) & lookup->bits) != 0;
	case FAST_KEY_CONTAINS:
		/* A long key holds only the start of its value. */
		return len > FAST_KEY_TEXT_MAX ||
		       memmem(canonical, len, lookup->text.data,
			      lookup->text.length) != NULL;
	default:
		return true;
	}
}

static bool append(struct fast_search *search, struct fast_ids *set,
		   const void *ids, uint32_t count)
{
	return fast_ids_append(&search->arena, set, ids, count) ||
	       fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
}

static bool sort(struct fast_search *search, struct fast_ids *set)
{
	return fast_ids_sort(&search->arena, set) ||
	       fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
}

static bool spend(struct fast_search *search, uint64_t amount)
{
	search->budget -= FAST_MIN(amount, search->budget);
	return search->budget > 0;
}

static bool start_scan(struct fast_search *search, struct fast_lookup *lookup,
		       struct fast_scan *scan)
{
	struct fast_txn *txn = search->snapshot->txn;
	const struct fast_readable *readable = NULL;

	if (!lookup->is_masked) {
		fast_scan_start(scan, txn, lookup->from, lookup->to);
		return true;
	}
	readable = fast_mask_open(search, lookup->mask, search->alternative);
	lookup->withheld = readable == NULL;
	if (readable != NULL) {
		fast_readable_scan(readable, scan, txn, lookup->from,
				   lookup->to);
	}
	return readable != NULL;
}

static bool collect_keys(struct fast_search *search, struct fast_lookup *lookup,
			 uint64_t limit)
{
	struct fast_ids *ids = &lookup->ids;
	struct fast_id_run run;
	struct fast_scan scan;
	uint64_t tested = 0;

	if (!start_scan(search, lookup, &scan)) {
		return false;
	}
	while (fast_scan_next(&scan, &run)) {
		if (lookup->test != FAST_KEY_ANY &&
		    (++tested > (limit + 1) * KEYS_PER_ID ||
		     !spend(search, 1))) {
			return false;
		}
		if (passes(lookup, run.key) &&
		    (ids->count + run.count > limit ||
		     !append(search, ids, run.ids, run.count) ||
		     !(lookup->free || spend(search, run.count)))) {
			return false;
		}
	}
	return search->snapshot->txn->error == 0 &&
	       append(search, ids, &lookup->extra, lookup->extra != 0) &&
	       sort(search, ids);
}

static bool collect_any(struct fast_search *search, struct fast_lookup *lookup,
			uint64_t limit)
{
	struct fast_ids *ids = &lookup->ids;

	for (uint32_t i = 0; i < lookup->count; i++) {
		struct fast_lookup *part = lookup->parts[i];

		if (ids->count > limit ||
		    !fast_lookup_collect(search, part, limit - ids->count) ||
		    !spend(search, part->ids.count) ||
		    !append(search, ids, part->ids.ids, part->ids.count)) {
			return false;
		}
	}
	return sort(search, ids);
}

/* The first part that fits the limit drives, and the others narrow it. */
static bool collect_all(struct fast_search *search, struct fast_lookup *lookup,
			uint64_t limit)
{
	struct fast_ids *ids = &lookup->ids;
	uint32_t first = 0;

	while (first < lookup->count &&
	       !fast_lookup_collect(search, lookup->parts[first], limit)) {
		first++;
	}
	if (first == lookup->count ||
	    !append(search, ids, lookup->parts[first]->ids.ids,
		    lookup->parts[first]->ids.count)) {
		return false;
	}
	for (uint32_t i = 1; i < lookup->count && ids->count > FEW; i++) {
		struct fast_lookup *part =
			lookup->parts[(first + i) % lookup->count];

		/* An outer set may have left fewer candidates already. */
		if (fast_lookup_narrows(
			    search, part,
			    FAST_MIN(ids->count, search->alternative))) {
			fast_ids_intersect(ids, &part->ids);
		}
	}
	return true;
}

bool fast_lookup_narrows(struct fast_search *search, struct fast_lookup *lookup,
			 uint64_t candidates)
{
	const uint64_t outer = search->alternative;
	bool complete = false;

	search->alternative = candidates;
	complete = fast_lookup_collect(search, lookup,
				       candidates * IDS_PER_CANDIDATE);
	search->alternative = outer;
	return complete;
}

bool fast_lookup_collect(struct fast_search *search, struct fast_lookup *lookup,
			 uint64_t limit)
{
	if (lookup->complete || !fast_search_is_ours(search)) {
		return lookup->complete;
	}
	if ((lookup->exceeds >= limit && lookup->exceeds > 0) ||
	    (search->budget == 0 && !lookup->free)) {
		return false;
	}
	lookup->ids.count = 0;
	switch (lookup->kind) {
	case FAST_LOOKUP_KEYS:
		lookup->complete = collect_keys(search, lookup, limit);
		break;
	case FAST_LOOKUP_ALL_OF:
		lookup->complete = collect_all(search, lookup, limit);
		break;
	case FAST_LOOKUP_ANY_OF:
		lookup->complete = collect_any(search, lookup, limit);
		break;
	case FAST_LOOKUP_CHAIN:
		lookup->complete = fast_chain_walk_back(lookup->chain, limit,
							&lookup->ids) &&
				   sort(search, &lookup->ids);
		break;
	}
	if (!lookup->complete) {
		lookup->exceeds = limit;
	}
	return lookup->complete;
}

bool fast_lookup_test(struct fast_search *search, struct fast_lookup *lookup,
		      uint32_t id, uint64_t candidates, bool *listed)
{
	const struct fast_readable *readable = NULL;

	if (!lookup->is_masked) {
		*listed = fast_postings_has(search->snapshot->txn, lookup->from,
					    id);
		return true;
	}
	readable = fast_mask_open(search, lookup->mask, candidates);
	*listed = readable != NULL &&
		  fast_readable_has(readable, search->snapshot->txn,
				    lookup->from, id);
	return readable != NULL;
}

bool fast_lookup_chain_holds(struct fast_search *search,
			     struct fast_lookup *lookup,
			     const struct fast_row *row)
{
	while (!lookup->complete) {
		enum fast_walk_result result =
			fast_chain_walk_on(lookup->chain, row->fold);

		if (result != FAST_WALK_TOO_LONG) {
			return result == FAST_WALK_REACHED;
		}
		fast_lookup_collect(search, lookup,
				    fast_chain_next_turn(lookup->chain));
	}
	return fast_ids_has(&lookup->ids, row->id);
}
