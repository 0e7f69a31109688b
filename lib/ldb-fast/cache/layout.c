/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Divides a segment into the parts that layout.h describes. */
#include "ldb-fast/cache/layout.h"

#include <sched.h>

/* Slots and names each take at most this share of the segment. */
#define TABLE_SHARE 32

/*
 * A shard is swept whole, so it is kept small enough for that to take about a
 * millisecond, and large enough to hold several of the longest records.
 */
#define SHARD_MIN_BYTES ((size_t)128 * 1024)
#define SHARD_MAX_BYTES ((size_t)4 * 1024 * 1024)
#define USUAL_SHARDS 64

/* On a full mount, try one reservation in this many. */
#define RESERVE_BACKOFF 256

static size_t power_of_two_below(size_t value)
{
	size_t power = 1;

	while (power <= value / 2) {
		power *= 2;
	}
	return power;
}

static size_t control_bytes(const struct fast_cache *cache)
{
	return sizeof(struct cache_header) +
	       cache->shard_count * sizeof(struct cache_shard);
}

static size_t records_start(const struct fast_cache *cache)
{
	size_t words =
		cache->slot_count + cache->bucket_count * CACHE_NAME_WAYS;

	return cache_round_up(control_bytes(cache) + words * sizeof(uint64_t),
			      CACHE_PAGE);
}

static void measure(struct fast_cache *cache, size_t size)
{
	size_t table_words = 0;
	size_t shards = 0;

	table_words = power_of_two_below(size / TABLE_SHARE / sizeof(uint64_t));
	cache->slot_count = table_words;
	cache->bucket_count = table_words / CACHE_NAME_WAYS;

	shards = FAST_MIN(size / SHARD_MIN_BYTES, USUAL_SHARDS);
	shards = FAST_MAX(shards, size / SHARD_MAX_BYTES);
	cache->shard_count = FAST_MAX(shards, 1);
	cache->shard_bytes = (size - records_start(cache)) /
			     cache->shard_count / CACHE_PAGE * CACHE_PAGE;
	cache->record_bytes = cache->shard_count * cache->shard_bytes;
}

bool fast_cache_place(struct fast_cache *cache, struct fast_segment *segment)
{
	uint8_t *base = segment->base;

	measure(cache, segment->size);
	cache->segment = segment;
	cache->header = segment->base;
	cache->shards = (struct cache_shard *)(cache->header + 1);
	cache->slots = (_Atomic uint64_t *)(base + control_bytes(cache));
	cache->names = cache->slots + cache->slot_count;
	cache->records = base + records_start(cache);
	return fast_segment_reserve(segment, 0, control_bytes(cache));
}

bool fast_cache_reserve(struct fast_cache *cache, const void *start,
			size_t length)
{
	size_t offset = (uintptr_t)start - (uintptr_t)cache->segment->base;
	uint64_t backoff = fast_shared_load(&cache->backoff);

	if (backoff > 0) {
		fast_shared_store(&cache->backoff, backoff - 1);
		return false;
	}
	if (!fast_segment_reserve(cache->segment, offset, length)) {
		fast_shared_store(&cache->backoff, RESERVE_BACKOFF);
		return false;
	}
	return true;
}

void fast_cache_add(struct fast_cache *cache, enum fast_cache_count count,
		    uint64_t amount)
{
	const unsigned stripe = (unsigned)sched_getcpu() % CACHE_STRIPES;

	fast_shared_add(&cache->header->stripes[stripe].counts[count], amount);
}
