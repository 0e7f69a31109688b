/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The entry cache over 40,000 entries, as it is and behind one mutex.
 *
 * A fetch looks up a random DN, and reads the record. On a miss it puts both,
 * and one fetch in 50 rewrites its record, as after a modification. Waiting is
 * the share of the workers' time spent blocked on a lock.
 */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "bench/harness.h"
#include "ldb-fast/cache/cache.h"
#include "ldb-fast/shm/shared.h"
#include "ldb-fast/util/bytes.h"

#define ENTRIES 40000
#define SHORTEST 700
#define LONGEST 1000
#define REWRITE_EVERY 50
#define BATCH 200
#define MIB ((size_t)1024 * 1024)

static const unsigned worker_counts[] = {1, 2, 16};
#define COUNTS FAST_ARRAY_SIZE(worker_counts)

struct big_lock {
	pthread_mutex_t mutex;
	_Atomic uint64_t wait_ns;
};

struct subject {
	struct fast_cache *cache;
	struct big_lock *lock; /* NULL for the cache as it is */
	uint32_t entries;
	bool in_order;
};

struct result {
	struct samples rate; /* millions of fetches a second */
	struct samples waiting;
};

static struct fast_cache_key key_of(uint32_t id)
{
	return (struct fast_cache_key){.epoch = 1, .version = 1, .id = id};
}

static size_t length_of(uint32_t id)
{
	return SHORTEST + id * 7919 % (LONGEST - SHORTEST + 1);
}

static void fetch(struct fast_cache *cache, uint32_t id, bool rewrite)
{
	char name[] = "CN=USER....,OU=PEOPLE,DC=EXAMPLE,DC=TEST";
	struct fast_cache_key key = key_of(id);
	uint8_t record[FAST_CACHE_MAX_RECORD];
	uint32_t hint = 0;

	memcpy(strchr(name, '.'), &id, sizeof(id));
	if (!fast_cache_find_name(cache, name, sizeof(name), &hint) ||
	    hint != id) {
		fast_cache_put_name(cache, name, sizeof(name), id);
	} else {
		key.id = hint;
	}
	if (rewrite || fast_cache_get(cache, &key, false, record) == 0) {
		memset(record, (uint8_t)id, length_of(id));
		fast_cache_put(cache, &key, false, record, length_of(id));
	}
	bench_check(record[SHORTEST - 1] == (uint8_t)id, "a wrong record");
}

static void take(struct big_lock *lock)
{
	if (pthread_mutex_trylock(&lock->mutex) != 0) {
		uint64_t start = fast_clock(CLOCK_MONOTONIC);

		pthread_mutex_lock(&lock->mutex);
		fast_shared_add(&lock->wait_ns,
				fast_clock(CLOCK_MONOTONIC) - start);
	}
}

static unsigned fetch_some(void *arg, uint64_t *seed)
{
	const struct subject *subject = arg;

	for (unsigned i = 0; i < BATCH; i++) {
		uint32_t id = 1 + bench_random(seed, ENTRIES);

		if (subject->lock != NULL) {
			take(subject->lock);
		}
		fetch(subject->cache, id, i % REWRITE_EVERY == 0);
		if (subject->lock != NULL) {
			pthread_mutex_unlock(&subject->lock->mutex);
		}
	}
	return BATCH;
}

/* A new process has yet to fault the segment in. A DC's workers live long. */
static void map_pages(void *arg)
{
	const struct subject *subject = arg;
	uint8_t record[FAST_CACHE_MAX_RECORD];

	for (uint32_t id = 1; id <= ENTRIES; id++) {
		struct fast_cache_key key = key_of(id);

		fast_cache_get(subject->cache, &key, true, record);
	}
}

static unsigned get_some(void *arg, uint64_t *seed)
{
	const struct subject *subject = arg;
	uint8_t record[FAST_CACHE_MAX_RECORD];

	for (unsigned i = 0; i < BATCH; i++) {
		uint32_t index =
			subject->in_order
				? (uint32_t)(*seed += 1) % subject->entries
				: bench_random(seed, subject->entries);
		struct fast_cache_key key = key_of(index + 1);

		bench_check(fast_cache_get(subject->cache, &key,
					   subject->in_order, record) != 0,
			    "a miss in a warm cache");
	}
	return BATCH;
}

