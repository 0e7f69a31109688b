/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* What the cache keeps, and what it lets go. */
#include "tests/lib/cache_support.h"

static uint8_t buffer[FAST_CACHE_MAX_RECORD + 1];

static void test_no_cache_holds_nothing(void **state)
{
	struct scratch *scratch = *state;
	struct fast_cache *cache = NULL;
	uint32_t id = 1;

	assert_int_equal(fast_cache_open(scratch->path, FAST_CACHE_MIN_SIZE - 1,
					 &scratch->owner, &cache),
			 0);
	assert_null(cache);
	assert_int_equal(access(scratch->path, F_OK), -1);
	assert_int_equal(cache_churn(cache, 1, 10, 10000), 0);
	assert_false(fast_cache_find_name(cache, "A", 1, &id));
	assert_false(fast_cache_broken(cache));
	fast_cache_close(cache);
}

static void test_only_the_exact_key_hits(void **state)
{
	struct fast_cache *cache = cache_open(*state, MIB);
	const struct fast_cache_key key = {5, 6, 7};
	const struct fast_cache_key others[] = {
		{4, 6, 7}, {5, 5, 7}, {6, 5, 7},
		{5, 6, 8}, {5, 6, 0}, {5, 6, 7 + (1U << 30)},
	};

	assert_true(fast_cache_put(cache, &key, false, "a\0c", 3));
	for (size_t i = 0; i < 6; i++) {
		assert_int_equal(
			fast_cache_get(cache, &others[i], false, buffer), 0);
	}
	assert_int_equal(fast_cache_get(cache, &key, false, buffer), 3);
	assert_memory_equal(buffer, "a\0c", 3);
	assert_int_equal(cache_count(cache, FAST_CACHE_HITS), 1);
	assert_int_equal(cache_count(cache, FAST_CACHE_MISSES), 6);
	fast_cache_close(cache);
}

static void test_any_length_at_any_size(void **state)
{
	static uint8_t record[FAST_CACHE_MAX_RECORD + 1];
	struct scratch *scratch = *state;
	uint64_t seed = 1;

	for (size_t size = FAST_CACHE_MIN_SIZE; size < 1024 * MIB;
	     size = size * 2 + 13) {
		struct fast_cache *cache = cache_open(scratch, size);
		struct fast_cache_key key = {.id = 1};

		assert_false(fast_cache_put(cache, &key, false, record, 0));
		assert_false(fast_cache_put(cache, &key, false, record,
					    sizeof(record)));
		for (size_t step = 0; step < 200; step++) {
			size_t most = FAST_CACHE_MAX_RECORD >> (step % 15);
			size_t length = step < 15
						? most
						: 1 + random_below(&seed, most);

			key.id = 1 + (uint32_t)random_below(&seed, 500);
			key.version++;
			random_fill(&seed, record, length);
			assert_true(fast_cache_put(cache, &key, false, record,
						   length));
			assert_int_equal(
				fast_cache_get(cache, &key, false, buffer),
				length);
			assert_memory_equal(buffer, record, length);
		}
		assert_true(cache_reserved(*state) <= size);
		fast_cache_close(cache);
		assert_int_equal(unlink(scratch->path), 0);
	}
}

/* With room to spare the cache is a plain map, through every compaction. */
static void test_a_roomy_cache_matches_a_map(void **state)
{
	struct fast_cache *cache = cache_open(*state, 16 * MIB);
	uint64_t versions[600] = {0};
	uint64_t seed = 2;

	for (uint64_t step = 1; step < 60000; step++) {
		uint32_t id = 1 + (uint32_t)random_below(&seed, 599);
		uint64_t old = versions[id];

		assert_int_equal(cache_has(cache, id, old, false), old != 0);
		if (step % 5 == 0) {
			fast_cache_forget(cache, id);
			versions[id] = 0;
		} else {
			assert_true(cache_put(cache, id, step, step % 2 == 0));
			versions[id] = step;
		}
		assert_false(cache_has(cache, id, old, false));
	}
	assert_int_equal(cache_count(cache, FAST_CACHE_EVICTIONS), 0);
	fast_cache_close(cache);
}

static void fill_in_child(void *scratch)
{
	struct fast_cache *cache = cache_open(scratch, MIB);

	require(cache_put_range(cache, 1, 100, true) == 100);
	fast_cache_put_name(cache, "CN=A", 4, 9);
}

static void test_processes_share_it(void **state)
{
	struct fast_cache *cache = cache_open(*state, MIB);
	uint32_t id = 0;

	assert_int_equal(child_run(fill_in_child, *state), 0);
	assert_int_equal(cache_has_range(cache, 1, 100, false), 100);
	assert_true(fast_cache_find_name(cache, "CN=A", 4, &id));
	assert_int_equal(id, 9);
	fast_cache_close(cache);
}

static void test_memory_follows_use(void **state)
{
	struct scratch *scratch = *state;
	struct fast_cache *cache = cache_open(scratch, 256 * MIB);

	assert_int_equal(cache_has_range(cache, 1, 100000, false), 0);
	fast_cache_clear(cache);
	assert_true(file_footprint(scratch->path) < 32 * KIB);

	assert_int_equal(cache_put_range(cache, 1, 100, true), 100);
	assert_in_range(fast_cache_used(cache), 70000, 105000);
	assert_true(file_footprint(scratch->path) < 256 * KIB);

	for (uint64_t version = 2; version < 300; version++) {
		for (uint32_t id = 1; id <= 100; id++) {
			assert_true(cache_put(cache, id, version, false));
		}
	}
	assert_true(file_footprint(scratch->path) < 256 * KIB);
	fast_cache_close(cache);
}

