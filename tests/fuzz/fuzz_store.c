/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The input says which bytes of a store's headers and values to damage. A scan
 * then gives an error or the right answer, and never a crash. Damage to LMDB's
 * other pages may crash: see tests/unit/test_store_damage.c.
 */
#include "tests/fuzz/fuzz.h"

#include "tests/lib/store_support.h"

#define PAGE (4 * KIB)
#define MAX_EDITS 8
#define HEADER_BYTES 152
#define ROOT_FIELD 128 /* its low byte picks another page of the file */
#define MAX_VALUES 256

static struct model model;
static struct ldb_val image;
static int fd;

/* Where the blocks of postings lie in the file. */
static struct {
	size_t start;
	size_t length;
} values[MAX_VALUES];
static size_t value_count;

static void find_values(struct fast_env *env)
{
	struct fast_txn *txn = store_begin(env, false);
	struct ldb_val payload = {0};
	struct ldb_val key = {0};

	while (fast_txn_get(txn, FAST_POSTINGS, MDB_NEXT, &key, &payload)) {
		/* With its checksum, a value is in the file just once. */
		const size_t length = payload.length + sizeof(uint64_t);
		const uint8_t *at =
			memmem(image.data, image.length,
			       payload.data - sizeof(uint64_t), length);

		require(at != NULL && value_count < MAX_VALUES);
		values[value_count].start = (size_t)(at - image.data);
		values[value_count++].length = length;
	}
	require(value_count > 0);
	fast_txn_end(txn);
}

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

	image.data = malloc(image.length);
	fd = open(scratch->path, O_RDWR);
	require(read(fd, image.data, image.length) == (ssize_t)image.length);
	find_values(env);
	fast_env_close(env, true);
}

/* True if the headers are left whole. */
static bool damage(struct ldb_val input)
{
	bool headers_whole = true;

	require(ftruncate(fd, (off_t)image.length) == 0);
	require(pwrite(fd, image.data, image.length, 0) ==
		(ssize_t)image.length);
	for (unsigned i = 0; i < MAX_EDITS && input.length > 0; i++) {
		size_t which = fuzz_number(&input, 1);
		size_t place = fuzz_number(&input, 2);
		uint8_t byte = (uint8_t)fuzz_number(&input, 1);
		size_t value = which % value_count;
		size_t at =
			values[value].start + place / 2 % values[value].length;

		/* Half of the edits go to a header. */
		if (place % 2 == 0 && place / 2 % HEADER_BYTES != ROOT_FIELD) {
			at = which % 2 * PAGE + place / 2 % HEADER_BYTES;
			headers_whole = false;
		}
		byte ^= image.data[at];
		require(pwrite(fd, &byte, 1, (off_t)at) == 1);
	}
	return headers_whole;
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
	bool headers_whole = false;
	bool right = false;

	if (image.data == NULL) {
		prepare(fuzz_scratch());
	}
	headers_whole = damage(fast_val(data, size));
	if (store_open(fuzz_scratch(), &env) == 0) {
		right = answers(env);
		if (headers_whole) {
			write_some(env);
		}
		fast_env_close(env, true);
	}
	require(right || size > 0);
	return 0;
}
