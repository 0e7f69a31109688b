/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The input says which bytes of a store's file to spoil, and where to cut it.
 * A scan then gives an error or the right answer, and a write leaves the heap
 * whole. The store is made in one commit, so no old copy of a block is left to
 * be found: see tests/unit/test_store_damage.c.
 */
#include "tests/fuzz/fuzz.h"

#include <sanitizer/lsan_interface.h>

#include "tests/unit/store_support.h"

#define PAGE (4 * KIB)
#define MAX_EDITS 8

static struct model model;
static struct ldb_val image;
static int fd;

static void prepare(const struct scratch *scratch)
{
	const struct fast_env_options options = {
		.owner = &scratch->owner, .limit = STORE_LIMIT, .create = true};
	struct fast_env *env = NULL;
	struct fast_txn *txn = NULL;
	uint64_t seed = 1;

	require(fast_env_open(scratch->path, &options, &env) == 0);
	txn = store_begin(env, true);
	require(fast_postings_create(txn));
	require(model_change(&model, txn, &seed, 600, 0));
	require(fast_txn_commit(txn) == 0);
	image.length = fast_env_size(env);
	fast_env_close(env, true);

	image.data = malloc(image.length);
	fd = open(scratch->path, O_RDWR);
	require(read(fd, image.data, image.length) == (ssize_t)image.length);
}

static void damage(struct ldb_val input)
{
	require(ftruncate(fd, (off_t)image.length) == 0);
	require(pwrite(fd, image.data, image.length, 0) ==
		(ssize_t)image.length);
	for (unsigned i = 0; i < MAX_EDITS && input.length > 0; i++) {
		size_t page = fuzz_number(&input, 1) % (image.length / PAGE);
		size_t place = fuzz_number(&input, 2);
		uint8_t byte = (uint8_t)fuzz_number(&input, 1);
		/* Half of the edits go to the start of a page. */
		size_t at = page * PAGE + place / 2 % (place % 2 ? PAGE : 160);

		if (byte == 0) {
			require(ftruncate(fd, (off_t)at) == 0);
			return;
		}
		byte ^= image.data[at];
		require(pwrite(fd, &byte, 1, (off_t)at) == 1);
	}
}

static bool answers(struct fast_env *env)
{
	struct fast_txn *txn = NULL;
	struct fast_meta meta;
	bool right = false;

	if (fast_txn_begin(env, false, &txn) != 0) {
		return false;
	}
	right = fast_meta_get(txn, &meta) && meta.version == model.version &&
		model_scan_matches(&model, txn, 0, 1) &&
		model_scan_matches(&model, txn, 2, MODEL_KEYS - 1);
	require(right || txn->error != 0);
	fast_txn_end(txn);
	return right;
}

static void write_some(struct fast_env *env)
{
	struct model changed = model;
	struct fast_txn *txn = NULL;
	uint64_t seed = 2;

	if (fast_txn_begin(env, true, &txn) == 0) {
		model_change(&changed, txn, &seed, 20, 0);
		fast_txn_commit(txn);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fast_env *env = NULL;
	bool right = false;

	if (image.data == NULL) {
		prepare(fuzz_scratch());
	}
	damage(fast_val(data, size));
	/* A call that faults keeps what it had allocated. */
	__lsan_disable();
	if (store_open(fuzz_scratch(), &env) == 0) {
		right = answers(env);
		write_some(env);
		fast_env_close(env, true);
	}
	__lsan_enable();
	require(right || size > 0);
	return 0;
}
