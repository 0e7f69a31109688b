/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Why the cache is correct
 *
 * A key names one record for ever: the epoch is random for each build of the
 * store, and the version is random for each commit that changes the entry. So
 * the cache can't be stale, even if the store is put back to an earlier state.
 * It can only be wrong by returning bytes that were not put under the key.
 *
 * A writer computes a checksum from the key and its own, private bytes. A
 * reader copies the bytes to its own buffer, computes the checksum from that
 * copy and the key that it was given, and calls it a hit only if the two agree.
 * Whatever happened to the segment in between (a writer killed half-way, a
 * record moved or overwritten during the copy, a flipped bit, lost pages) the
 * result is a miss, but for a chance of 2^-64. The checksum is no defence
 * against one who can write the segment; its owner and mode are, and they are
 * the database's.
 *
 * Nothing else is needed for right answers, and so:
 *
 *   - Readers take no lock. A hit writes only its CPU's counter and, for the
 *     first two hits, the heat in the record's slot.
 *   - Lookup by id (slots) and by name (names.c) are separate tables of single
 *     words, each changed atomically.
 *   - The lease on a shard (shard.c) only keeps writers from spoiling each
 *     other's records. It may be taken from a holder that seems dead, and
 *     nobody holds two, so no wait is endless. A holder that was merely
 *     slow can cause misses, until the next sweep drops what it left.
 *
 * Every offset is checked against sizes that this process computed (layout.h),
 * and every loop is bounded by them, so damage can't lead out of the segment.
 */
#include "ldb-fast/cache/cache.h"

#include <errno.h>
#include <stdlib.h>

#include "ldb-fast/cache/layout.h"
#include "ldb-fast/cache/shard.h"
#include "ldb-fast/inject/inject.h"

/* A reader that loses a race with a sweep finds the record at its new place. */
#define READ_ATTEMPTS 2

int fast_cache_open(const char *path, size_t size,
		    const struct fast_owner *owner, struct fast_cache **out)
{
	struct fast_segment *segment = NULL;
	struct fast_cache *cache = NULL;
	int ret = 0;

	*out = NULL;
	if (size < FAST_CACHE_MIN_SIZE) {
		return 0;
	}
	ret = fast_segment_open(path, size, owner, false, &segment);
	if (ret != 0) {
		return ret;
	}
	cache = calloc(1, sizeof(*cache));
	if (cache == NULL || !fast_cache_place(cache, segment)) {
		ret = cache == NULL ? ENOMEM : ENOSPC;
		fast_segment_close(segment);
		free(cache);
		return ret;
	}
	*out = cache;
	return 0;
}

void fast_cache_close(struct fast_cache *cache)
{
	if (cache != NULL) {
		fast_segment_close(cache->segment);
		free(cache);
	}
}

static uint64_t id_length_of(uint32_t id, size_t length)
{
	return (uint64_t)id << 32 | length;
}

/* The bytes are hashed apart from the key, as a seed slows long inputs down. */
static uint64_t checksum_of(const struct fast_cache_key *key, const void *data,
			    size_t length)
{
	const uint64_t words[] = {
		fast_hash(data, length, 0),
		key->epoch,
		key->version,
		id_length_of(key->id, length),
	};

	return fast_hash(words, sizeof(words), 0);
}

static bool read_record(const struct fast_cache *cache, uint64_t slot,
			const struct fast_cache_key *key, void *buf)
{
	const struct cache_record *record = slot_record(cache, slot);
	size_t length = slot_length(slot);
	uint64_t checksum = 0;

	if (record == NULL) {
		return false;
	}
	cache_prefetch(record, record_size(length));
	/* These tests only save the copy: the checksum decides. */
	if (fast_shared_load(&record->id_length) !=
		    id_length_of(key->id, length) ||
	    fast_shared_load(&record->version) != key->version ||
	    fast_shared_load(&record->epoch) != key->epoch) {
		return false;
	}
	checksum = fast_shared_load(&record->checksum);
	fast_shared_copy(buf, record + 1, length);
	return checksum == checksum_of(key, buf, length);
}

