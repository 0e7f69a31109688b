/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A shard's records lie end to end, oldest first, and a new one is appended.
 * When the reserved room is used up, one of three things happens:
 *
 *   - if an eighth of it is dead, a sweep slides the live records down. So
 *     rewriting the same entries forever does not make the cache grow;
 *   - otherwise more is reserved, up to the shard's share of the segment;
 *   - failing that, a sweep also evicts, until an eighth is free. The coldest
 *     go first, and among those the oldest. A scan gives up instead.
 *
 * When records that were found again fill over half of a shard, that sweep
 * cools each by a step, so that a hot set which is no longer used makes way.
 * Entries that are read once can't bring that about, and displace only each
 * other.
 *
 * A shard's lease is a lock that can't get stuck. The word is 0, or the time at
 * which it was taken. It runs out, and then anyone may take it, even if its
 * holder is alive. A robust pthread mutex would not do: it keeps pointers in
 * the shared memory, where damage would send a write astray, and a stopped
 * holder blocks forever.
 */
#include "ldb-fast/cache/shard.h"

#include <sched.h>

#include "ldb-fast/inject/inject.h"

#define SPARE_SHARE 8
#define WALK_AHEAD CACHE_PAGE
#define GROWTH_MIN (4 * CACHE_PAGE)

/* Runs of this many ids share a shard, so that a scan reads memory in order. */
#define ID_RUN 32

/* How many busy shards a writer passes over before it waits. */
#define SHARDS_TRIED 8

#define LEASE_NS 40000000U
#define LONG_WAIT_NS 20000000U

/* A running holder is done within the spin; a preempted one needs our CPU. */
#define SPIN_NS 2000
#define YIELD_NS 200000
#define NAP_NS 100000

/* A private, bounded copy of a shard's state. */
struct area {
	struct cache_shard *shard;
	size_t start; /* among the records */
	size_t ready;
	size_t top;
	size_t dead;
};

/* A record met on a walk through an area. */
struct visit {
	size_t at; /* in the area */
	size_t size;
	_Atomic uint64_t *slot; /* NULL if the record is dead */
	uint64_t value;		/* of the slot */
};

/* What a sweep does besides dropping the dead. */
struct sweep_plan {
	size_t evict[HEAT_LEVELS]; /* bytes */
	bool cool;
};

static struct area read_area(const struct fast_cache *cache, size_t index)
{
	struct area area = {
		.shard = &cache->shards[index],
		.start = index * cache->shard_bytes,
	};

	area.ready = cache_bounded(&area.shard->ready, cache->shard_bytes);
	area.top = cache_bounded(&area.shard->top, area.ready) &
		   ~(CACHE_RECORD_ALIGN - 1);
	area.dead = cache_bounded(&area.shard->dead, area.top);
	return area;
}

static bool fits(const struct area *area, size_t size)
{
	return size <= area->ready - area->top;
}

static bool worth_compacting(const struct area *area, size_t size)
{
	return area->dead >= FAST_MAX(size, area->ready / SPARE_SHARE);
}

/*
 * Steps from a zeroed visit to each record in turn. It stops early at one that
 * makes no sense, which is what a writer that was killed can leave.
 */
static bool next_record(const struct fast_cache *cache, const struct area *area,
			struct visit *visit)
{
	const struct cache_record *record = NULL;
	uint64_t id_length = 0;
	size_t offset = 0;
	size_t length = 0;

	visit->at += visit->size;
	if (area->top - visit->at < record_size(1)) {
		return false;
	}
	offset = area->start + visit->at;
	record = (const struct cache_record *)(cache->records + offset);
	id_length = fast_shared_load(&record->id_length);
	length = (uint32_t)id_length;
	if (length == 0 || length > FAST_CACHE_MAX_RECORD ||
	    record_size(length) > area->top - visit->at) {
		return false;
	}
	visit->size = record_size(length);
	/* Each header says where the next is, so the CPU can't run ahead. */
	cache_prefetch((const char *)record + WALK_AHEAD, visit->size);
	visit->slot = cache_slot(cache, (uint32_t)(id_length >> 32));
	visit->value = visit->slot == NULL ? 0 : fast_shared_load(visit->slot);
	if (visit->value !=
	    slot_make(offset, length, slot_heat(visit->value))) {
		visit->slot = NULL;
	}
	return true;
}

