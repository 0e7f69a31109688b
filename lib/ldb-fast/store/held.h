/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The postings that a build holds back, to add them in key order. They are
 * sorted a batch at a time, packed into packs as a block packs them, and merged
 * on the way out. So a large directory's fit in memory, and each page of the
 * store is written once.
 */
#ifndef LDB_FAST_STORE_HELD_H
#define LDB_FAST_STORE_HELD_H

#include "ldb-fast/store/postings.h"

/* Valid when zeroed. */
struct fast_held {
	struct fast_batch batch; /* not packed yet */
	size_t bytes;		 /* of the packs */

	/* Private. The first `live` packs are a heap, by their next key. */
	struct fast_packed_batch *packs;
	size_t count;
	size_t live;
};

/*
 * Turns the batch into a pack. Each removal in it must cancel an addition.
 * False if memory ran out, now or while the batch was filled.
 */
bool fast_held_pack(struct fast_held *held);

/* Starts a pass over all the packs. */
void fast_held_rewind(struct fast_held *held);

static inline bool fast_held_at_end(const struct fast_held *held)
{
	return held->live == 0;
}

/*
 * Moves on by count postings, or to the end, and adds them to out. If removed
 * is not NULL, it adds only the postings of those ids, and as removals.
 */
void fast_held_take(struct fast_held *held, size_t count,
		    const struct fast_ids *removed, struct fast_batch *out);

void fast_held_free(struct fast_held *held);

#endif
