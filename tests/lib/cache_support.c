/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/cache_support.h"

#include "ldb-fast/cache/layout.h"

#define EPOCH 77
#define SHORTEST 700
#define LONGEST 1000

struct fast_cache *cache_open(const struct scratch *scratch, size_t size)
{
	struct fast_cache *cache = NULL;

	require(fast_cache_open(scratch->path, size, &scratch->owner, &cache) ==
		0);
	require(cache != NULL);
	return cache;
}

uint64_t cache_count(const struct fast_cache *cache,
		     enum fast_cache_count count)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < CACHE_STRIPES; i++) {
		sum += cache->header->stripes[i].counts[count];
	}
	return sum;
}

uint64_t cache_reserved(const struct scratch *scratch)
{
	struct stat st;

	require(stat(scratch->path, &st) == 0);
	return (uint64_t)st.st_blocks * 512;
}

static size_t make_record(uint32_t id, uint64_t version, uint8_t *record)
{
	uint64_t seed = version << 32 | id;
	size_t length = SHORTEST + random_below(&seed, LONGEST - SHORTEST + 1);

	random_fill(&seed, record, length);
	return length;
}

bool cache_put(struct fast_cache *cache, uint32_t id, uint64_t version,
	       bool scan)
{
	struct fast_cache_key key = {EPOCH, version, id};
	uint8_t record[LONGEST];
	size_t length = make_record(id, version, record);

	return fast_cache_put(cache, &key, scan, record, length);
}

bool cache_has(struct fast_cache *cache, uint32_t id, uint64_t version,
	       bool scan)
{
	struct fast_cache_key key = {EPOCH, version, id};
	uint8_t found[FAST_CACHE_MAX_RECORD];
	uint8_t expected[LONGEST];
	size_t length = fast_cache_get(cache, &key, scan, found);

	if (length == 0) {
		return false;
	}
	require(length == make_record(id, version, expected));
	require(memcmp(found, expected, length) == 0);
	return true;
}

unsigned cache_put_range(struct fast_cache *cache, uint32_t first,
			 uint32_t last, bool scan)
{
	unsigned count = 0;

	for (uint32_t id = first; id <= last; id++) {
		count += cache_put(cache, id, 1, scan);
	}
	return count;
}

unsigned cache_has_range(struct fast_cache *cache, uint32_t first,
			 uint32_t last, bool scan)
{
	unsigned count = 0;

	for (uint32_t id = first; id <= last; id++) {
		count += cache_has(cache, id, 1, scan);
	}
	return count;
}

unsigned cache_churn(struct fast_cache *cache, uint64_t seed, uint32_t ids,
		     unsigned steps)
{
	unsigned hits = 0;

	for (unsigned i = 0; i < steps; i++) {
		uint32_t id = 1 + (uint32_t)random_below(&seed, ids);
		uint64_t version = 1 + random_below(&seed, 2);
		bool scan = random_below(&seed, 4) == 0;
		size_t choice = random_below(&seed, 2000);
		const char *name = (const char *)&id;
		uint32_t hint = 0;

		if (choice == 0) {
			fast_cache_clear(cache);
		} else if (choice < 10) {
			require(fast_cache_used(cache) <=
				fast_cache_limit(cache));
		} else if (choice < 100) {
			fast_cache_forget(cache, id);
		} else if (cache_has(cache, id, version, scan)) {
			fast_cache_find_name(cache, name, sizeof(id), &hint);
			hits++;
		} else {
			cache_put(cache, id, version, scan);
			fast_cache_put_name(cache, name, sizeof(id), id);
		}
	}
	return hits;
}