static struct fast_cache *open_warm(size_t size)
{
	struct fast_owner owner;
	const char *path = bench_segment_path(&owner);
	struct fast_cache *cache = NULL;
	int ret = fast_cache_open(path, size, &owner, &cache);

	unlink(path);
	bench_check(ret == 0, "can't make a cache in /dev/shm");
	for (uint32_t id = 1; id <= ENTRIES; id++) {
		fetch(cache, id, false);
	}
	return cache;
}

static uint64_t waited_ns(const struct subject *subject)
{
	static _Atomic uint64_t totals[FAST_CACHE_COUNTS];

	if (subject->lock != NULL) {
		return fast_shared_load(&subject->lock->wait_ns);
	}
	fast_cache_move_counts(subject->cache, totals);
	return totals[FAST_CACHE_LOCK_WAIT_NS];
}

static void measure(struct subject subject, unsigned workers, bool processes,
		    struct result *result)
{
	const struct job job = {fetch_some, &subject, workers, processes,
				processes ? map_pages : NULL};
	uint64_t before = waited_ns(&subject);
	struct outcome outcome = bench_run(&job);
	double waited = (double)(waited_ns(&subject) - before) / 1e9;

	samples_add(&result->rate, outcome.operations / outcome.seconds / 1e6);
	samples_add(&result->waiting, 100 * waited / workers / outcome.seconds);
}

static void compare(struct fast_cache *cache, struct big_lock *lock,
		    bool processes, unsigned rounds)
{
	struct result results[2][COUNTS] = {0};

	for (unsigned round = 0; round < rounds; round++) {
		for (size_t i = 0; i < 2 * COUNTS; i++) {
			bool locked = i >= COUNTS;
			struct subject subject = {.cache = cache,
						  .lock = locked ? lock : NULL};

			measure(subject, worker_counts[i % COUNTS], processes,
				&results[locked][i % COUNTS]);
		}
	}
	for (size_t i = 0; i < 2 * COUNTS; i++) {
		const struct result *variant = results[i / COUNTS];
		const struct result *result = &variant[i % COUNTS];
		struct samples gain =
			samples_ratio(&result->rate, &variant[0].rate);

		printf("%-10s %2u %-10s", i < COUNTS ? "ldb-fast" : "one mutex",
		       worker_counts[i % COUNTS],
		       processes ? "processes" : "threads");
		samples_print(&result->rate);
		samples_print(&gain);
		samples_print(&result->waiting);
		putchar('\n');
	}
}

static void time_hits(struct subject subject, const char *label,
		      unsigned rounds)
{
	const struct job job = {get_some, &subject, 1, false, NULL};
	struct samples time = {0};

	for (unsigned round = 0; round < rounds; round++) {
		samples_add(&time, bench_nanoseconds(&job));
	}
	printf("%-41s", label);
	samples_print(&time);
	putchar('\n');
}

static void report_hits(unsigned rounds)
{
	struct fast_cache *cache = open_warm(256 * MIB);

	printf("\n%-41s%*s\n", "A hit by id", BENCH_COLUMN, "ns");
	time_hits((struct subject){.cache = cache, .entries = 200},
		  "200 entries, at random", rounds);
	time_hits((struct subject){cache, NULL, ENTRIES, true},
		  "all entries, in order", rounds);
	time_hits((struct subject){cache, NULL, ENTRIES, false},
		  "all entries, at random", rounds);
	fast_cache_close(cache);
}

static void report_fetches(size_t size, const char *label, unsigned rounds)
{
	struct big_lock *lock = bench_shared(sizeof(*lock));
	struct fast_cache *cache = open_warm(size);
	pthread_mutexattr_t shared;

	pthread_mutexattr_init(&shared);
	pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(&lock->mutex, &shared);

	printf("\n%-24s%*s%*s%*s\n", label, BENCH_COLUMN, "M fetches/s",
	       BENCH_COLUMN, "x one worker", BENCH_COLUMN, "% waiting");
	compare(cache, lock, false, rounds);
	compare(cache, lock, true, rounds);
	fast_cache_close(cache);
}

int main(int argc, char **argv)
{
	unsigned rounds = bench_begin(
		argc, argv, "Entry cache: 40,000 entries of 700-1,000 bytes");

	report_hits(rounds);
	report_fetches(256 * MIB, "256M: all fit", rounds);
	report_fetches(20 * MIB, "20M: half fit", rounds);
	return 0;
}
