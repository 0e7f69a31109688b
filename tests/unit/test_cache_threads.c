/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Threads share one handle, so that ThreadSanitizer sees them meet. */
#include "tests/lib/cache_support.h"

#define THREADS 8

static void churn(void *cache, unsigned index)
{
	cache_churn(cache, index, 400, 2500);
}

static void check_churn(const struct scratch *scratch, size_t size)
{
	struct fast_cache *cache = cache_open(scratch, size);

	/* How much one round evicts depends on how the threads are scheduled.
	 */
	for (unsigned round = 0;
	     cache_count(cache, FAST_CACHE_EVICTIONS) <= 500; round++) {
		assert_true(round < 100);
		threads_run(THREADS, churn, cache);
	}
	assert_true(cache_count(cache, FAST_CACHE_HITS) > 500);
	fast_cache_close(cache);
}

static void test_churn_in_one_shard(void **state)
{
	check_churn(*state, 128 * KIB);
}

static void test_churn_in_two_shards(void **state)
{
	check_churn(*state, 256 * KIB);
}

static void read_all(void *cache, unsigned index)
{
	require(cache_has_range(cache, 1, 1000, false) == 1000);
}

static void test_readers_all_hit_and_are_all_counted(void **state)
{
	struct fast_cache *cache = cache_open(*state, 16 * MIB);

	assert_int_equal(cache_put_range(cache, 1, 1000, true), 1000);
	threads_run(THREADS, read_all, cache);
	assert_int_equal(cache_count(cache, FAST_CACHE_HITS), THREADS * 1000);
	assert_int_equal(cache_count(cache, FAST_CACHE_LOCK_WAITS), 0);
	fast_cache_close(cache);
}

static void open_and_close(void *scratch, unsigned index)
{
	for (uint32_t i = 1; i <= 50; i++) {
		struct fast_cache *cache = cache_open(scratch, 16 * MIB);

		cache_has(cache, i, 1, false);
		fast_cache_close(cache);
	}
}

static void test_handles_come_and_go(void **state)
{
	struct fast_cache *cache = NULL;

	threads_run(THREADS, open_and_close, *state);
	cache = cache_open(*state, 16 * MIB);
	assert_int_equal(cache_count(cache, FAST_CACHE_MISSES), THREADS * 50);
	fast_cache_close(cache);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_churn_in_one_shard),
		scratch_test(test_churn_in_two_shards),
		scratch_test(test_readers_all_hit_and_are_all_counted),
		scratch_test(test_handles_come_and_go),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
