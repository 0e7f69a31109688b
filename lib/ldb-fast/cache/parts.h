/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Byte strings of any length that belong to a record's key, kept in the cache
 * in parts. A key has up to FAST_PARTS_NUMBERS strings. As with records, the
 * same key and number must never be used for two different ones.
 */
#ifndef LDB_FAST_CACHE_PARTS_H
#define LDB_FAST_CACHE_PARTS_H

#include "ldb-fast/cache/cache.h"

#define FAST_PARTS_NUMBERS (1U << 16)

/* Names one string. */
struct fast_parts {
	struct fast_cache *cache; /* may be NULL */
	struct fast_cache_key key;
	uint32_t number;
	bool scan; /* as for fast_cache_get() and fast_cache_put() */
};

/* Holds the part that was read last. Start it with a length of 0. */
struct fast_parts_reader {
	const struct fast_parts *parts;
	size_t start;
	size_t length;
	uint8_t buffer[FAST_CACHE_MAX_RECORD];
};

/* The longest string that is kept: a quarter of the cache. */
size_t fast_parts_limit(const struct fast_cache *cache);

/*
 * The longest that is worth putting now. A scan leaves most of the cache to the
 * entries' own records, which another scan could not make room for.
 */
size_t fast_parts_room(const struct fast_parts *parts);

/* False unless all of it was kept. */
bool fast_parts_put(const struct fast_parts *parts, const void *data,
		    size_t len);

/*
 * Copies len bytes from offset, and reads only the parts that they lie in.
 * False if one is missing, or the string ends sooner. Never waits.
 */
bool fast_parts_read(struct fast_parts_reader *reader, size_t offset,
		     size_t len, void *out);

#endif
