/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The cache's limits, and how it names a record. */
#ifndef LDB_FAST_CACHE_KEY_H
#define LDB_FAST_CACHE_KEY_H

#include <stddef.h>
#include <stdint.h>

#define FAST_CACHE_MAX_RECORD 16384

/* A smaller size means no cache. */
#define FAST_CACHE_MIN_SIZE ((size_t)32 * 1024)

/* A key must never be used for two different records. */
struct fast_cache_key {
	uint64_t epoch;
	uint64_t version;
	uint32_t id; /* dense, from 1 */
};

#endif
