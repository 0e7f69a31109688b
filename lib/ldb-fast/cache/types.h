/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* What the cache's users and its layout in memory both know. */
#ifndef LDB_FAST_CACHE_TYPES_H
#define LDB_FAST_CACHE_TYPES_H

#include <stddef.h>
#include <stdint.h>

#define FAST_CACHE_MAX_RECORD 16384

/* A smaller size means no cache. */
#define FAST_CACHE_MIN_SIZE ((size_t)32 * 1024)

struct fast_cache;

/* A key must never be used for two different records. */
struct fast_cache_key {
	uint64_t epoch;
	uint64_t version;
	uint32_t id; /* dense, from 1 */
};

enum fast_cache_count {
	FAST_CACHE_HITS,
	FAST_CACHE_MISSES,
	FAST_CACHE_EVICTIONS,
	FAST_CACHE_LOCK_WAITS,
	FAST_CACHE_LONG_LOCK_WAITS, /* those of over 20 ms */
	FAST_CACHE_LOCK_WAIT_NS,
	FAST_CACHE_COUNTS
};

#endif
