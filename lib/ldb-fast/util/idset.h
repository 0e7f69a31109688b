/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Sets of entry ids: ascending arrays that live in a request's arena. */
#ifndef LDB_FAST_UTIL_IDSET_H
#define LDB_FAST_UTIL_IDSET_H

#include <stdbool.h>
#include <stdint.h>

#include "ldb-fast/memory/arena.h"

/* Valid, and empty, when zeroed. */
struct fast_ids {
	uint32_t *ids;
	uint32_t count;
	uint32_t room;
};

/*
 * Appends count ids, which need not be aligned, sorted or new: call
 * fast_ids_sort() before any of the functions below it. Both return false when
 * out of memory.
 */
bool fast_ids_append(struct fast_arena *arena, struct fast_ids *set,
		     const void *ids, uint32_t count);
bool fast_ids_sort(struct fast_arena *arena, struct fast_ids *set);

bool fast_ids_has(const struct fast_ids *set, uint32_t id);

/*
 * The same, and quicker for ids that come in order. *place starts as 0, and is
 * left where the next one is likely to be.
 */
bool fast_ids_has_next(const struct fast_ids *set, uint32_t id,
		       uint32_t *place);

/* Changes set in place. */
void fast_ids_intersect(struct fast_ids *set, const struct fast_ids *other);

#endif
