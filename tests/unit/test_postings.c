/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/store_support.h"

static void check(const struct model *model, struct fast_env *env)
{
	struct fast_txn *txn = store_begin(env, false);
	struct ldb_val payload = {0};
	struct ldb_val bound = {0};

	while (fast_txn_get(txn, FAST_POSTINGS, MDB_NEXT, &bound, &payload)) {
		struct fast_id_run last = {0};
		struct fast_id_run run;
		struct fast_block block;

		assert_true(fast_block_open(&block, bound, payload));
		while (fast_block_next(&block, &run)) {
			last = run;
		}
		if (block.high.id != UINT32_MAX) {
			require(last.count > 0);
			assert_true(
				fast_same(last.key, fast_val(block.high.key,
							     block.high.len)));
			assert_int_equal(fast_run_id(&last, last.count - 1),
					 block.high.id);
		}
	}
	assert_true(model_matches(model, txn));
	fast_txn_end(txn);
}

static size_t count_blocks(struct fast_env *env)
{
	struct fast_txn *txn = store_begin(env, false);
	struct ldb_val payload = {0};
	struct ldb_val key = {0};
	size_t count = 0;

	while (fast_txn_get(txn, FAST_POSTINGS, MDB_NEXT, &key, &payload)) {
		count++;
	}
	fast_txn_end(txn);
	return count;
}

/* Adds or removes one posting that many times. Returns the commit's error. */
static int change_one(struct fast_env *env, unsigned key, uint32_t id,
		      int times)
{
	struct fast_txn *txn = store_begin(env, true);
	struct fast_batch batch = {0};

	for (int i = 0; i < abs(times); i++) {
		fast_batch_add(&batch, model_key(key), id, times < 0 ? -1 : 1);
	}
	fast_postings_apply(txn, &batch);
	fast_batch_free(&batch);
	return fast_txn_commit(txn);
}

static void test_random_changes_match_the_model(void **state)
{
	struct fast_env *env = store_create(*state);
	struct model model = {0};
	uint64_t seed = 1;

	for (unsigned round = 0; round < 300; round++) {
		unsigned changes = 1U << random_below(&seed, 13);
		unsigned removals = round / 30 % 2 == 0 ? 30 : 100;
		unsigned from = (unsigned)random_below(&seed, MODEL_KEYS);
		unsigned span =
			(unsigned)random_below(&seed, MODEL_KEYS - from);
		struct fast_txn *txn = store_begin(env, true);
		struct model next = model;

		assert_true(model_change(&next, txn, &seed, changes, removals));
		assert_true(model_scan_matches(&next, txn, from, from + span));
		if (random_below(&seed, 8) == 0) {
			fast_txn_end(txn);
		} else {
			assert_int_equal(fast_txn_commit(txn), 0);
			model = next;
		}
		if (random_below(&seed, 20) == 0) {
			fast_env_close(env, true);
			assert_int_equal(store_open(*state, &env), 0);
		}
		check(&model, env);
	}
	fast_env_close(env, true);
}

static void test_empty_blocks_are_dropped(void **state)
{
	struct fast_env *env = store_create(*state);
	struct model model = {0};
	uint64_t seed = 2;

	model_commit(&model, env, &seed, 8000, 0);
	assert_true(count_blocks(env) > 30);
	for (unsigned i = 0; i < MODEL_KEYS; i++) {
		unsigned key = i * 7 % MODEL_KEYS;

		for (uint32_t id = 1; id <= MODEL_IDS; id++) {
			assert_int_equal(change_one(env, key, id,
						    -model.counts[key][id]),
					 0);
			model.counts[key][id] = 0;
		}
		check(&model, env);
	}
	assert_int_equal(count_blocks(env), 1);
	fast_env_close(env, true);
}

