/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* A side store, and a table of counts that says what it should hold. */
#ifndef LDB_FAST_TESTS_STORE_SUPPORT_H
#define LDB_FAST_TESTS_STORE_SUPPORT_H

#include "ldb-fast/store/postings.h"
#include "ldb-fast/store/records.h"
#include "tests/lib/support.h"

#define MODEL_KEYS 48
#define MODEL_IDS 400
#define STORE_LIMIT (64 * MIB)

/* Valid, and empty, when zeroed. */
struct model {
	uint8_t counts[MODEL_KEYS][MODEL_IDS + 1]; /* of each posting */
	uint64_t version;
};

/* Keys ascend with their number. Some are prefixes, and some the longest. */
struct ldb_val model_key(unsigned number);

/* Makes a store that holds an empty model. */
struct fast_env *store_create(const struct scratch *scratch);
int store_open(const struct scratch *scratch, struct fast_env **env);
struct fast_txn *store_begin(struct fast_env *env, bool writable);

/*
 * Makes random changes to the model, of which about removals in 100 try to
 * remove, and the same to the store. False if the transaction failed.
 */
bool model_change(struct model *model, struct fast_txn *txn, uint64_t *seed,
		  unsigned changes, unsigned removals);

/* As model_change(), in a transaction of its own that must commit. */
void model_commit(struct model *model, struct fast_env *env, uint64_t *seed,
		  unsigned changes, unsigned removals);

/* Whether a scan of these keys gives just what the model has, in order. */
bool model_scan_matches(const struct model *model, struct fast_txn *txn,
			unsigned from, unsigned to);

/* Whether the header and every way to read the postings give the model. */
bool model_matches(const struct model *model, struct fast_txn *txn);

#endif