static void warm(_Atomic uint64_t *slot, uint64_t value)
{
	unsigned heat = slot_heat(value);

	if (heat != HEAT_HOT) {
		unsigned raised = heat == HEAT_WARM ? HEAT_HOT : HEAT_WARM;

		fast_shared_swap(slot, value, value - heat + raised);
	}
}

size_t fast_cache_get(struct fast_cache *cache,
		      const struct fast_cache_key *key, bool scan, void *buf)
{
	_Atomic uint64_t *slot = NULL;
	uint64_t tried = 0;

	if (cache == NULL) {
		return 0;
	}
	slot = cache_slot(cache, key->id);
	for (unsigned i = 0; slot != NULL && i < READ_ATTEMPTS; i++) {
		uint64_t value =
			atomic_load_explicit(slot, memory_order_acquire);

		if (value == tried) {
			break;
		}
		if (read_record(cache, value, key, buf)) {
			if (!scan) {
				warm(slot, value);
			}
			fast_cache_add(cache, FAST_CACHE_HITS, 1);
			return slot_length(value);
		}
		tried = value;
	}
	fast_cache_add(cache, FAST_CACHE_MISSES, 1);
	return 0;
}

void fast_cache_prefetch(const struct fast_cache *cache, uint32_t id)
{
	const _Atomic uint64_t *slot =
		cache == NULL ? NULL : cache_slot(cache, id);
	const uint64_t value = slot == NULL ? 0 : fast_shared_load(slot);
	const struct cache_record *record =
		value == 0 ? NULL : slot_record(cache, value);

	if (record != NULL) {
		cache_prefetch(record, FAST_MIN(record_size(slot_length(value)),
						CACHE_PAGE));
	}
}

/* Ids are dense, so slots are reserved from the start of the table. */
static _Atomic uint64_t *reserve_slot(struct fast_cache *cache, uint32_t id)
{
	const size_t step = CACHE_PAGE / sizeof(uint64_t);
	size_t index = id & (cache->slot_count - 1);
	uint64_t ready = fast_shared_load(&cache->header->slots_ready);

	if (index >= ready) {
		size_t wanted = FAST_MIN(cache_round_up(index + 1, step),
					 cache->slot_count);

		if (!fast_cache_reserve(cache, cache->slots + ready,
					(wanted - ready) * sizeof(uint64_t))) {
			return NULL;
		}
		/* A race may lower the mark: the next put there raises it. */
		fast_shared_store(&cache->header->slots_ready, wanted);
	}
	return &cache->slots[index];
}

/* Whose record a slot holds, or 0. Ids that differ in high bits share one. */
static uint32_t holder_of(const struct fast_cache *cache,
			  const _Atomic uint64_t *slot, uint64_t value)
{
	const struct cache_record *record = slot_record(cache, value);
	uint64_t id_length = 0;
	uint32_t id = 0;

	if (record == NULL) {
		return 0;
	}
	id_length = fast_shared_load(&record->id_length);
	id = (uint32_t)(id_length >> 32);
	if (id_length != id_length_of(id, slot_length(value)) ||
	    cache_slot(cache, id) != slot) {
		return 0;
	}
	return id;
}

static void set_slot(struct fast_cache *cache, _Atomic uint64_t *slot,
		     uint64_t value)
{
	fast_shard_note_dead(cache, atomic_exchange(slot, value));
}

static void write_record(struct cache_record *record,
			 const struct fast_cache_key *key, const void *data,
			 size_t length)
{
	/* First, so that a sweep can step over whatever a kill leaves. */
	fast_shared_store(&record->id_length, id_length_of(key->id, length));
	fast_shared_store(&record->epoch, key->epoch);
	fast_shared_store(&record->version, key->version);
	fast_shared_store(&record->checksum, checksum_of(key, data, length));
	fast_inject(FAST_INJECT_KILL);
	fast_shared_copy(record + 1, data, length);
}

