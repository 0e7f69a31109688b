/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Magazines, arenas, and the injection of their failures. */
#include "tests/lib/support.h"

#include <malloc.h>
#include <sys/mman.h>

#include "ldb-fast/memory/arena.h"
#include "ldb-fast/memory/magazine.h"

static void test_the_block_put_last_is_got_next(void **state)
{
	void *blocks[100];

	/* More than a magazine holds: a full one must keep the newest too. */
	for (size_t count = 1; count <= 100; count++) {
		for (size_t i = 0; i < count; i++) {
			blocks[i] = fast_magazine_get(200);
		}
		for (size_t i = 0; i < count; i++) {
			fast_magazine_put(blocks[i], 200);
		}
		assert_ptr_equal(fast_magazine_get(200), blocks[count - 1]);
		fast_magazine_put(blocks[count - 1], 200);
	}
}

static void test_every_size_fits_its_block(void **state)
{
	for (size_t size = 0; size <= FAST_BLOCK_MAX_POOLED + 1; size++) {
		char *block = fast_magazine_get(size);

		assert_non_null(block);
		assert_true(malloc_usable_size(block) >= size);
		fast_magazine_put(block, size);
	}
}

static void test_magazines_are_bounded(void **state)
{
	void *blocks[200];

	for (size_t size = 8; size <= FAST_BLOCK_MAX_POOLED; size += size / 8) {
		for (size_t i = 0; i < 200; i++) {
			blocks[i] = fast_magazine_get(size);
		}
		for (size_t i = 0; i < 200; i++) {
			fast_magazine_put(blocks[i], size);
		}
	}
	assert_in_range(fast_block_idle_bytes(), MIB, 2 * MIB - 1);
}

static void test_large_blocks_go_back_to_the_system(void **state)
{
	size_t idle = fast_block_idle_bytes();
	size_t size = 3 * MIB / 2;
	char *block = fast_magazine_get(size);
	unsigned char resident = 0;

	memset(block, 1, size);
	assert_int_equal(mincore(block, 1, &resident), 0);
	fast_magazine_put(block, size);
	assert_int_equal(mincore(block, 1, &resident), -1);

	fast_magazine_put(fast_magazine_get(100 * KIB), 100 * KIB);
	assert_int_equal(fast_block_idle_bytes(), idle);
	assert_null(fast_magazine_get(SIZE_MAX));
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
		fast_arena_reset(&arena);
	}
	fast_arena_free(&arena);
}

static void test_arena_edges(void **state)
{
	struct fast_arena arena = {0};
	char *first = NULL;

	fast_arena_reset(&arena);
	assert_non_null(fast_arena_alloc(&arena, 0));
	first = fast_arena_dup(&arena, "a\0bc", 3);
	assert_memory_equal(first, "a\0b", 4);
	assert_string_equal(fast_arena_dup(&arena, NULL, 0), "");
	assert_null(fast_arena_alloc(&arena, SIZE_MAX));
	assert_null(fast_arena_alloc(&arena, SIZE_MAX - 7));
	assert_null(fast_arena_dup(&arena, "", SIZE_MAX));

	/* A reset keeps the small chunk, not the large value's. */
	assert_non_null(fast_arena_alloc(&arena, 2 * MIB));
	fast_arena_reset(&arena);
	assert_ptr_equal(fast_arena_zero(&arena, 4), first);
	assert_memory_equal(first, "\0\0\0", 4);
	fast_arena_free(&arena);
	fast_arena_free(&arena);
}

static void test_the_nth_allocation_fails_once(void **state)
{
	for (unsigned nth = 1; nth <= 3; nth++) {
		inject("alloc", nth);
		assert_false(fast_inject(FAST_INJECT_WRITE));
		for (unsigned call = 1; call <= 4; call++) {
			void *block = fast_magazine_get(8);

			assert_int_equal(block == NULL, call == nth);
			fast_magazine_put(block, 8);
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

#ifdef FAST_ASAN
static void test_asan_sees_released_memory(void **state)
{
	struct fast_arena arena = {0};
	char *value = fast_arena_alloc(&arena, 5);
	char *block = fast_magazine_get(20);

	assert_null(__asan_region_is_poisoned(block, 20));
	assert_true(__asan_address_is_poisoned(block + 20));
	fast_magazine_put(block, 20);
	assert_true(__asan_address_is_poisoned(block));

	assert_true(__asan_address_is_poisoned(value + 5));
	fast_arena_reset(&arena);
	assert_true(__asan_address_is_poisoned(value));
	fast_arena_free(&arena);
}
#endif

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_block_put_last_is_got_next),
		cmocka_unit_test(test_every_size_fits_its_block),
		cmocka_unit_test(test_magazines_are_bounded),
		cmocka_unit_test(test_large_blocks_go_back_to_the_system),
		cmocka_unit_test(test_arena_values_are_aligned_and_apart),
		cmocka_unit_test(test_arena_edges),
		cmocka_unit_test(test_the_nth_allocation_fails_once),
		cmocka_unit_test(test_a_new_setting_restarts_the_count),
		cmocka_unit_test(test_an_arena_outlives_each_failure),
#ifdef FAST_ASAN
		cmocka_unit_test(test_asan_sees_released_memory),
#endif
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
