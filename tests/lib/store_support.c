/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/store_support.h"

#define KEYS_PER_TAG 6

struct ldb_val model_key(unsigned number)
{
	static const struct {
		uint8_t length;
		uint8_t filler;
	} shapes[KEYS_PER_TAG] = {
		{1, 0},	   {2, 0},    {5, 0},
		{12, 'x'}, {3, 0xff}, {FAST_KEY_MAX, 0xff},
	};
	static uint8_t keys[MODEL_KEYS][FAST_KEY_MAX];
	uint8_t *key = keys[number];

	if (key[0] == 0) {
		memset(key, shapes[number % KEYS_PER_TAG].filler, FAST_KEY_MAX);
		key[0] = (uint8_t)('A' + number / KEYS_PER_TAG);
	}
	return fast_val(key, shapes[number % KEYS_PER_TAG].length);
}

static bool put_version(struct fast_txn *txn, uint64_t version)
{
	const struct fast_meta meta = {.format = FAST_FORMAT,
				       .version = version};

	return fast_meta_put(txn, &meta);
}

struct fast_env *store_create(const struct scratch *scratch)
{
	const struct fast_env_options options = {
		.owner = &scratch->owner, .limit = STORE_LIMIT, .create = true};
	struct fast_env *env = NULL;
	struct fast_txn *txn = NULL;

	require(fast_env_open(scratch->path, &options, &env) == 0);
	txn = store_begin(env, true);
	require(fast_postings_create(txn) && put_version(txn, 0));
	require(fast_txn_commit(txn) == 0);
	return env;
}

int store_open(const struct scratch *scratch, struct fast_env **env)
{
	const struct fast_env_options options = {.owner = &scratch->owner,
						 .limit = STORE_LIMIT};

	return fast_env_open(scratch->path, &options, env);
}

struct fast_txn *store_begin(struct fast_env *env, bool writable)
{
	struct fast_txn *txn = NULL;

	require(fast_txn_begin(env, writable, &txn) == 0);
	return txn;
}

bool model_change(struct model *model, struct fast_txn *txn, uint64_t *seed,
		  unsigned changes, unsigned removals)
{
	struct fast_batch batch = {0};
	bool ok = false;

	for (unsigned i = 0; i < changes; i++) {
		/* Low keys span many blocks, and high ones share a block. */
		unsigned key = (unsigned)random_below(
			seed, 1 + random_below(seed, MODEL_KEYS));
		uint32_t id = 1 + (uint32_t)random_below(seed, MODEL_IDS);
		int change = random_below(seed, 100) < removals ? -1 : 1;
		uint8_t *count = &model->counts[key][id];

		if (*count != (change < 0 ? 0 : UINT8_MAX)) {
			*count = (uint8_t)(*count + change);
			fast_batch_add(&batch, model_key(key), id, change);
		}
	}
	ok = fast_postings_apply(txn, &batch) &&
	     put_version(txn, ++model->version);
	fast_batch_free(&batch);
	return ok;
}

void model_commit(struct model *model, struct fast_env *env, uint64_t *seed,
		  unsigned changes, unsigned removals)
{
	struct fast_txn *txn = store_begin(env, true);

	require(model_change(model, txn, seed, changes, removals));
	require(fast_txn_commit(txn) == 0);
}

/* Takes the next posting from a scan. False if it is not the one given. */
static bool take(struct fast_scan *scan, struct fast_id_run *run, unsigned key,
		 uint32_t id)
{
	if (run->count == 0 && !fast_scan_next(scan, run)) {
		return false;
	}
	if (run->count == 0 || !fast_same(run->key, model_key(key)) ||
	    fast_load32(run->ids) != id) {
		return false;
	}
	run->ids += sizeof(id);
	run->count--;
	return true;
}

bool model_scan_matches(const struct model *model, struct fast_txn *txn,
			unsigned from, unsigned to)
{
	struct fast_id_run run = {0};
	struct fast_scan scan;

	fast_scan_start(&scan, txn, model_key(from), model_key(to));
	for (unsigned key = from; key <= to; key++) {
		for (uint32_t id = 1; id <= MODEL_IDS; id++) {
			for (unsigned i = 0; i < model->counts[key][id]; i++) {
				if (!take(&scan, &run, key, id)) {
					return false;
				}
			}
		}
	}
	return run.count == 0 && !fast_scan_next(&scan, &run) &&
	       txn->error == 0;
}

static bool key_matches(const struct model *model, struct fast_txn *txn,
			unsigned key)
{
	const uint8_t *counts = model->counts[key];
	uint32_t probe = 1 + (key * 37 + (uint32_t)model->version) % MODEL_IDS;
	struct fast_arena arena = {0};
	struct fast_ids ids = {0};
	bool same = fast_postings_get(txn, model_key(key), &arena, &ids);
	uint32_t at = 0;

	for (uint32_t id = 1; same && id <= MODEL_IDS; id++) {
		for (unsigned i = 0; same && i < counts[id]; i++) {
			same = at < ids.count && ids.ids[at++] == id;
		}
	}
	same = same && at == ids.count &&
	       fast_postings_first(txn, model_key(key)) ==
		       (at == 0 ? 0 : ids.ids[0]) &&
	       fast_postings_has(txn, model_key(key), probe) ==
		       (counts[probe] > 0);
	fast_arena_free(&arena);
	return same;
}

bool model_matches(const struct model *model, struct fast_txn *txn)
{
	struct fast_meta meta;

	if (!fast_meta_get(txn, &meta) || meta.version != model->version) {
		return false;
	}
	for (unsigned key = 0; key < MODEL_KEYS; key++) {
		if (!key_matches(model, txn, key)) {
			return false;
		}
	}
	return model_scan_matches(model, txn, 0, MODEL_KEYS - 1);
}