/* Repoints a live record's slot. False if a writer has taken the slot since. */
static bool repoint(const struct visit *visit, uint64_t desired)
{
	uint64_t seen = visit->value;

	/* Readers may raise the heat under us, but only so many times. */
	for (unsigned i = 0; i < HEAT_LEVELS; i++) {
		if (atomic_compare_exchange_strong(visit->slot, &seen,
						   desired)) {
			return true;
		}
		if (seen >> SLOT_HEAT_BITS != visit->value >> SLOT_HEAT_BITS) {
			break;
		}
	}
	return false;
}

static struct sweep_plan plan_eviction(const struct fast_cache *cache,
				       const struct area *area, size_t size)
{
	size_t keep = area->ready - FAST_MAX(size, area->ready / SPARE_SHARE);
	size_t live[HEAT_LEVELS] = {0};
	struct sweep_plan plan = {0};
	struct visit visit = {0};

	while (next_record(cache, area, &visit)) {
		if (visit.slot != NULL) {
			live[slot_heat(visit.value)] += visit.size;
		}
	}
	for (unsigned heat = HEAT_LEVELS; heat-- > 0;) {
		size_t kept = FAST_MIN(live[heat], keep);

		plan.evict[heat] = live[heat] - kept;
		keep -= kept;
	}
	plan.cool = live[HEAT_WARM] + live[HEAT_HOT] > area->ready / 2;
	return plan;
}

/* Moves a live record down to offset. False if it died on the way. */
static bool slide(struct fast_cache *cache, const struct visit *visit,
		  size_t offset, bool cool)
{
	size_t from = (size_t)slot_offset(visit->value);
	unsigned heat = slot_heat(visit->value);
	uint64_t moved = 0;

	if (cool && heat >= HEAT_WARM) {
		heat--;
	}
	moved = slot_make(offset, slot_length(visit->value), heat);
	if (offset != from) {
		fast_shared_copy(cache->records + offset, cache->records + from,
				 visit->size);
		fast_inject(FAST_INJECT_KILL);
	}
	return moved == visit->value || repoint(visit, moved);
}

static void sweep(struct fast_cache *cache, struct area *area,
		  struct sweep_plan plan)
{
	struct visit visit = {0};
	uint64_t evictions = 0;
	size_t top = 0;

	fast_shared_store(&area->shard->dead, 0);
	while (next_record(cache, area, &visit)) {
		size_t *quota = &plan.evict[slot_heat(visit.value)];

		if (visit.slot == NULL) {
			continue;
		}
		if (*quota > 0) {
			*quota -= FAST_MIN(*quota, visit.size);
			evictions += repoint(&visit, 0);
		} else if (slide(cache, &visit, area->start + top, plan.cool)) {
			top += visit.size;
		}
	}
	area->top = top;
	area->dead = 0;
	fast_shared_store(&area->shard->top, top);
	fast_cache_add(cache, FAST_CACHE_EVICTIONS, evictions);
}

static void grow(struct fast_cache *cache, struct area *area, size_t size)
{
	size_t step = FAST_MAX(area->ready / SPARE_SHARE, GROWTH_MIN);
	size_t ready =
		cache_round_up(area->ready + FAST_MAX(step, size), CACHE_PAGE);

	ready = FAST_MIN(ready, cache->shard_bytes);
	if (ready > area->ready &&
	    fast_cache_reserve(cache,
			       cache->records + area->start + area->ready,
			       ready - area->ready)) {
		area->ready = ready;
		fast_shared_store(&area->shard->ready, ready);
	}
}

