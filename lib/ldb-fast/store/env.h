/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A side store's LMDB file, and transactions on it.
 *
 * LMDB trusts its file. Its headers are checked before it is opened, and every
 * value begins with 8 bytes of checksum over its key and its payload. Damage to
 * LMDB's other pages can crash the process: see fault/watch.h.
 *
 * Errors are LMDB's or errno values. The first one sticks to its transaction:
 * later calls fail at once, and callers need to check only before they act on
 * what they read.
 *
 * A store's life ends with a mark, a word in the unused part of its first page.
 * A transaction takes a reader slot, even to write, and then reads the mark
 * before any page of a tree. Whoever frees the file's space sets the mark, and
 * then reads the slots. So either the transaction fails, or it is seen and the
 * pages stay. Idle processes keep a valid mapping, of holes.
 */
#ifndef LDB_FAST_STORE_ENV_H
#define LDB_FAST_STORE_ENV_H

#include <errno.h>
#include <lmdb.h>

#include "ldb-fast/shm/segment.h"
#include "ldb-fast/util/bytes.h"
#include "ldb-fast/util/registry.h"

/* Errors with a meaning of their own here. */
#define FAST_ENV_RETIRED ESTALE
#define FAST_ENV_OVERSIZED EOVERFLOW
#define FAST_ENV_UNMAPPABLE EADDRNOTAVAIL

enum fast_tree {
	FAST_RECORDS,  /* keyed by a 32-bit number: see records.h */
	FAST_POSTINGS, /* keyed by a posting: see block.h */
	FAST_TREES
};

struct fast_catalogue;
struct fast_env;

struct fast_txn {
	struct fast_env *env;
	MDB_txn *txn;
	MDB_cursor *cursors[FAST_TREES];
	struct fast_txn *reader; /* of a writer: holds its slot */
	uint32_t last_record;	 /* that was looked for: see records.c */
	bool writable;
	int error;
};

/* Kept beside the mark, so that all of a store's users map the same cache. */
struct fast_cache_sizes {
	uint64_t usual; /* where no setting gives one */
	uint64_t most;	/* that there was room for */
};

struct fast_env_options {
	const struct fast_owner *owner;
	size_t limit;	/* of the map; a new file keeps it for life */
	uint64_t spare; /* address space to leave unmapped */
	bool create;	/* the file must be new */
	struct fast_cache_sizes cache; /* for a new file */
};

int fast_env_open(const char *path, const struct fast_env_options *options,
		  struct fast_env **env);
void fast_env_close(struct fast_env *env, bool obsolete);

/* Where its parsed catalogue is kept: a talloc object, freed on closing. */
struct fast_catalogue **fast_env_catalogue(struct fast_env *env);

struct fast_cache_sizes fast_env_cache_sizes(const struct fast_env *env);

/* The file's size in bytes. */
uint64_t fast_env_size(const struct fast_env *env);

/*
 * The bytes of all the pages, and of those that held data at this process's
 * last commit. The rest are free, or kept for snapshots. Makes no system call.
 */
void fast_env_usage(const struct fast_env *env, uint64_t *all, uint64_t *live);

/*
 * Makes every process's later transactions fail with the error, which is
 * FAST_ENV_OVERSIZED or FAST_ENV_RETIRED.
 */
void fast_env_stop(struct fast_env *env, int error);

/*
 * Frees a retired store's memory, unless a transaction is still open on it.
 * Returns whether it did. Makes no system call if the store is not retired.
 */
bool fast_env_reclaim(struct fast_env *env);

/* Whether the file was removed. False if the process may not look. */
bool fast_env_is_gone(const struct fast_env *env);

/* Whether the error means that the file must be built again. */
bool fast_env_is_damage(int error);

/*
 * A write transaction waits for other processes' writers, so stock's own
 * transaction lock must be held first. A read transaction never waits.
 */
int fast_txn_begin(struct fast_env *env, bool writable, struct fast_txn **out);

/* ENOSPC if the file would grow into the reserve of shm/room.h. */
int fast_txn_commit(struct fast_txn *txn);

void fast_txn_end(struct fast_txn *txn);

/* Records error, unless there is one already. Returns false. */
bool fast_txn_fail(struct fast_txn *txn, int error);

/*
 * Moves the tree's cursor: MDB_SET_KEY, MDB_SET_RANGE or MDB_NEXT. False when
 * nothing is there, or on an error. The key and payload last until the next
 * write or the end of the transaction.
 */
bool fast_txn_get(struct fast_txn *txn, enum fast_tree tree, MDB_cursor_op op,
		  struct ldb_val *key, struct ldb_val *payload);

/* Moves the cursor too. Neither key nor payload may point into the store. */
bool fast_txn_put(struct fast_txn *txn, enum fast_tree tree, struct ldb_val key,
		  struct ldb_val payload);
bool fast_txn_delete(struct fast_txn *txn, enum fast_tree tree,
		     struct ldb_val key);

#endif
