/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * One database file as one ldb_context has it open: a plain ldb file, a DC's
 * sam.ldb (which holds no entries, and gets no store), or one of its
 * partitions.
 */
#ifndef LDB_FAST_SESSION_FILE_H
#define LDB_FAST_SESSION_FILE_H

#include "ldb-fast/session/session.h"
#include "ldb-fast/snapshot/snapshot.h"

/* Of a file's store. */
enum fast_state {
	FAST_STATE_UNKNOWN,
	FAST_STATE_CURRENT,
	FAST_STATE_STALE,
	FAST_STATE_MISSING,
	FAST_STATE_BUILDING,
	FAST_STATE_DAMAGED,
	FAST_STATE_OUTDATED,	 /* made for another format */
	FAST_STATE_FOREIGN,	 /* made by a program with other handlers */
	FAST_STATE_OTHER_SCHEMA, /* so it may hold what is now confidential */
	FAST_STATE_OVERSIZED,
	FAST_STATE_STOCK /* the file is left to stock, and has no store */
};

struct fast_file {
	struct fast_file *next;
	struct fast_session *session;
	struct fast_backend backend;
	uint64_t name;	    /* a hash of the file's name */
	bool left_to_stock; /* BIND writes it, so its store is never built */

	/* The last stamp read, and the file's change count at the time. */
	struct fast_stamp stamp;
	int64_t stamped_count;

	/* The open store: see folder/stores.h. */
	struct fast_store store;
	struct fast_handle *cache_handle;
	unsigned closings;	 /* so far. Each ends the store's updates. */
	uint64_t examined_epoch; /* of the last that it opened, or tried to */
	uid_t opened_as;	 /* the effective user that opened it */
	bool newly_opened;	 /* maintain/ has yet to see it */
	bool time_checked; /* the file's time has once matched the store's */
	uint64_t fitted;   /* names the handlers that the store last fitted */

	unsigned map_doublings; /* since a build found its map too small */
	bool without_cache;	/* since a build found no room beside one */
	int error; /* why the store could not be used, for maintain/ to see */
	TALLOC_CTX *retired; /* see maintain/publish.h */

	/* Of a schema partition: its fingerprint, and the stamp's hash. */
	uint64_t schema_fingerprint;
	uint64_t fingerprinted_stamp;

	/* GUIDs and SIDs that no entry had, in the state with this stamp. */
	struct fast_table absent;
	struct fast_stamp absent_stamp;

	/* See pin/reads.h. */
	struct fast_seen {
		struct fast_stamp stamp;
		uint64_t epoch;
		uint64_t since; /* the first state that had both */
	} seen;
	size_t unnoted_reads;

	/* For one read lock: see pin/pin.h. */
	unsigned read_locks;
	enum fast_state state;
	struct fast_snapshot snapshot;

	/* For one transaction: see maintain/sync.h. */
	char *found_base; /* before its first write: see answer/elsewhere.h */
	bool has_written;
	unsigned writes_in_flight; /* that stock has, and has not completed */
	struct fast_sync *sync;
	bool unsynced; /* it is not being followed */
};

static inline bool fast_file_has_store(const struct fast_file *file)
{
	return !file->session->stack.is_dc || file != file->session->files;
}

/* The first file that has a store. The rest follow it. */
static inline struct fast_file *
fast_files_with_stores(const struct fast_session *session)
{
	return session->stack.is_dc ? session->files->next : session->files;
}

static inline bool fast_session_is_writing(const struct fast_session *session)
{
	return session->files->backend.writing;
}

/* False while a DC is still starting, and has no schema to match with. */
bool fast_session_is_ready(struct fast_session *session);

/* NULL while the database is not enabled. */
struct fast_slot *fast_file_slot(const struct fast_file *file);

/*
 * The file's stamp under the context's read lock or transaction, or NULL. It
 * acquires a deferred lock only if the file has changed since the last call.
 */
const struct fast_stamp *fast_file_stamp(struct fast_file *file);

/* The state that a store's error amounts to. */
enum fast_state fast_state_of_error(int error);

const char *fast_state_name(enum fast_state state);
const char *fast_state_cause(enum fast_state state);

/* NULL unless the error means that a process ran out of something. */
const char *fast_shortage_cause(int error);

/* The size of the database file, or 0 if it can't be told. */
uint64_t fast_file_size(const struct fast_file *file);

#endif
