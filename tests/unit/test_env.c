/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/store_support.h"

#include "ldb-fast/store/header.h"

static void test_a_store_is_made_only_on_request(void **state)
{
	struct scratch *scratch = *state;
	const struct fast_env_options create = {
		.owner = &scratch->owner, .limit = MIB, .create = true};
	struct fast_env *env = NULL;
	struct stat st;

	assert_int_equal(store_open(scratch, &env), ENOENT);
	assert_int_equal(access(scratch->path, F_OK), -1);

	scratch->owner.mode = 0640;
	env = store_create(scratch);
	assert_int_equal(stat(scratch->path, &st), 0);
	assert_int_equal(st.st_mode & ACCESSPERMS, 0640);
	assert_int_equal(fast_env_size(env), st.st_size);
	fast_env_close(env, true);
	assert_int_equal(fast_env_open(scratch->path, &create, &env), EEXIST);
}

static void test_a_second_writer_does_not_wait(void **state)
{
	struct fast_env *env = store_create(*state);
	struct fast_txn *first = store_begin(env, true);
	struct fast_txn *second = NULL;
	struct fast_env *again = NULL;

	assert_int_equal(store_open(*state, &again), 0);
	assert_int_equal(fast_txn_begin(again, true, &second), EBUSY);
	fast_txn_end(first);
	fast_txn_end(store_begin(again, true));
	fast_env_close(again, false);
	fast_env_close(env, true);
}

static void test_a_full_map_is_not_damage(void **state)
{
	static uint8_t payload[MIB];
	struct fast_env *env = store_create(*state);
	struct fast_txn *txn = store_begin(env, true);
	struct model model = {0};
	uint64_t seed = 1;

	for (uint32_t id = 1; id <= STORE_LIMIT / MIB; id++) {
		fast_record_put(txn, id, fast_val(payload, sizeof(payload)));
	}
	assert_int_equal(fast_txn_commit(txn), MDB_MAP_FULL);
	assert_false(fast_env_is_damage(MDB_MAP_FULL));

	model_commit(&model, env, &seed, 100, 0);
	txn = store_begin(env, false);
	assert_true(model_matches(&model, txn));
	fast_txn_end(txn);
	fast_env_close(env, true);
}

/* The check of the headers must pass whatever LMDB makes of a tree. */
static void test_no_sound_header_is_taken_for_damage(void **state)
{
	enum {
		RECORDS = 6000
	};
	static const uint8_t bytes[10 * KIB];
	static size_t lengths[RECORDS]; /* 0 for an absent record */
	struct fast_env *env = store_create(*state);
	const char *path = ((struct scratch *)*state)->path;
	struct fast_txn *reader = NULL;
	uint64_t seed = 4;
	size_t map_size = 0;

	for (unsigned round = 0; round < 600; round++) {
		size_t count = (size_t)1 << random_below(&seed, 11);
		size_t first = random_below(&seed, RECORDS);
		bool deleting = random_below(&seed, 4) < 1 + round / 300 * 2;
		struct fast_txn *txn = store_begin(env, true);

		for (size_t i = 0; i < count; i++) {
			uint32_t n = (uint32_t)((first + i) % RECORDS);
			size_t most = i % 50 == 0 ? sizeof(bytes) : 700;
			struct ldb_val old = {0};

			if (lengths[n] != 0) {
				assert_true(fast_record_get(txn, n + 1, &old));
				assert_int_equal(old.length, lengths[n]);
				assert_true(!deleting ||
					    fast_record_delete(txn, n + 1));
			}
			lengths[n] =
				deleting ? 0 : 1 + random_below(&seed, most);
			assert_true(
				deleting ||
				fast_record_put(txn, n + 1,
						fast_val(bytes, lengths[n])));
		}
		assert_int_equal(fast_txn_commit(txn), 0);
		assert_int_equal(
			fast_header_check(path, STORE_LIMIT, &map_size), 0);
		/* An old reader makes the list of free pages a tree too. */
		if (round % 100 == 0) {
			fast_txn_end(reader);
			reader = round % 200 == 0 ? store_begin(env, false)
						  : NULL;
		}
	}
	fast_env_close(env, true);
}

