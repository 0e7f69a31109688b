/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The format of the cache's segment. Private to this folder.
 *
 *   header   struct cache_header
 *   shards   a struct cache_shard for each shard
 *   slots    one word for each id, modulo a power of two: where its record is
 *   names    buckets of CACHE_NAME_WAYS words, each a name's hash and an id
 *   records  an equal area for each shard, filled from its start
 *
 * Where each part lies follows from the segment's size alone, and is kept in
 * the process's own struct fast_cache. Zeroes are an empty cache. Any value
 * read from the segment may be wrong, and is bounded before it is used as an
 * offset.
 *
 * Touching a hole in the file takes memory, or faults if there is none. So the
 * last three parts each have a mark of how much is reserved, and nothing beyond
 * it is touched.
 */
#ifndef LDB_FAST_CACHE_LAYOUT_H
#define LDB_FAST_CACHE_LAYOUT_H

#include "ldb-fast/cache/types.h"
#include "ldb-fast/shm/segment.h"
#include "ldb-fast/shm/shared.h"
#include "ldb-fast/util/bytes.h"

#define CACHE_PAGE ((size_t)4096)
#define CACHE_NAME_WAYS 8
#define CACHE_STRIPES 32

#define CACHE_LINE 64

/* CPUs fetch cache lines in pairs. */
#define CACHE_APART 128

/* Each CPU counts in its own stripe, so that hits share no written line. */
struct cache_counters {
	_Alignas(CACHE_APART) _Atomic uint64_t counts[FAST_CACHE_COUNTS];
};

struct cache_header {
	_Atomic uint64_t slots_ready;	/* how many are reserved */
	_Atomic uint64_t buckets_ready; /* likewise; 0 or a power of two */
	struct cache_counters stripes[CACHE_STRIPES];
};

/* Sizes are in bytes. Only the lease's holder writes top and ready. */
struct cache_shard {
	_Alignas(CACHE_APART) _Atomic uint64_t lease;
	_Atomic uint64_t top;	/* where the next record goes */
	_Atomic uint64_t ready; /* how much of the area is reserved */
	_Atomic uint64_t dead;	/* roughly, how much no slot points to */
};

/* Followed by the bytes, and padded to CACHE_RECORD_ALIGN. */
struct cache_record {
	_Atomic uint64_t checksum; /* of the key and the bytes */
	_Atomic uint64_t epoch;
	_Atomic uint64_t version;
	_Atomic uint64_t id_length; /* id << 32 | length of the bytes */
};

#define CACHE_RECORD_ALIGN ((size_t)16)

/*
 * A slot is 0, or, from the lowest bit: the record's heat, its length, and its
 * offset among the records in units of CACHE_RECORD_ALIGN.
 */
#define SLOT_HEAT_BITS 2
#define SLOT_LENGTH_BITS 15

/* The coldest records are evicted first. */
enum cache_heat {
	HEAT_SCANNED, /* put by a scan */
	HEAT_NEW,     /* put by any other search */
	HEAT_WARM,    /* found again */
	HEAT_HOT,     /* found again while warm */
	HEAT_LEVELS,
};

struct fast_cache {
	struct fast_segment *segment;
	struct cache_header *header;
	struct cache_shard *shards;
	_Atomic uint64_t *slots;
	_Atomic uint64_t *names;
	uint8_t *records;
	size_t shard_count;
	size_t shard_bytes;
	size_t record_bytes; /* of all the shards */
	size_t slot_count;   /* a power of two */
	size_t bucket_count; /* a power of two */

	/* How many more reservations to refuse since one failed. */
	_Atomic uint64_t backoff;
};

/*
 * Points the cache at the parts of a segment of at least FAST_CACHE_MIN_SIZE,
 * and reserves the first two. False if there is no room for those.
 */
bool fast_cache_place(struct fast_cache *cache, struct fast_segment *segment);

/* Reserves part of the segment. False if there is, or lately was, no room. */
bool fast_cache_reserve(struct fast_cache *cache, const void *start,
			size_t length);

/* Counts in the calling CPU's stripe. */
void fast_cache_add(struct fast_cache *cache, enum fast_cache_count count,
		    uint64_t amount);

/* A mark or position from the segment, no greater than it may be. */
static inline size_t cache_bounded(const _Atomic uint64_t *word, size_t bound)
{
	uint64_t value = fast_shared_load(word);

	return value < bound ? (size_t)value : bound;
}

static inline size_t cache_round_up(size_t size, size_t unit)
{
	return (size + unit - 1) & ~(unit - 1);
}

static inline size_t record_size(size_t length)
{
	return sizeof(struct cache_record) +
	       cache_round_up(length, CACHE_RECORD_ALIGN);
}

static inline uint64_t slot_make(size_t offset, size_t length, unsigned heat)
{
	uint64_t place = offset / CACHE_RECORD_ALIGN;

	return (place << SLOT_LENGTH_BITS | length) << SLOT_HEAT_BITS | heat;
}

static inline unsigned slot_heat(uint64_t slot)
{
	return slot & ((1U << SLOT_HEAT_BITS) - 1);
}

static inline size_t slot_length(uint64_t slot)
{
	return (slot >> SLOT_HEAT_BITS) & ((1U << SLOT_LENGTH_BITS) - 1);
}

static inline uint64_t slot_offset(uint64_t slot)
{
	return (slot >> (SLOT_HEAT_BITS + SLOT_LENGTH_BITS)) *
	       CACHE_RECORD_ALIGN;
}

/* Makes a range's cache misses overlap. It never faults, wherever it points. */
static inline void cache_prefetch(const void *start, size_t size)
{
	for (size_t at = 0; at < size; at += CACHE_LINE) {
		__builtin_prefetch((const char *)start + at);
	}
}

/* This id's slot, or NULL if it is not reserved yet. */
static inline _Atomic uint64_t *cache_slot(const struct fast_cache *cache,
					   uint32_t id)
{
	size_t index = id & (cache->slot_count - 1);

	if (index >= fast_shared_load(&cache->header->slots_ready)) {
		return NULL;
	}
	return &cache->slots[index];
}

/* What a slot points to. NULL if it is empty or points out of bounds. */
static inline struct cache_record *slot_record(const struct fast_cache *cache,
					       uint64_t slot)
{
	size_t length = slot_length(slot);

	if (length == 0 || length > FAST_CACHE_MAX_RECORD ||
	    slot_offset(slot) + record_size(length) > cache->record_bytes) {
		return NULL;
	}
	return (struct cache_record *)(cache->records + slot_offset(slot));
}

#endif