static void test_one_posting_may_fill_many_pages(void **state)
{
	const int times = 70000;
	struct fast_env *env = store_create(*state);
	struct fast_arena arena = {0};
	struct fast_txn *txn = NULL;
	struct fast_ids ids = {0};
	struct model model = {0};
	uint64_t seed = 3;

	model_commit(&model, env, &seed, 500, 0);
	assert_int_equal(change_one(env, 2, MODEL_IDS + 1, times), 0);
	txn = store_begin(env, false);
	assert_true(fast_postings_get(txn, model_key(2), &arena, &ids));
	assert_in_range(ids.count, times, times + 500);
	assert_true(fast_postings_has(txn, model_key(2), MODEL_IDS + 1));
	fast_txn_end(txn);
	assert_int_equal(change_one(env, 2, MODEL_IDS + 1, -times), 0);
	check(&model, env);
	fast_arena_free(&arena);
	fast_env_close(env, true);
}

static void test_removing_what_is_absent_is_damage(void **state)
{
	struct fast_env *env = store_create(*state);
	struct model model = {0};

	assert_int_equal(change_one(env, 4, 9, 2), 0);
	model.counts[4][9] = 2;
	assert_true(fast_env_is_damage(change_one(env, 4, 8, -1)));
	assert_true(fast_env_is_damage(change_one(env, 4, 9, -3)));
	assert_true(fast_env_is_damage(change_one(env, 5, 9, -1)));
	check(&model, env);
	fast_env_close(env, true);
}

static void test_a_missing_block_is_noticed(void **state)
{
	struct fast_env *env = store_create(*state);
	struct model model = {0};
	uint64_t seed = 4;
	size_t blocks = 0;

	model_commit(&model, env, &seed, 3000, 0);
	blocks = count_blocks(env);
	assert_true(blocks > 10);
	for (size_t lost = 0; lost < blocks; lost++) {
		struct fast_txn *txn = store_begin(env, true);
		uint8_t bound[FAST_BOUND_MAX];
		struct ldb_val payload = {0};
		struct ldb_val key = {0};

		for (size_t i = 0; i <= lost; i++) {
			require(fast_txn_get(txn, FAST_POSTINGS, MDB_NEXT, &key,
					     &payload));
		}
		key.data = memcpy(bound, key.data, key.length);
		assert_true(fast_txn_delete(txn, FAST_POSTINGS, key));
		assert_false(model_matches(&model, txn));
		assert_true(fast_env_is_damage(txn->error));
		fast_txn_end(txn);
	}
	fast_env_close(env, true);
}

static void test_a_reader_keeps_its_snapshot(void **state)
{
	struct fast_env *env = store_create(*state);
	struct fast_txn *reader = NULL;
	struct model before = {0};
	struct model model = {0};
	uint64_t seed = 5;

	model_commit(&model, env, &seed, 2000, 0);
	before = model;
	reader = store_begin(env, false);
	for (unsigned i = 0; i < 40; i++) {
		model_commit(&model, env, &seed, 200, 50);
	}
	check(&model, env);
	assert_true(model_matches(&before, reader));
	fast_txn_end(reader);
	check(&model, env);
	fast_env_close(env, true);
}

static void test_each_failure_leaves_the_old_state(void **state)
{
	const char *const kinds[] = {"alloc", "write"};
	const int errors[] = {ENOMEM, ENOSPC};
	struct fast_env *env = store_create(*state);
	struct model model = {0};
	uint64_t seed = 6;

	model_commit(&model, env, &seed, 2000, 0);
	for (size_t kind = 0; kind < 2; kind++) {
		unsigned nth = 0;
		int ret = 0;

		do {
			struct fast_txn *txn = store_begin(env, true);
			struct model next = model;

			seed = 7;
			inject(kinds[kind], ++nth);
			model_change(&next, txn, &seed, 40, 30);
			ret = fast_txn_commit(txn);
			inject(NULL, 0);
			if (ret == 0) {
				model = next;
			} else {
				assert_int_equal(ret, errors[kind]);
				assert_false(fast_env_is_damage(ret));
			}
			check(&model, env);
		} while (ret != 0);
		assert_true(nth > 5);
	}
	fast_env_close(env, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_random_changes_match_the_model),
		scratch_test(test_empty_blocks_are_dropped),
		scratch_test(test_one_posting_may_fill_many_pages),
		scratch_test(test_removing_what_is_absent_is_damage),
		scratch_test(test_a_missing_block_is_noticed),
		scratch_test(test_a_reader_keeps_its_snapshot),
		scratch_test(test_each_failure_leaves_the_old_state),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
