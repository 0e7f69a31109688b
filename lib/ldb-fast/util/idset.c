/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/util/idset.h"

#include <stdlib.h>

#include "ldb-fast/util/bytes.h"

bool fast_ids_append(struct fast_arena *arena, struct fast_ids *set,
		     const void *ids, uint32_t count)
{
	size_t needed = (size_t)set->count + count;

	if (count == 0) {
		return true;
	}
	if (needed > set->room) {
		size_t room = FAST_MAX(needed, (size_t)set->room * 4);
		uint32_t *grown = NULL;

		if (room > UINT32_MAX) {
			return false;
		}
		grown = fast_arena_alloc(arena, room * sizeof(uint32_t));
		if (grown == NULL) {
			return false;
		}
		fast_put((uint8_t *)grown, set->ids,
			 set->count * sizeof(uint32_t));
		set->ids = grown;
		set->room = (uint32_t)room;
	}
	memcpy(set->ids + set->count, ids, count * sizeof(uint32_t));
	set->count += count;
	return true;
}

static int compare_ids(const void *a, const void *b)
{
	uint32_t x = *(const uint32_t *)a;
	uint32_t y = *(const uint32_t *)b;

	return (x > y) - (x < y);
}

static void sort_sparse(struct fast_ids *set)
{
	uint32_t kept = 1;

	qsort(set->ids, set->count, sizeof(uint32_t), compare_ids);
	for (uint32_t i = 1; i < set->count; i++) {
		if (set->ids[i] != set->ids[kept - 1]) {
			set->ids[kept++] = set->ids[i];
		}
	}
	set->count = kept;
}

static bool sort_dense(struct fast_arena *arena, struct fast_ids *set,
		       size_t words)
{
	uint64_t *bits = fast_arena_zero(arena, words * sizeof(uint64_t));

	if (bits == NULL) {
		return false;
	}
	for (uint32_t i = 0; i < set->count; i++) {
		bits[set->ids[i] / 64] |= UINT64_C(1) << (set->ids[i] % 64);
	}
	set->count = 0;
	for (size_t w = 0; w < words; w++) {
		for (uint64_t rest = bits[w]; rest != 0; rest &= rest - 1) {
			set->ids[set->count++] =
				(uint32_t)(w * 64) +
				(uint32_t)__builtin_ctzll(rest);
		}
	}
	return true;
}

bool fast_ids_sort(struct fast_arena *arena, struct fast_ids *set)
{
	bool ascending = true;
	uint32_t highest = 0;

	for (uint32_t i = 0; i < set->count; i++) {
		ascending = ascending && (i == 0 || set->ids[i] > highest);
		highest = FAST_MAX(highest, set->ids[i]);
	}
	if (ascending) {
		return true;
	}
	if (highest / 64 < (size_t)set->count * 8) {
		return sort_dense(arena, set, highest / 64 + 1);
	}
	sort_sparse(set);
	return true;
}

/* The place of the last id that is no greater, or 0. The set is not empty. */
static uint32_t place_of(const struct fast_ids *set, uint32_t id)
{
	const uint32_t *at = set->ids;
	uint32_t left = set->count;

	while (left > 1) {
		uint32_t half = left / 2;

		at += at[half] <= id ? half : 0;
		left -= half;
	}
	return (uint32_t)(at - set->ids);
}

bool fast_ids_has(const struct fast_ids *set, uint32_t id)
{
	return set->count > 0 && set->ids[place_of(set, id)] == id;
}

bool fast_ids_has_next(const struct fast_ids *set, uint32_t id, uint32_t *place)
{
	uint32_t at = *place;

	if (set->count == 0) {
		return false;
	}
	if (at > set->count || (at > 0 && set->ids[at - 1] >= id) ||
	    (at < set->count && set->ids[at] < id)) {
		at = place_of(set, id);
		at += set->ids[at] < id;
	}
	*place = at;
	if (at == set->count || set->ids[at] != id) {
		return false;
	}
	++*place;
	return true;
}

void fast_ids_intersect(struct fast_ids *set, const struct fast_ids *other)
{
	uint32_t kept = 0;
	uint32_t at = 0;

	for (uint32_t i = 0; i < set->count; i++) {
		uint32_t id = set->ids[i];

		while (at < other->count && other->ids[at] < id) {
			at++;
		}
		if (at < other->count && other->ids[at] == id) {
			set->ids[kept++] = id;
		}
	}
	set->count = kept;
}
