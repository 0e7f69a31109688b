/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The cache under kills, damage and want of room. cache_has() checks the bytes
 * of every hit, so each of these also shows that no torn record is returned.
 */
#include "tests/lib/cache_support.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

#include "ldb-fast/cache/layout.h"
#include "ldb-fast/shm/room.h"

#define ONE_SHARD (64 * KIB)
#define IDS 200
#define NOT_PERMITTED 77

/* Whatever came before, new records must be kept and found. */
static void check_still_works(struct fast_cache *cache, uint64_t version)
{
	for (uint32_t id = 1; id <= IDS; id++) {
		cache_has(cache, id, 1, false);
		cache_has(cache, id, 2, false);
	}
	for (uint32_t id = 1; id <= IDS; id++) {
		require(cache_put(cache, id, version, false));
		require(cache_has(cache, id, version, false));
	}
}

static void use_truncated(void *arg)
{
	const struct scratch *scratch = arg;

	for (size_t length = 0; length < ONE_SHARD - 16 * KIB; length += 4000) {
		struct fast_cache *cache = cache_open(scratch, ONE_SHARD);

		cache_churn(cache, length, IDS, 500);
		require(truncate(scratch->path, (off_t)length) == 0);
		fast_cache_check(cache);
		cache_churn(cache, length, IDS, 500);
		require(fast_cache_broken(cache));
		require(cache_put_range(cache, 1, IDS, false) == 0);
		require(unlink(scratch->path) == 0);
		fast_cache_close(cache);
	}
}

static void test_truncation_breaks_only_the_cache(void **state)
{
	assert_int_equal(child_run(use_truncated, *state), 0);
}

static void use_full_mount(void *arg)
{
	struct scratch *scratch = arg;
	struct fast_cache *cache = NULL;
	uint64_t left = 0;

	if (unshare(CLONE_NEWNS) != 0 ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
	    mount("tmpfs", scratch->folder, "tmpfs", 0, "size=256k") != 0) {
		_exit(NOT_PERMITTED);
	}
	cache = cache_open(scratch, 256 * MIB);
	require(cache_put_range(cache, 1, 5000, true) < 300);
	require(cache_has_range(cache, 1, 100000, false) > 100);
	cache_churn(cache, 1, 5000, 20000);
	require(!fast_cache_broken(cache));

	/* It has left room for other programs, and one of them takes it. */
	left = fast_room_at(scratch->folder).free;
	require(left >= fast_room_reserve(256 * KIB));
	require(posix_fallocate(open(scratch->folder, O_TMPFILE | O_RDWR, 0600),
				0, (off_t)left) == 0);
	snprintf(scratch->path, sizeof(scratch->path), "%s/second",
		 scratch->folder);
	require(fast_cache_open(scratch->path, 256 * MIB, &scratch->owner,
				&cache) == ENOSPC);
	require(cache == NULL);
}

static void test_a_full_mount_means_not_cached(void **state)
{
	int outcome = child_run(use_full_mount, *state);

	if (outcome == NOT_PERMITTED) {
		skip();
	}
	assert_int_equal(outcome, 0);
}

static void test_each_failed_reservation_is_made_up_for(void **state)
{
	struct scratch *scratch = *state;

	for (unsigned nth = 1; nth <= 6; nth++) {
		struct fast_cache *cache = cache_open(scratch, MIB);

		inject("write", nth);
		assert_true(cache_put_range(cache, 1, IDS, true) < IDS);
		cache_churn(cache, nth, IDS, 2000);
		check_still_works(cache, 3);
		inject(NULL, 0);
		fast_cache_close(cache);
		assert_int_equal(unlink(scratch->path), 0);
	}
}

static void churn_for_ever(void *cache)
{
	for (uint64_t seed = (uint64_t)getpid();; seed++) {
		cache_churn(cache, seed, IDS, 1000);
	}
}

static void test_kills_at_any_instruction(void **state)
{
	struct fast_cache *cache = cache_open(*state, ONE_SHARD);
	uint64_t seed = 1;

	for (unsigned round = 0; round < 50; round++) {
		pid_t victims[] = {child_start(churn_for_ever, cache),
				   child_start(churn_for_ever, cache)};

		for (size_t i = 0; i < FAST_ARRAY_SIZE(victims); i++) {
			usleep(1000 + (unsigned)random_below(&seed, 3000));
			kill(victims[i], SIGKILL);
			assert_int_equal(child_wait(victims[i]), -SIGKILL);
		}
		check_still_works(cache, 3 + round);
	}
	fast_cache_close(cache);
}

static void put_one(void *cache)
{
	cache_put(cache, 1, 1, false);
}

/* Fills a shard, frees its first half, and so causes one compaction. */
static void prepare_sweep(struct fast_cache *cache)
{
	fast_cache_clear(cache);
	cache_put_range(cache, 2, IDS, true);
	for (uint32_t id = 2; id < 40; id++) {
		fast_cache_forget(cache, id);
	}
}

static void put_two(void *cache)
{
	cache_put_range(cache, 1, 2, false);
}

