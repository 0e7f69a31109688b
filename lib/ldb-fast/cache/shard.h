/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Room for records, and their eviction. Private to this folder. */
#ifndef LDB_FAST_CACHE_SHARD_H
#define LDB_FAST_CACHE_SHARD_H

#include "ldb-fast/cache/layout.h"

/* A shard whose lease is held, and the room that was found in it. */
struct cache_room {
	struct cache_shard *shard;
	uint64_t token;
	size_t offset; /* among the records */
};

/*
 * Finds size bytes for this id's record. On success a lease is held: write the
 * record, point its slot at it, and call fast_shard_leave(). A scan neither
 * evicts nor waits.
 */
bool fast_shard_enter(struct fast_cache *cache, uint32_t id, size_t size,
		      bool scan, struct cache_room *room);

void fast_shard_leave(const struct cache_room *room);

/* Notes that a slot, whose old value this is, has let go of its record. */
void fast_shard_note_dead(struct fast_cache *cache, uint64_t slot);

#endif
