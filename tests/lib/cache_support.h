/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Records whose bytes follow from their key, so that any hit can be checked. */
#ifndef LDB_FAST_TESTS_CACHE_SUPPORT_H
#define LDB_FAST_TESTS_CACHE_SUPPORT_H

#include "ldb-fast/cache/cache.h"
#include "tests/lib/support.h"

struct fast_cache *cache_open(const struct scratch *scratch, size_t size);

/* What the cache has counted, which is left in it. */
uint64_t cache_count(const struct fast_cache *cache,
		     enum fast_cache_count count);

/* The memory that its file takes. */
uint64_t cache_reserved(const struct scratch *scratch);

/* The record is 700 to 1,000 bytes long. */
bool cache_put(struct fast_cache *cache, uint32_t id, uint64_t version,
	       bool scan);

/* True on a hit. Ends the process if the hit is not what cache_put() puts. */
bool cache_has(struct fast_cache *cache, uint32_t id, uint64_t version,
	       bool scan);

/* These take version 1 of ids first to last, and count the successes. */
unsigned cache_put_range(struct fast_cache *cache, uint32_t first,
			 uint32_t last, bool scan);
unsigned cache_has_range(struct fast_cache *cache, uint32_t first,
			 uint32_t last, bool scan);

/* Random operations of every kind, on ids up to ids. Returns the hits. */
unsigned cache_churn(struct fast_cache *cache, uint64_t seed, uint32_t ids,
		     unsigned steps);

#endif