static void test_a_scan_takes_only_free_room(void **state)
{
	struct fast_cache *cache = cache_open(*state, MIB);
	unsigned kept = 0;

	assert_int_equal(cache_put_range(cache, 1, 300, false), 300);
	kept = cache_put_range(cache, 301, 20000, true);
	assert_in_range(kept, 600, 1000);
	assert_int_equal(cache_has_range(cache, 1, 20000, true), 300 + kept);
	assert_int_equal(cache_count(cache, FAST_CACHE_EVICTIONS), 0);

	/* What the scan left is the first to go, though it is the newest. */
	assert_int_equal(cache_put_range(cache, 2001, 2300, false), 300);
	assert_int_equal(cache_has_range(cache, 1, 300, true), 300);
	assert_int_equal(cache_has_range(cache, 2001, 2300, true), 300);
	assert_int_equal(cache_has_range(cache, 1, 20000, true),
			 600 + kept - cache_count(cache, FAST_CACHE_EVICTIONS));
	fast_cache_close(cache);
}

/* A client may page through everything with one base search an entry. */
static void test_entries_read_once_spare_the_hot_set(void **state)
{
	struct fast_cache *cache = cache_open(*state, MIB);

	cache_put_range(cache, 1, 300, false);
	assert_int_equal(cache_has_range(cache, 1, 300, false), 300);
	assert_int_equal(cache_put_range(cache, 301, 4000, false), 3700);
	assert_true(cache_count(cache, FAST_CACHE_EVICTIONS) > 2500);
	assert_int_equal(cache_has_range(cache, 1, 300, false), 300);
	fast_cache_close(cache);
}

static void test_a_new_hot_set_displaces_the_old(void **state)
{
	struct fast_cache *cache = cache_open(*state, MIB);

	for (uint32_t first = 1; first < 4000; first += 1000) {
		for (unsigned round = 0; round < 10; round++) {
			for (uint32_t id = first; id < first + 768; id++) {
				if (!cache_has(cache, id, 1, false)) {
					cache_put(cache, id, 1, false);
				}
			}
		}
		assert_int_equal(
			cache_has_range(cache, first, first + 767, true), 768);
	}
	fast_cache_close(cache);
}

static unsigned check_names(struct fast_cache *cache, uint32_t count, bool put)
{
	unsigned found = 0;

	for (uint32_t id = 1; id <= count; id++) {
		char name[64];
		size_t length = (size_t)sprintf(name, "CN=USER%u,DC=X", id);
		uint32_t hint = 0;

		if (put) {
			fast_cache_put_name(cache, name, length, id + 1);
			fast_cache_put_name(cache, name, length, id);
		}
		fast_cache_find_name(cache, name, length, &hint);
		found += hint == id;
	}
	return found;
}

static void test_names_outlast_the_tables_growth(void **state)
{
	struct fast_cache *cache = cache_open(*state, 256 * MIB);

	assert_int_equal(check_names(cache, 20000, false), 0);
	assert_int_equal(check_names(cache, 20000, true), 20000);
	assert_in_range(check_names(cache, 20000, false), 19990, 20000);
	assert_true(cache_reserved(*state) < 3 * MIB);
	fast_cache_close(cache);
}

static void test_a_full_name_table_takes_the_newest(void **state)
{
	struct fast_cache *cache = cache_open(*state, FAST_CACHE_MIN_SIZE);

	assert_int_equal(check_names(cache, 5000, true), 5000);
	assert_in_range(check_names(cache, 5000, false), 1, 1000);
	fast_cache_close(cache);
}

static void test_counts_are_moved_once(void **state)
{
	struct fast_cache *cache = cache_open(*state, MIB);
	_Atomic uint64_t totals[FAST_CACHE_COUNTS] = {[FAST_CACHE_HITS] = 100};

	cache_put_range(cache, 1, 3, false);
	cache_has_range(cache, 1, 5, false);
	fast_cache_move_counts(cache, totals);
	fast_cache_move_counts(cache, totals);
	assert_int_equal(totals[FAST_CACHE_HITS], 103);
	assert_int_equal(totals[FAST_CACHE_MISSES], 2);
	fast_cache_close(cache);
}

static void test_clearing_forgets_all_and_frees_the_room(void **state)
{
	struct fast_cache *cache = cache_open(*state, MIB);

	cache_put_range(cache, 1, 3000, false);
	check_names(cache, 300, true);
	fast_cache_clear(cache);
	assert_int_equal(fast_cache_used(cache), 0);
	assert_int_equal(cache_has_range(cache, 1, 300, false), 0);
	assert_int_equal(check_names(cache, 300, false), 0);
	assert_int_equal(cache_put_range(cache, 1, 300, true), 300);
	fast_cache_close(cache);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_no_cache_holds_nothing),
		scratch_test(test_only_the_exact_key_hits),
		scratch_test(test_any_length_at_any_size),
		scratch_test(test_a_roomy_cache_matches_a_map),
		scratch_test(test_processes_share_it),
		scratch_test(test_memory_follows_use),
		scratch_test(test_a_scan_takes_only_free_room),
		scratch_test(test_entries_read_once_spare_the_hot_set),
		scratch_test(test_a_new_hot_set_displaces_the_old),
		scratch_test(test_names_outlast_the_tables_growth),
		scratch_test(test_a_full_name_table_takes_the_newest),
		scratch_test(test_counts_are_moved_once),
		scratch_test(test_clearing_forgets_all_and_frees_the_room),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
