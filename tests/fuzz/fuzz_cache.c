/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The input is a list of steps, each using the cache or writing over its
 * segment. Whatever is written, a hit is what was put under that key.
 */
#include "tests/fuzz/fuzz.h"

#include "ldb-fast/cache/layout.h"
#include "tests/lib/cache_support.h"

#define IDS 40 /* more than the smallest cache holds */
#define MAX_STEPS 64

enum step {
	PUT,
	FILL,
	GET,
	FORGET,
	NAME,
	SPOIL_MARK,
	SPOIL_SHARD,
	SPOIL_SLOT,
	SPOIL_RECORD,
	SPOIL_ANYWHERE,
	STEPS
};

static void spoil(_Atomic uint64_t *word, struct ldb_val *input)
{
	unsigned shift = fuzz_number(input, 1) % 64;

	*word ^= fuzz_number(input, 2) << shift;
}

static void take_step(struct fast_cache *cache, struct ldb_val *input)
{
	enum step step = (enum step)(fuzz_number(input, 1) % STEPS);
	size_t choice = fuzz_number(input, 2);
	uint32_t id = 1 + choice % IDS;
	uint64_t version = 1 + choice / IDS % 2;
	bool scan = choice / IDS / 2 % 2 == 1;
	struct cache_record *record = slot_record(cache, cache->slots[id]);
	_Atomic uint64_t *words = cache->segment->base;

	switch (step) {
	case PUT:
		cache_put(cache, id, version, scan);
		break;
	case FILL:
		cache_put_range(cache, id, IDS, scan);
		break;
	case GET:
		cache_has(cache, id, version, scan);
		break;
	case FORGET:
		fast_cache_forget(cache, id);
		break;
	case NAME:
		fast_cache_put_name(cache, (const char *)&choice, 2, id);
		fast_cache_find_name(cache, (const char *)&choice, 2, &id);
		break;
	case SPOIL_MARK:
		spoil(scan ? &cache->header->slots_ready
			   : &cache->header->buckets_ready,
		      input);
		break;
	case SPOIL_SHARD:
		spoil(&cache->shards->top + choice % 3, input);
		break;
	case SPOIL_SLOT:
		spoil(&cache->slots[id], input);
		break;
	case SPOIL_RECORD:
		if (record != NULL) {
			spoil((_Atomic uint64_t *)record + choice / IDS % 5,
			      input);
		}
		break;
	default:
		spoil(&words[choice % (cache->segment->size / 8)], input);
	}
	/* A lease that seems held would only make us wait. */
	cache->shards->lease = 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct fast_cache *cache;
	struct ldb_val input = fast_val(data, size);

	if (cache == NULL) {
		cache = cache_open(fuzz_scratch(), FAST_CACHE_MIN_SIZE);
	}
	memset(cache->segment->base, 0, cache->segment->size);
	cache->backoff = 0;
	for (unsigned i = 0; i < MAX_STEPS && input.length > 0; i++) {
		take_step(cache, &input);
	}
	cache_has_range(cache, 1, IDS, true);
	require(fast_cache_used(cache) <= FAST_CACHE_MIN_SIZE);
	require(!fast_cache_broken(cache));
	return 0;
}
