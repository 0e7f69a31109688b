/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Lookup by casefolded DN: a hash table of single words, each 32 bits of a
 * name's hash above an id. A word is read and written atomically, so there is
 * no lock. The caller verifies every hint, so a race that loses or misplaces
 * one costs only a lookup in the store.
 *
 * The table starts at a page and doubles when a bucket is full, so that a small
 * database does not scatter a few names over megabytes.
 */
#include "ldb-fast/cache/cache.h"
#include "ldb-fast/cache/layout.h"

#define BUCKET_BYTES (CACHE_NAME_WAYS * sizeof(uint64_t))
#define FIRST_BUCKETS (CACHE_PAGE / BUCKET_BYTES)

static uint32_t hash_of(uint64_t word)
{
	return (uint32_t)(word >> 32);
}

static size_t buckets_in_use(const struct fast_cache *cache)
{
	return cache_bounded(&cache->header->buckets_ready,
			     cache->bucket_count);
}

static _Atomic uint64_t *bucket_of(const struct fast_cache *cache,
				   size_t buckets, uint32_t hash)
{
	return &cache->names[(hash & (buckets - 1)) * CACHE_NAME_WAYS];
}

/* Doubles the table. False if it can't grow. */
static bool grow(struct fast_cache *cache, size_t buckets)
{
	size_t words = buckets * CACHE_NAME_WAYS;
	size_t more = buckets > 0
			      ? buckets
			      : FAST_MIN(FIRST_BUCKETS, cache->bucket_count);

	if (more > cache->bucket_count - buckets ||
	    !fast_cache_reserve(cache, cache->names + words,
				more * BUCKET_BYTES)) {
		return false;
	}
	if (!fast_shared_swap(&cache->header->buckets_ready, buckets,
			      buckets + more)) {
		return true;
	}
	/* One more bit of each hash now counts. */
	for (size_t i = 0; i < words; i++) {
		uint64_t word = fast_shared_load(&cache->names[i]);

		if ((hash_of(word) & buckets) != 0) {
			fast_shared_swap(&cache->names[words + i], 0, word);
			fast_shared_swap(&cache->names[i], word, 0);
		}
	}
	return true;
}

/* The word that holds this hash, or else an empty one, or else NULL. */
static _Atomic uint64_t *find_way(const struct fast_cache *cache,
				  size_t buckets, uint32_t hash)
{
	_Atomic uint64_t *bucket = NULL;
	_Atomic uint64_t *empty = NULL;

	if (buckets == 0) {
		return NULL;
	}
	bucket = bucket_of(cache, buckets, hash);
	for (unsigned way = 0; way < CACHE_NAME_WAYS; way++) {
		uint64_t word = fast_shared_load(&bucket[way]);

		if (word == 0) {
			empty = &bucket[way];
		} else if (hash_of(word) == hash) {
			return &bucket[way];
		}
	}
	return empty;
}

bool fast_cache_find_name(struct fast_cache *cache, const char *casefold,
			  size_t len, uint32_t *id)
{
	const _Atomic uint64_t *way = NULL;
	uint64_t word = 0;
	uint32_t hash = 0;

	*id = 0;
	if (cache == NULL) {
		return false;
	}
	hash = hash_of(fast_hash(casefold, len, 0));
	way = find_way(cache, buckets_in_use(cache), hash);
	word = way == NULL ? 0 : fast_shared_load(way);
	if (hash_of(word) == hash) {
		*id = (uint32_t)word;
	}
	return *id != 0;
}

void fast_cache_put_name(struct fast_cache *cache, const char *casefold,
			 size_t len, uint32_t id)
{
	_Atomic uint64_t *way = NULL;
	size_t buckets = 0;
	uint32_t hash = 0;

	if (cache == NULL || id == 0) {
		return;
	}
	hash = hash_of(fast_hash(casefold, len, 0));
	buckets = buckets_in_use(cache);
	way = find_way(cache, buckets, hash);
	if (way == NULL && grow(cache, buckets)) {
		buckets = buckets_in_use(cache);
		way = find_way(cache, buckets, hash);
	}
	if (way == NULL && buckets > 0) {
		way = bucket_of(cache, buckets, hash) + id % CACHE_NAME_WAYS;
	}
	if (way != NULL) {
		fast_shared_store(way, (uint64_t)hash << 32 | id);
	}
}
