/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Reads and changes the posting tree. Errors stick to the transaction, and a
 * transaction has one cursor for its scans.
 */
#ifndef LDB_FAST_STORE_POSTINGS_H
#define LDB_FAST_STORE_POSTINGS_H

#include "ldb-fast/util/idset.h"
#include "ldb-fast/store/block.h"
#include "ldb-fast/store/env.h"

struct fast_scan {
	struct fast_txn *txn;
	struct fast_block block;
	struct ldb_val from;
	struct ldb_val to;
	bool shares_cursor; /* set it if anything else reads between runs */
	bool started;
	bool done;
};

/* Changes gathered for one fast_postings_apply(). Valid when zeroed. */
struct fast_batch {
	struct fast_arena arena;
	struct fast_posting *postings;
	size_t count;
	size_t room;
	bool failed; /* memory ran out */
};

/* Scans the keys from from to to, both included. They must outlive the scan. */
void fast_scan_start(struct fast_scan *scan, struct fast_txn *txn,
		     struct ldb_val from, struct ldb_val to);

/* The same, over runs in a block's format that are kept in memory. */
void fast_scan_start_in(struct fast_scan *scan, struct fast_txn *txn,
			struct ldb_val runs, struct ldb_val from,
			struct ldb_val to);

/* A key with many ids comes as several runs. False at the end. */
bool fast_scan_next(struct fast_scan *scan, struct fast_id_run *run);

/* Appends the ids under one key. */
bool fast_postings_get(struct fast_txn *txn, struct ldb_val key,
		       struct fast_arena *arena, struct fast_ids *ids);

/* The lowest id under a key, or 0. */
uint32_t fast_postings_first(struct fast_txn *txn, struct ldb_val key);

bool fast_postings_has(struct fast_txn *txn, struct ldb_val key, uint32_t id);

/* Writes the one empty block of a new store. */
bool fast_postings_create(struct fast_txn *txn);

/* Copies the key. change is +1 or -1. */
void fast_batch_add(struct fast_batch *batch, struct ldb_val key, uint32_t id,
		    int change);
/* Sorts the batch, and drops each addition that meets its removal. */
void fast_batch_normalise(struct fast_batch *batch);
void fast_batch_clear(struct fast_batch *batch);
void fast_batch_free(struct fast_batch *batch);

/*
 * Applies and empties the batch. Changes that cancel touch no block, and
 * removing a posting that is not there is damage.
 */
bool fast_postings_apply(struct fast_txn *txn, struct fast_batch *batch);

#endif