static void die_writing(void *scratch)
{
	struct fast_env *env = NULL;
	struct model model = {0};
	uint64_t seed = 2;

	require(store_open(scratch, &env) == 0);
	store_begin(env, false);
	require(model_change(&model, store_begin(env, true), &seed, 500, 0));
	raise(SIGKILL);
}

static void test_a_killed_writer_leaves_no_lock(void **state)
{
	struct fast_env *env = store_create(*state);
	struct fast_txn *txn = NULL;
	struct model model = {0};
	uint64_t seed = 3;

	model_commit(&model, env, &seed, 500, 0);
	assert_int_equal(child_run(die_writing, *state), -SIGKILL);
	model_commit(&model, env, &seed, 500, 50);
	txn = store_begin(env, false);
	assert_true(model_matches(&model, txn));
	fast_txn_end(txn);
	fast_env_close(env, true);
}

static blkcnt_t blocks_of(const struct scratch *scratch)
{
	struct stat st;

	require(stat(scratch->path, &st) == 0);
	return st.st_blocks;
}

static void test_space_is_freed_after_the_last_transaction(void **state)
{
	struct fast_env *env = store_create(*state);
	struct fast_txn *reader = NULL;
	struct fast_txn *writer = NULL;
	struct fast_txn *late = NULL;
	struct model model = {0};
	uint64_t seed = 5;
	blkcnt_t full = 0;

	model_commit(&model, env, &seed, 20000, 0);
	full = blocks_of(*state);
	assert_false(fast_env_reclaim(env));
	reader = store_begin(env, false);
	writer = store_begin(env, true);
	fast_env_stop(env, FAST_ENV_RETIRED);
	assert_int_equal(fast_txn_begin(env, false, &late), FAST_ENV_RETIRED);

	assert_false(fast_env_reclaim(env));
	assert_true(model_matches(&model, reader));
	fast_txn_end(reader);
	assert_false(fast_env_reclaim(env));
	assert_true(model_matches(&model, writer));
	fast_txn_end(writer);

	assert_true(fast_env_reclaim(env));
	assert_true(blocks_of(*state) < full / 2);
	assert_int_equal(fast_txn_begin(env, true, &late), FAST_ENV_RETIRED);
	fast_env_close(env, true);
	assert_int_equal(store_open(*state, &env), FAST_ENV_RETIRED);
}

static void test_reader_slots_run_out_without_damage(void **state)
{
	static struct fast_txn *readers[4094];
	struct fast_env *env = store_create(*state);
	struct fast_txn *txn = NULL;

	for (size_t i = 0; i < FAST_ARRAY_SIZE(readers); i++) {
		readers[i] = store_begin(env, false);
	}
	assert_int_equal(fast_txn_begin(env, false, &txn), MDB_READERS_FULL);
	assert_int_equal(fast_txn_begin(env, true, &txn), MDB_READERS_FULL);
	assert_false(fast_env_is_damage(MDB_READERS_FULL));
	for (size_t i = 0; i < FAST_ARRAY_SIZE(readers); i++) {
		fast_txn_end(readers[i]);
	}
	fast_txn_end(store_begin(env, true));
	fast_env_close(env, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_a_store_is_made_only_on_request),
		scratch_test(test_a_second_writer_does_not_wait),
		scratch_test(test_a_full_map_is_not_damage),
		scratch_test(test_no_sound_header_is_taken_for_damage),
		scratch_test(test_a_killed_writer_leaves_no_lock),
		scratch_test(test_space_is_freed_after_the_last_transaction),
		scratch_test(test_reader_slots_run_out_without_damage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