static void test_kills_at_each_step_of_a_sweep(void **state)
{
	struct fast_cache *cache = cache_open(*state, ONE_SHARD);
	int outcome = -SIGKILL;
	unsigned nth = 0;

	while (outcome == -SIGKILL) {
		prepare_sweep(cache);
		inject("kill", ++nth);
		outcome = child_run(put_two, cache);
		inject(NULL, 0);
		check_still_works(cache, 3);
	}
	assert_int_equal(outcome, 0);
	assert_true(nth > 10);
	fast_cache_close(cache);
}

static void test_a_dead_writer_holds_up_no_reader_or_scan(void **state)
{
	struct fast_cache *cache = cache_open(*state, ONE_SHARD);

	cache_put_range(cache, 2, 10, false);
	inject("kill", 1);
	assert_int_equal(child_run(put_one, cache), -SIGKILL);
	inject(NULL, 0);
	assert_int_not_equal(fast_shared_load(&cache->shards[0].lease), 0);

	assert_int_equal(cache_has_range(cache, 1, 10, false), 9);
	cache_put(cache, 11, 1, true);
	assert_int_equal(cache_count(cache, FAST_CACHE_LOCK_WAITS), 0);
	fast_cache_close(cache);
}

static void test_a_long_wait_is_counted(void **state)
{
	struct fast_cache *cache = cache_open(*state, ONE_SHARD);

	/* If we are descheduled for long, the lease runs out unwaited for. */
	for (int i = 0;
	     i < 50 && cache_count(cache, FAST_CACHE_LONG_LOCK_WAITS) == 0;
	     i++) {
		cache->shards[0].lease = fast_clock(CLOCK_MONOTONIC_COARSE) | 1;
		assert_true(cache_put(cache, 1, 1, false));
	}
	assert_int_equal(cache_count(cache, FAST_CACHE_LONG_LOCK_WAITS), 1);
	assert_true(cache_count(cache, FAST_CACHE_LOCK_WAITS) >= 1);
	assert_true(cache_count(cache, FAST_CACHE_LOCK_WAIT_NS) > 20000000);
	fast_cache_close(cache);
}

static void test_a_busy_shard_is_passed_over(void **state)
{
	struct fast_cache *cache = cache_open(*state, MIB);

	cache->shards[0].lease = fast_clock(CLOCK_MONOTONIC_COARSE) | 1;
	assert_int_equal(cache_put_range(cache, 1, IDS, false), IDS);
	assert_int_equal(cache_has_range(cache, 1, IDS, false), IDS);
	assert_int_equal(cache_count(cache, FAST_CACHE_LOCK_WAITS), 0);
	fast_cache_close(cache);
}

static void test_any_flipped_bit_of_a_record_is_a_miss(void **state)
{
	struct fast_cache *cache = cache_open(*state, ONE_SHARD);
	size_t size = sizeof(struct cache_record);

	assert_true(cache_put(cache, 1, 1, false));
	size += slot_length(fast_shared_load(cache_slot(cache, 1)));
	for (size_t bit = 0; bit < size * 8; bit++) {
		cache->records[bit / 8] ^= 1U << bit % 8;
		assert_false(cache_has(cache, 1, 1, false));
		assert_false(cache_has(cache, 1, 3, false));
		cache->records[bit / 8] ^= 1U << bit % 8;
	}
	assert_true(cache_has(cache, 1, 1, false));
	fast_cache_close(cache);
}

static void test_any_flipped_bit_of_a_control_word_is_harmless(void **state)
{
	struct fast_cache *cache = cache_open(*state, ONE_SHARD);
	_Atomic uint64_t *words[] = {
		&cache->header->slots_ready, &cache->header->buckets_ready,
		&cache->shards[0].lease,     &cache->shards[0].top,
		&cache->shards[0].ready,     &cache->shards[0].dead,
		&cache->slots[IDS],
	};

	for (size_t i = 0; i < FAST_ARRAY_SIZE(words) * 64; i++) {
		atomic_fetch_xor(words[i / 64], UINT64_C(1) << i % 64);
		cache_churn(cache, i, IDS, 100);
		check_still_works(cache, 1);
	}
	fast_cache_close(cache);
}

static void test_a_segment_of_noise_recovers(void **state)
{
	struct fast_cache *cache = cache_open(*state, 4 * ONE_SHARD);

	for (uint64_t round = 0; round < 30; round++) {
		uint64_t seed = round;

		random_fill(&seed, cache->segment->base, cache->segment->size);
		if (round == 0) {
			memset(cache->segment->base, 0xff,
			       cache->segment->size);
		}
		assert_int_equal(cache_has_range(cache, 1, IDS, false), 0);
		assert_true(cache_churn(cache, round, IDS, 1000) > 0);
		check_still_works(cache, 3);
	}
	fast_cache_close(cache);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		/* First: see child_start(). */
		scratch_test(test_truncation_breaks_only_the_cache),
		scratch_test(test_a_full_mount_means_not_cached),
		scratch_test(test_each_failed_reservation_is_made_up_for),
		scratch_test(test_kills_at_any_instruction),
		scratch_test(test_kills_at_each_step_of_a_sweep),
		scratch_test(test_a_dead_writer_holds_up_no_reader_or_scan),
		scratch_test(test_a_long_wait_is_counted),
		scratch_test(test_a_busy_shard_is_passed_over),
		scratch_test(test_any_flipped_bit_of_a_record_is_a_miss),
		scratch_test(
			test_any_flipped_bit_of_a_control_word_is_harmless),
		scratch_test(test_a_segment_of_noise_recovers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
