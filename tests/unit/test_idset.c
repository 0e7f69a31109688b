/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/support.h"

#include "ldb-fast/util/idset.h"

#define PLACES 700
#define ROUNDS 600

/* A set, and the same as flags. Place i stands for the id 1 + i * stride. */
struct twin {
	struct fast_ids set;
	bool has[PLACES];
	uint32_t stride;
};

static void fill(struct fast_arena *arena, struct twin *twin, uint64_t *seed)
{
	size_t count = random_below(seed, (size_t)1 << random_below(seed, 11));
	bool in_order = random_below(seed, 4) == 0;
	size_t place = 0;

	for (size_t i = 0; i < count; i++) {
		uint8_t unaligned[1 + sizeof(uint32_t)];
		uint32_t id = 0;

		place = (in_order ? place + random_below(seed, 3)
				  : random_next(seed)) %
			PLACES;
		id = 1 + (uint32_t)place * twin->stride;
		memcpy(unaligned + 1, &id, sizeof(id));
		assert_true(
			fast_ids_append(arena, &twin->set, unaligned + 1, 1));
		twin->has[place] = true;
	}
	assert_true(fast_ids_sort(arena, &twin->set));
}

static void check(const struct twin *twin)
{
	uint32_t count = 0;
	uint32_t in_order = 0;
	uint32_t out_of_order = 0;

	for (uint32_t place = 0; place < PLACES; place++) {
		uint32_t id = 1 + place * twin->stride;
		uint32_t other = place * place % PLACES;

		assert_int_equal(fast_ids_has_next(&twin->set, id, &in_order),
				 twin->has[place]);
		assert_int_equal(fast_ids_has_next(&twin->set,
						   1 + other * twin->stride,
						   &out_of_order),
				 twin->has[other]);
		assert_int_equal(fast_ids_has(&twin->set, id),
				 twin->has[place]);
		if (twin->has[place]) {
			require(count < twin->set.count);
			assert_int_equal(twin->set.ids[count++], id);
		}
	}
	assert_int_equal(twin->set.count, count);
	assert_false(fast_ids_has(&twin->set, 0));
	assert_false(fast_ids_has(&twin->set, UINT32_MAX));
}

/* Close ids are sorted through a bitmap, and far ones by comparison. */
static void test_sets_match_flags(void **state)
{
	const uint32_t strides[] = {1, 63, UINT32_MAX / PLACES};
	struct fast_arena arena = {0};
	uint64_t seed = 1;

	for (unsigned round = 0; round < ROUNDS; round++) {
		struct twin a = {.stride = strides[round % 3]};
		struct twin b = a;

		fill(&arena, &a, &seed);
		fill(&arena, &b, &seed);
		check(&a);
		fast_ids_intersect(&a.set, &b.set);
		for (size_t place = 0; place < PLACES; place++) {
			a.has[place] &= b.has[place];
		}
		check(&a);
		check(&b);
		fast_arena_free(&arena);
	}
	fast_arena_free(&arena);
}

static void test_the_highest_id_is_a_member(void **state)
{
	const uint32_t ids[] = {UINT32_MAX, 1, UINT32_MAX};
	struct fast_arena arena = {0};
	struct fast_ids set = {0};

	assert_true(fast_ids_append(&arena, &set, NULL, 0));
	assert_true(fast_ids_append(&arena, &set, ids, 3));
	assert_true(fast_ids_sort(&arena, &set));
	assert_int_equal(set.count, 2);
	assert_true(fast_ids_has(&set, UINT32_MAX));
	fast_arena_free(&arena);
}

static void test_a_failure_leaves_the_set_as_it_was(void **state)
{
	const uint32_t ids[] = {3, 2, 1};
	struct fast_arena arena = {0};
	struct fast_ids set = {0};

	assert_true(fast_ids_append(&arena, &set, ids, 3));
	assert_false(fast_ids_append(&arena, &set, ids, UINT32_MAX));
	inject("alloc", 1);
	assert_false(fast_ids_append(&arena, &set, ids, 3));
	inject("alloc", 1);
	assert_false(fast_ids_sort(&arena, &set));
	inject(NULL, 0);
	assert_int_equal(set.count, 3);
	assert_memory_equal(set.ids, ids, sizeof(ids));
	fast_arena_free(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_sets_match_flags),
		cmocka_unit_test(test_the_highest_id_is_a_member),
		cmocka_unit_test(test_a_failure_leaves_the_set_as_it_was),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
