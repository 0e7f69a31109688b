/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Each part is an ordinary record, so cache.c's argument holds for it, and it
 * is warmed and evicted on its own. Its key has the owner's version. Its epoch
 * is the owner's, XORed with the owner's id, the string's number and the
 * part's, so no two parts of one store have the same.
 *
 * Its id only chooses a slot: one of a few, by a hash of that epoch. A new
 * version's parts therefore take the slots, the heat and the room of the old.
 */
#include "ldb-fast/cache/parts.h"

#include "ldb-fast/cache/layout.h"

#define PART_BYTES ((size_t)FAST_CACHE_MAX_RECORD)
#define PARTS_MAX ((size_t)1 << 16)
#define CACHE_SHARE 4
#define WAYS 4U

/* The id whose slot has a version of the part, or else is empty or coldest. */
static uint32_t choose_id(const struct fast_cache *cache, uint64_t epoch)
{
	const uint32_t hash = (uint32_t)fast_hash(&epoch, sizeof(epoch), 0);
	const uint32_t first = CACHE_PART_ID | (hash & ~(WAYS - 1));
	unsigned least = HEAT_LEVELS + 1;
	uint32_t chosen = first;

	for (uint32_t way = 0; way < WAYS; way++) {
		const _Atomic uint64_t *slot = cache_slot(cache, first + way);
		const uint64_t value =
			slot == NULL ? 0 : fast_shared_load(slot);
		const struct cache_record *record = slot_record(cache, value);
		const unsigned worth =
			record == NULL ? 0 : slot_heat(value) + 1;

		if (record != NULL &&
		    fast_shared_load(&record->epoch) == epoch) {
			return first + way;
		}
		if (worth < least) {
			least = worth;
			chosen = first + way;
		}
	}
	return chosen;
}

static struct fast_cache_key key_of(const struct fast_parts *parts,
				    size_t offset)
{
	const uint64_t epoch =
		parts->key.epoch ^
		((uint64_t)parts->key.id << 32 | parts->number * PARTS_MAX |
		 offset / PART_BYTES);

	return (struct fast_cache_key){
		.epoch = epoch,
		.version = parts->key.version,
		.id = choose_id(parts->cache, epoch),
	};
}

size_t fast_parts_limit(const struct fast_cache *cache)
{
	return cache == NULL ? 0
			     : FAST_MIN(cache->record_bytes / CACHE_SHARE,
					PARTS_MAX * PART_BYTES);
}

size_t fast_parts_room(const struct fast_parts *parts)
{
	struct fast_cache_stats stats = {0};

	if (parts->scan) {
		fast_cache_stats(parts->cache, &stats);
	}
	return stats.used > stats.size / CACHE_SHARE
		       ? 0
		       : fast_parts_limit(parts->cache);
}

/* From the end, so that a reader finds no start of one that did not fit. */
bool fast_parts_put(const struct fast_parts *parts, const void *data,
		    size_t len)
{
	if (parts->key.id == 0 || len > fast_parts_limit(parts->cache)) {
		return false;
	}
	while (len > 0) {
		const size_t start = (len - 1) / PART_BYTES * PART_BYTES;
		const struct fast_cache_key key = key_of(parts, start);

		if (!fast_cache_put(parts->cache, &key, parts->scan,
				    (const uint8_t *)data + start,
				    len - start)) {
			return false;
		}
		len = start;
	}
	return true;
}

static bool load(struct fast_parts_reader *reader, size_t offset)
{
	const struct fast_parts *parts = reader->parts;
	const size_t start = offset / PART_BYTES * PART_BYTES;

	if (offset >= fast_parts_limit(parts->cache)) {
		return false;
	}
	if (reader->length == 0 || reader->start != start) {
		const struct fast_cache_key key = key_of(parts, start);

		reader->start = start;
		reader->length = fast_cache_get(parts->cache, &key, parts->scan,
						reader->buffer);
	}
	return offset - start < reader->length;
}

bool fast_parts_read(struct fast_parts_reader *reader, size_t offset,
		     size_t len, void *out)
{
	uint8_t *at = out;

	while (len > 0 && load(reader, offset)) {
		const size_t skipped = offset - reader->start;
		const size_t taken = FAST_MIN(len, reader->length - skipped);

		at = fast_put(at, reader->buffer + skipped, taken);
		offset += taken;
		len -= taken;
	}
	return len == 0;
}