bool fast_cache_put(struct fast_cache *cache, const struct fast_cache_key *key,
		    bool scan, const void *data, size_t len)
{
	unsigned heat = scan ? HEAT_SCANNED : HEAT_NEW;
	struct cache_room room = {0};
	_Atomic uint64_t *slot = NULL;
	uint32_t holder = 0;
	uint64_t old = 0;

	if (cache == NULL || key->id == 0 || len == 0 ||
	    len > FAST_CACHE_MAX_RECORD) {
		return false;
	}
	slot = reserve_slot(cache, key->id);
	if (slot == NULL) {
		return false;
	}
	old = fast_shared_load(slot);
	holder = holder_of(cache, slot, old);
	if (holder == key->id) {
		/* The new version inherits the old one's heat, and its room. */
		heat = FAST_MAX(heat, slot_heat(old));
		set_slot(cache, slot, 0);
	} else if (holder != 0 && scan) {
		return false;
	}
	if (!fast_shard_enter(cache, key->id, record_size(len), scan, &room)) {
		return false;
	}
	write_record((struct cache_record *)(cache->records + room.offset), key,
		     data, len);
	if (holder != 0 && fast_shared_load(slot) != 0) {
		fast_cache_add(cache, FAST_CACHE_EVICTIONS, 1);
	}
	set_slot(cache, slot, slot_make(room.offset, len, heat));
	fast_shard_leave(&room);
	return true;
}

void fast_cache_forget(struct fast_cache *cache, uint32_t id)
{
	_Atomic uint64_t *slot = cache == NULL ? NULL : cache_slot(cache, id);

	if (slot != NULL && fast_shared_load(slot) != 0) {
		set_slot(cache, slot, 0);
	}
}

void fast_cache_clear(struct fast_cache *cache)
{
	size_t buckets = 0;

	if (cache == NULL) {
		return;
	}
	for (size_t id = 0; id < cache->slot_count; id++) {
		fast_cache_forget(cache, (uint32_t)id);
	}
	buckets = cache_bounded(&cache->header->buckets_ready,
				cache->bucket_count);
	fast_shared_zero(cache->names,
			 buckets * CACHE_NAME_WAYS * sizeof(uint64_t));
}

/* The marks go first, so that only a call already under way touches a hole. */
void fast_cache_release(struct fast_cache *cache)
{
	size_t kept = 0;

	if (cache == NULL) {
		return;
	}
	kept = (uintptr_t)cache->slots - (uintptr_t)cache->header;
	fast_shared_zero(cache->header, kept);
	fast_segment_release(cache->segment, cache_round_up(kept, CACHE_PAGE));
}

void fast_cache_check(struct fast_cache *cache)
{
	if (cache != NULL) {
		fast_segment_check(cache->segment);
	}
}

bool fast_cache_broken(const struct fast_cache *cache)
{
	return cache != NULL && fast_segment_broken(cache->segment);
}

size_t fast_cache_limit(const struct fast_cache *cache)
{
	return cache == NULL ? 0 : cache->segment->size;
}

size_t fast_cache_used(const struct fast_cache *cache)
{
	size_t used = 0;

	for (size_t i = 0; cache != NULL && i < cache->shard_count; i++) {
		const struct cache_shard *shard = &cache->shards[i];
		const size_t top =
			cache_bounded(&shard->top, cache->shard_bytes);

		used += top - cache_bounded(&shard->dead, top);
	}
	return used;
}

void fast_cache_move_counts(struct fast_cache *cache,
			    _Atomic uint64_t totals[FAST_CACHE_COUNTS])
{
	for (size_t cpu = 0; cache != NULL && cpu < CACHE_STRIPES; cpu++) {
		for (size_t i = 0; i < FAST_CACHE_COUNTS; i++) {
			totals[i] += atomic_exchange(
				&cache->header->stripes[cpu].counts[i], 0);
		}
	}
}
