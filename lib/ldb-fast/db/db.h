/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * One database file as one ldb_context has it open: a plain ldb file, a DC's
 * sam.ldb (which holds no entries, and gets no store), or one of its
 * partitions.
 */
#ifndef LDB_FAST_DB_DB_H
#define LDB_FAST_DB_DB_H

#include "ldb-fast/attach/context.h"
#include "ldb-fast/store/update.h"

enum fast_state {
	FAST_STATE_UNKNOWN,
	FAST_STATE_CURRENT,
	FAST_STATE_STALE,
	FAST_STATE_MISSING,
	FAST_STATE_BUILDING,
	FAST_STATE_DAMAGED,
	FAST_STATE_OUTDATED, /* made for another format or schema */
	FAST_STATE_FOREIGN   /* made by a program with other handlers */
};

/* The store as one read lock sees it: see view.h. */
struct fast_view {
	struct fast_txn *txn; /* NULL unless the state is current */
	enum fast_state state;
	uint64_t serial; /* changes when the snapshot ends */
	struct fast_meta meta;

	/* Kept for as long as the store's epoch and version stay. */
	uint64_t odd_epoch;
	uint64_t odd_version;
	struct fast_arena odd_arena;
	struct fast_attrs malformed; /* attributes with such a value */
	struct fast_table odd_names; /* of DN components, each after its kind */
};

struct fast_db {
	struct fast_db *next;
	struct fast_context *ctx;
	struct fast_backend backend;
	uint64_t name; /* a hash of the file's name */

	unsigned read_locks;
	bool writing;
	bool unsynced;		    /* the transaction is not being followed */
	struct fast_sync *sync;	    /* what the transaction has touched */
	struct fast_search *search; /* on its way down the modules */

	/* tdb's own change count, as of the last lock and the last stamp. */
	int64_t locked_count;
	int64_t stamped_count;
	struct fast_stamp stamp;

	struct fast_store store;
	struct fast_handle *cache_handle;
	uid_t opened_as; /* the effective user that looked for the cache */
	struct fast_view view;
	bool time_checked; /* the file's time has once matched the store's */
	uint64_t fitted;   /* names the handlers that the store last fitted */
};

/* Adds the file that stock has just opened. NULL on failure. */
struct fast_db *fast_db_new(TALLOC_CTX *mem_ctx, struct fast_context *ctx,
			    struct ldb_module *stock, const char *path,
			    bool is_tdb);

static inline bool fast_db_has_store(const struct fast_db *db)
{
	return !db->ctx->is_dc || db != db->ctx->dbs;
}

/* NULL while the database is not enabled. */
struct fast_slot *fast_db_slot(const struct fast_db *db);

/* tdb's change count, which needs no lock; -1 for mdb or in a transaction. */
int64_t fast_db_change_count(const struct fast_db *db);

/*
 * The file's stamp under the context's read lock or transaction, or NULL. It
 * settles a deferred lock only if the file has changed since the last call.
 */
const struct fast_stamp *fast_db_stamp(struct fast_db *db);

/*
 * Whether the open store, whose header is meta, mirrors the file with this
 * stamp and suits this context. modified is the file's time, or 0 to read it
 * if it is needed.
 */
enum fast_state fast_db_judge(struct fast_db *db, const struct fast_meta *meta,
			      const struct fast_stamp *stamp,
			      uint64_t modified);

/* The state that a store error amounts to. Damage is made known to all. */
enum fast_state fast_db_failed(struct fast_db *db, int error);

/* Logs a change of state once for all processes, and has it repaired. */
void fast_db_report(struct fast_db *db, enum fast_state state);

const char *fast_state_name(enum fast_state state);

#endif
