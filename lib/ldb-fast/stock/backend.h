/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Reads one database file through its stock backend.
 *
 * Unless a function says otherwise, the caller holds that backend's read lock
 * or its transaction. Errors are LDB_ERR_* codes.
 */
#ifndef LDB_FAST_STOCK_BACKEND_H
#define LDB_FAST_STOCK_BACKEND_H

#include "ldb-fast/samba/libldb.h"
#include "ldb-fast/samba/mdb.h"
#include "ldb-fast/util/bytes.h"

/* Names one state of one database file. */
struct fast_stamp {
	uint64_t sequence;
	uint64_t changed;
	uint64_t device;
	uint64_t inode;
};

#define FAST_UNPACK_FLAGS LDB_UNPACK_DATA_FLAG_NO_VALUES_ALLOC

struct fast_backend {
	struct ldb_context *ldb;
	struct ldb_module *module;
	struct tdb_context *tdb;	  /* stock's own handle; NULL for mdb */
	const struct fast_stock_mdb *mdb; /* NULL for tdb, or if not known */
	const char *path;
	uint64_t device;
	uint64_t inode;
	uint64_t modified_when_opened;
	uint64_t size_when_opened;
	bool writing; /* this context has a transaction open on it */
};

/* path is a real path, and outlives the backend. Needs no lock. */
bool fast_backend_init(TALLOC_CTX *mem_ctx, struct fast_backend *backend,
		       struct ldb_module *module, const char *path,
		       bool is_tdb);

/* The file's own read lock, which nests. False if it can't be had. */
bool fast_backend_lock(const struct fast_backend *backend);
void fast_backend_unlock(const struct fast_backend *backend);

/*
 * An empty transaction: it keeps writers out, and leaves the file alone. The
 * caller holds no lock.
 *
 * tdb maps its file afresh for each transaction, and a fault on every record
 * then costs several times as much as reading it with a system call. With
 * unmapped set, tdb does that instead, until its next transaction begins.
 */
int fast_backend_hold(const struct fast_backend *backend, bool unmapped);
void fast_backend_release(const struct fast_backend *backend);

/* Also makes stock notice changed options: call it before reading entries. */
int fast_backend_stamp(const struct fast_backend *backend,
		       struct fast_stamp *stamp);

/* Whether @OPTIONS has checkBaseOnSearch. */
int fast_backend_checks_base(const struct fast_backend *backend, bool *checks);

/* Contexts in one process share a tdb handle, and its transaction. */
static inline bool
fast_backend_in_transaction(const struct fast_backend *backend)
{
	return backend->writing ||
	       (backend->tdb != NULL && tdb_transaction_active(backend->tdb));
}

#define FAST_NO_CHANGE_COUNT (-1)

/*
 * Of the state that the read lock shows, or without that lock, of the latest. A
 * transaction has none.
 */
int64_t fast_backend_change_count(const struct fast_backend *backend);

/* The same, for a transaction that has begun and has written nothing. */
int64_t fast_backend_count_at_start(const struct fast_backend *backend);

/* The file's time alone, or 0. Needs no lock. */
uint64_t fast_backend_modified(const struct fast_backend *backend);

/*
 * One whole entry, or LDB_ERR_NO_SUCH_OBJECT. Its names and values point into
 * one buffer that the message owns, so none of them can be stolen.
 */
int fast_backend_read_dn(TALLOC_CTX *mem_ctx,
			 const struct fast_backend *backend, struct ldb_dn *dn,
			 struct ldb_message **msg);
int fast_backend_read_key(TALLOC_CTX *mem_ctx,
			  const struct fast_backend *backend,
			  struct ldb_val key, struct ldb_message **msg);

/* The key under which stock files the entry. Its data is NULL on failure. */
struct ldb_val fast_backend_key(TALLOC_CTX *mem_ctx,
				const struct fast_backend *backend,
				const struct ldb_message *msg);

/* The message is freed afterwards. Returning false is an error. */
typedef bool (*fast_entry_fn)(void *data, struct ldb_message *msg);

/* Calls fn on the entry with this key, if there is one. */
int fast_backend_visit(const struct fast_backend *backend, struct ldb_val key,
		       fast_entry_fn fn, void *data);

#endif
