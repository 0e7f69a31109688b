/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Arenas, and the injection of their failures. */
#include "tests/lib/support.h"

#include <sys/mman.h>

#include "ldb-fast/memory/arena.h"

static void test_large_values_go_back_to_the_system(void **state)
{
	struct fast_arena arena = {0};
	char *value = fast_arena_zero(&arena, 3 * MIB / 2);
	char *page = value - (uintptr_t)value % (size_t)getpagesize();
	unsigned char resident = 0;

	assert_int_equal(mincore(page, 1, &resident), 0);
	fast_arena_free(&arena);
	assert_int_equal(mincore(page, 1, &resident), -1);
}

static void test_arena_values_are_aligned_and_apart(void **state)
{
	struct fast_arena arena = {0};
	uint64_t seed = 1;
	uint8_t *values[250];
	size_t sizes[250];

	for (unsigned round = 0; round < 10; round++) {
		for (size_t i = 0; i < 250; i++) {
			sizes[i] = random_below(&seed, i % 25 ? 600 : 80000);
			values[i] = fast_arena_alloc(&arena, sizes[i]);
			assert_non_null(values[i]);
			assert_int_equal((uintptr_t)values[i] % 8, 0);
			memset(values[i], (int)i, sizes[i]);
		}
		for (size_t i = 0; i < 250; i++) {
			for (size_t at = 0; at < sizes[i]; at++) {
				require(values[i][at] == i);
			}
		}
		fast_arena_free(&arena);
	}
}

static void test_arena_edges(void **state)
{
	struct fast_arena arena = {0};
	char *first = NULL;

	assert_non_null(fast_arena_alloc(&arena, 0));
	first = fast_arena_dup(&arena, "a\0bc", 3);
	assert_memory_equal(first, "a\0b", 4);
	assert_string_equal(fast_arena_dup(&arena, NULL, 0), "");
	assert_null(fast_arena_alloc(&arena, SIZE_MAX));
	assert_null(fast_arena_alloc(&arena, SIZE_MAX - 7));
	assert_null(fast_arena_dup(&arena, "", SIZE_MAX));
	fast_arena_free(&arena);
	fast_arena_free(&arena);
}

static void test_the_nth_allocation_fails_once(void **state)
{
	for (unsigned nth = 1; nth <= 3; nth++) {
		inject("alloc", nth);
		assert_false(fast_inject(FAST_INJECT_WRITE));
		for (unsigned call = 1; call <= 4; call++) {
			assert_int_equal(fast_inject(FAST_INJECT_ALLOC),
					 call == nth);
		}
	}
	inject(NULL, 0);
}

static void test_a_new_setting_restarts_the_count(void **state)
{
	inject("write", 3);
	assert_false(fast_inject(FAST_INJECT_WRITE));
	setenv("LDB_FAST_TEST_FAULT", "write:2", 1);
	assert_false(fast_inject(FAST_INJECT_WRITE));
	assert_true(fast_inject(FAST_INJECT_WRITE));
	inject(NULL, 0);
}

static void test_an_arena_outlives_each_failure(void **state)
{
	unsigned failures = 1;
	unsigned nth = 0;

	while (failures > 0) {
		struct fast_arena arena = {0};

		inject("alloc", ++nth);
		failures = 0;
		for (size_t size = 1; size < 100000; size *= 5) {
			failures += fast_arena_zero(&arena, size) == NULL;
		}
		assert_in_range(failures, 0, 1);
		fast_arena_free(&arena);
	}
	assert_true(nth > 8);
	inject(NULL, 0);
}

#ifdef __SANITIZE_ADDRESS__
static void test_asan_sees_released_memory(void **state)
{
	struct fast_arena arena = {0};
	char *value = fast_arena_alloc(&arena, 5);

	assert_null(__asan_region_is_poisoned(value, 5));
	assert_true(__asan_address_is_poisoned(value + 5));
	fast_arena_free(&arena);
	assert_true(__asan_address_is_poisoned(value));
}
#endif

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_large_values_go_back_to_the_system),
		cmocka_unit_test(test_arena_values_are_aligned_and_apart),
		cmocka_unit_test(test_arena_edges),
		cmocka_unit_test(test_the_nth_allocation_fails_once),
		cmocka_unit_test(test_a_new_setting_restarts_the_count),
		cmocka_unit_test(test_an_arena_outlives_each_failure),
#ifdef __SANITIZE_ADDRESS__
		cmocka_unit_test(test_asan_sees_released_memory),
#endif
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
