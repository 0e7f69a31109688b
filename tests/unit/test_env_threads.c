/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/store_support.h"

#define THREADS 4

struct readers {
	const struct scratch *scratch;
	struct model model;
};

static void open_and_read(void *arg, unsigned index)
{
	const struct readers *readers = arg;

	for (unsigned i = 0; i < 200; i++) {
		unsigned key = (i + index) % MODEL_KEYS;
		struct fast_env *env = NULL;
		struct fast_txn *txn = NULL;

		require(store_open(readers->scratch, &env) == 0);
		txn = store_begin(env, false);
		require(model_scan_matches(&readers->model, txn, key, key));
		fast_txn_end(txn);
		fast_env_close(env, true);
	}
}

static void test_threads_share_a_store(void **state)
{
	struct readers readers = {.scratch = *state};
	struct fast_env *env = store_create(*state);
	uint64_t seed = 4;

	model_commit(&readers.model, env, &seed, 3000, 0);
	fast_env_close(env, true);
	threads_run(THREADS, open_and_read, &readers);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_threads_share_a_store),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
