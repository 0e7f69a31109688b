/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/held.h"
#include "tests/lib/store_support.h"

/* Holds random postings in runs of rising ids, and lists them in all too. */
static void hold(struct fast_held *held, struct fast_batch *all, uint64_t *seed)
{
	for (uint32_t id = 1; id <= MODEL_IDS; id++) {
		for (size_t n = random_below(seed, 12); n > 0; n--) {
			struct ldb_val key = model_key(
				(unsigned)random_below(seed, MODEL_KEYS));

			fast_batch_add(&held->batch, key, id, 1);
			if (random_below(seed, 10) == 0) {
				fast_batch_add(&held->batch, key, id, -1);
			} else {
				fast_batch_add(all, key, id, 1);
			}
		}
		if (id == MODEL_IDS || random_below(seed, 20) == 0) {
			assert_true(fast_held_pack(held));
		}
	}
	fast_batch_normalise(all);
}

static void check_pass(struct fast_held *held, const struct fast_batch *all,
		       const struct fast_ids *removed, size_t step)
{
	struct fast_batch out = {0};
	size_t steps = 0;
	size_t at = 0;

	for (fast_held_rewind(held); !fast_held_at_end(held); steps++) {
		fast_held_take(held, step, removed, &out);
	}
	assert_int_equal(steps, (all->count + step - 1) / step);
	for (size_t i = 0; i < all->count; i++) {
		const struct fast_posting *due = &all->postings[i];

		if (removed == NULL || fast_ids_has(removed, due->id)) {
			require(at < out.count);
			assert_int_equal(
				fast_posting_compare(due, &out.postings[at]),
				0);
			assert_int_equal(out.postings[at++].change,
					 removed == NULL ? 1 : -1);
		}
	}
	assert_int_equal(at, out.count);
	fast_batch_free(&out);
}

static void test_each_pass_gives_the_postings_in_order(void **state)
{
	uint32_t ids[] = {1, 7, 8, 200, MODEL_IDS};
	const struct fast_ids removed = {.ids = ids,
					 .count = FAST_ARRAY_SIZE(ids)};
	uint64_t seed = 1;

	(void)state;
	for (unsigned round = 0; round < 50; round++) {
		struct fast_held held = {0};
		struct fast_batch all = {0};

		hold(&held, &all, &seed);
		check_pass(&held, &all, NULL, 1 + random_below(&seed, 300));
		check_pass(&held, &all, &removed, 1 + random_below(&seed, 300));
		fast_held_free(&held);
		fast_batch_free(&all);
	}
}

static void test_a_key_may_have_more_ids_than_a_group(void **state)
{
	struct fast_held held = {0};
	struct fast_batch all = {0};

	(void)state;
	for (uint32_t id = 1; id <= 3 * UINT16_MAX; id++) {
		fast_batch_add(&held.batch, model_key(1), id, 1);
		fast_batch_add(&all, model_key(1), id, 1);
	}
	assert_true(fast_held_pack(&held));
	check_pass(&held, &all, NULL, 1000);
	fast_held_free(&held);
	fast_batch_free(&all);
}

static void test_nothing_held_is_an_empty_pass(void **state)
{
	struct fast_held held = {0};

	(void)state;
	assert_true(fast_held_pack(&held));
	fast_held_rewind(&held);
	assert_true(fast_held_at_end(&held));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_pass_gives_the_postings_in_order),
		cmocka_unit_test(test_a_key_may_have_more_ids_than_a_group),
		cmocka_unit_test(test_nothing_held_is_an_empty_pass),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
