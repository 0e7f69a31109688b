/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The input spoils blocks but leaves their checksums sound, then reads and
 * changes the postings. That reaches what lies behind the checksum: reading and
 * merging blocks whose bounds, order and counts are wrong.
 */
#include "tests/fuzz/fuzz.h"

#include "tests/lib/store_support.h"

#define MAX_STEPS 16

/* Takes a block's place, or with fresh bytes for a bound, adds a block. */
static void spoil_block(struct fast_txn *txn, struct ldb_val *input,
			const struct fast_posting *near, bool fresh_bound)
{
	uint8_t bound[FAST_BOUND_MAX];
	struct ldb_val key = fast_bound_write(bound, near);
	struct ldb_val payload = {0};
	size_t at = 0;

	if (!fast_txn_get(txn, FAST_POSTINGS, MDB_SET_RANGE, &key, &payload) ||
	    payload.length == 0) {
		return;
	}
	key = fresh_bound ? fast_bound_write(bound, near)
			  : fast_val(memcpy(bound, key.data, key.length),
				     key.length);
	payload.data = talloc_memdup(NULL, payload.data, payload.length);
	at = fuzz_number(input, 2) % payload.length;
	payload.data[at] ^= (uint8_t)fuzz_number(input, 1);
	payload.length -= fuzz_number(input, 1) / 240 * at;
	fast_txn_put(txn, FAST_POSTINGS, key, payload);
	talloc_free(payload.data);
}

static void scan_from(struct fast_txn *txn, struct ldb_val from)
{
	struct fast_arena arena = {0};
	struct fast_ids ids = {0};
	struct fast_id_run run;
	struct fast_scan scan;

	fast_scan_start(&scan, txn, from, model_key(MODEL_KEYS - 1));
	while (fast_scan_next(&scan, &run)) {
		require(run.key.length <= FAST_KEY_MAX);
		require(fast_ids_append(&arena, &ids, run.ids, run.count));
	}
	fast_arena_free(&arena);
}

static void take_step(struct fast_txn *txn, struct ldb_val *input)
{
	unsigned step = fuzz_number(input, 1) % 6;
	struct ldb_val key = model_key(fuzz_number(input, 1) % MODEL_KEYS);
	const struct fast_posting posting = {
		.key = key.data,
		.len = (uint8_t)key.length,
		.id = 1 + fuzz_number(input, 2) % MODEL_IDS,
	};
	struct fast_batch batch = {0};

	if (step < 2) {
		spoil_block(txn, input, &posting, step == 1);
	} else if (step < 4) {
		fast_batch_add(&batch, key, posting.id, step == 2 ? 1 : -1);
		fast_postings_apply(txn, &batch);
		fast_batch_free(&batch);
	} else if (step == 4) {
		fast_postings_has(txn, key, posting.id);
		fast_postings_first(txn, key);
	} else {
		scan_from(txn, key);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct fast_env *env;
	struct ldb_val input = fast_val(data, size);
	struct fast_txn *txn = NULL;

	if (env == NULL) {
		struct model model = {0};
		uint64_t seed = 1;

		env = store_create(fuzz_scratch());
		model_commit(&model, env, &seed, 600, 0);
	}
	txn = store_begin(env, true);
	for (unsigned i = 0; i < MAX_STEPS && input.length > 0; i++) {
		take_step(txn, &input);
	}
	require(txn->error == 0 || fast_env_is_damage(txn->error));
	fast_txn_end(txn);
	return 0;
}