/* The shard's lease is held. */
static bool make_room(struct fast_cache *cache, struct area *area, size_t size,
		      bool scan)
{
	if (!fits(area, size) && worth_compacting(area, size)) {
		sweep(cache, area, (struct sweep_plan){0});
	}
	if (!fits(area, size)) {
		grow(cache, area, size);
	}
	if (!fits(area, size) && !scan && size <= area->ready) {
		sweep(cache, area, plan_eviction(cache, area, size));
	}
	return fits(area, size);
}

/* Needs no lease: a wrong answer costs one record or one attempt. */
static bool is_full(const struct fast_cache *cache, size_t index, size_t size)
{
	struct area area = read_area(cache, index);

	return size > cache->shard_bytes - area.top &&
	       !worth_compacting(&area, size);
}

/* A token to give the lease back with, or 0 if it is under this old. */
static uint64_t take_lease(struct cache_shard *shard, uint64_t lasts_ns)
{
	/* In this order, so that a sound lease is never newer than now. */
	const uint64_t held = shard->lease;
	const uint64_t now = fast_clock(CLOCK_MONOTONIC_COARSE) | 1;

	/* A time in the future wraps round, and so has run out too. */
	if (held != 0 && now - held < lasts_ns) {
		return 0;
	}
	return fast_shared_swap(&shard->lease, held, now) ? now : 0;
}

/* After as long as a lease lasts, it is taken from whoever has it by then. */
static uint64_t wait_for(struct fast_cache *cache, struct cache_shard *shard)
{
	const struct timespec nap = {.tv_nsec = NAP_NS};
	const uint64_t start = fast_clock(CLOCK_MONOTONIC);
	uint64_t waited_ns = 0;
	uint64_t token = 0;

	while (token == 0) {
		if (waited_ns >= YIELD_NS) {
			nanosleep(&nap, NULL);
		} else if (waited_ns >= SPIN_NS) {
			sched_yield();
		}
		waited_ns = fast_clock(CLOCK_MONOTONIC) - start;
		token = take_lease(shard, waited_ns < LEASE_NS ? LEASE_NS : 0);
	}
	fast_cache_add(cache, FAST_CACHE_LOCK_WAITS, 1);
	fast_cache_add(cache, FAST_CACHE_LONG_LOCK_WAITS,
		       waited_ns > LONG_WAIT_NS);
	fast_cache_add(cache, FAST_CACHE_LOCK_WAIT_NS, waited_ns);
	return token;
}

/* Any shard can hold any record, so a busy one is passed over. */
static uint64_t lease_shard(struct fast_cache *cache, size_t *index, bool wait)
{
	size_t tries = FAST_MIN(cache->shard_count, SHARDS_TRIED);

	for (size_t i = 0; i < tries; i++) {
		uint64_t token = take_lease(&cache->shards[*index], LEASE_NS);

		if (token != 0) {
			return token;
		}
		*index = (*index + 1) % cache->shard_count;
	}
	return wait ? wait_for(cache, &cache->shards[*index]) : 0;
}

bool fast_shard_enter(struct fast_cache *cache, uint32_t id, size_t size,
		      bool scan, struct cache_room *room)
{
	size_t index = id / ID_RUN % cache->shard_count;
	struct area area;

	if (scan && is_full(cache, index, size)) {
		return false;
	}
	room->token = lease_shard(cache, &index, !scan);
	if (room->token == 0) {
		return false;
	}
	area = read_area(cache, index);
	room->shard = area.shard;
	if (!make_room(cache, &area, size, scan)) {
		fast_shard_leave(room);
		return false;
	}
	room->offset = area.start + area.top;
	fast_shared_store(&area.shard->top, area.top + size);
	return true;
}

void fast_shard_leave(const struct cache_room *room)
{
	/* Another may have taken it over. */
	fast_shared_swap(&room->shard->lease, room->token, 0);
}

void fast_shard_note_dead(struct fast_cache *cache, uint64_t slot)
{
	if (slot_record(cache, slot) != NULL) {
		size_t index = (size_t)slot_offset(slot) / cache->shard_bytes;

		fast_shared_add(&cache->shards[index].dead,
				record_size(slot_length(slot)));
	}
}
