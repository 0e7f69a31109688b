/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A cache counts in its own memory, and each build of a store has a new one. So
 * that the counts never go backwards, a small file beside the store adds them
 * up. They are taken when they are shown, and before a cache is removed.
 */
#ifndef LDB_FAST_MAINTAIN_CACHE_COUNTS_H
#define LDB_FAST_MAINTAIN_CACHE_COUNTS_H

#include "ldb-fast/session/file.h"

enum fast_cache_count {
	FAST_CACHE_HITS,
	FAST_CACHE_MISSES,
	FAST_CACHE_EVICTIONS,
	FAST_CACHE_LOCK_WAITS,
	FAST_CACHE_LONG_LOCK_WAITS,
	FAST_CACHE_COUNTS
};

struct fast_cache_counts {
	uint64_t of[FAST_CACHE_COUNTS];
};

/*
 * Adds what the cache at path has counted since it was last taken, and returns
 * the totals of all the file's caches. cache may be NULL. It never waits.
 */
struct fast_cache_counts fast_cache_counts_take(const struct fast_file *file,
						const struct fast_cache *cache,
						const char *path);

/* The same for the cache that the file has open, if it has one. */
struct fast_cache_counts fast_cache_counts_of(const struct fast_file *file);

/* Starts the totals from zero. Returns an errno value. */
int fast_cache_counts_reset(const struct fast_file *file);

#endif
