/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A connection's read lock, which is taken only when stock has to be read.
 *
 * On a DC, locking and unlocking seven files costs more than a small search.
 * But a search that is answered from a store's snapshot and the cache reads no
 * database file at all, and needs only to know that the snapshot is current.
 *
 * Why that is safe. Each tdb file counts its changes in its header, and a
 * commit changes the count before it returns. We note every file's count while
 * the real lock is held. If all are the same at the next lock, then no commit
 * has finished since, so the state that was locked then is still the latest,
 * and the lock is deferred. A snapshot is used only if its stamp is the one
 * that was read from that state, and cached entries are named by the snapshot.
 * So a deferred search sees exactly one committed state, which was the latest
 * when it began.
 *
 * Anything else that touches stock acquires the lock first: it takes all of
 * stock's locks, through stock's own code and so in stock's own order, while
 * holding none. If the counts are still the same, nothing has changed, and the
 * search goes on. If not, the lock is invalidated: the gate, which has held
 * back every reply, throws them away and runs the search again under a new
 * lock. Only a search that can be run twice, and whose caller does nothing
 * between replies, is let through without acquiring.
 *
 * To read a few records of one file, such as a logon's secrets, it is enough to
 * lock that file alone and find its count the same. No other lock is held or
 * asked for meanwhile, so that can't deadlock, and the lock stays deferred.
 *
 * On mdb the count is LMDB's transaction id. A read lock there does not keep
 * writers out, so what we note is the id of the lock's own snapshot. A commit
 * puts its id in the file before any reader can see it, so an equal id again
 * means that the noted state is the latest.
 *
 * Nested locks are only counted.
 */
#ifndef LDB_FAST_SESSION_LOCK_H
#define LDB_FAST_SESSION_LOCK_H

#include "ldb-fast/stock/backend.h"

/*
 *   FREE -> DEFERRABLE -> DEFERRED -> HELD, INVALIDATED or FAILED -> FREE
 *   FREE or DEFERRABLE -> HELD or IN_TRANSACTION -> FREE
 *   FREE -> LOST -> FREE
 */
enum fast_lock_state {
	FAST_LOCK_FREE,
	FAST_LOCK_DEFERRABLE, /* free, and the gate is about to take it */
	FAST_LOCK_DEFERRED,
	FAST_LOCK_HELD,
	FAST_LOCK_IN_TRANSACTION, /* so stock locked nothing */
	FAST_LOCK_INVALIDATED, /* held, on a later state than has been read */
	FAST_LOCK_FAILED,      /* as that, but stock's lock could not be had */
	FAST_LOCK_LOST	       /* free, though its caller thinks it held */
};

struct fast_lock;

/* Stock's locks are those of the module's next. NULL when out of memory. */
struct fast_lock *fast_lock_new(TALLOC_CTX *mem_ctx, struct ldb_module *module);

/* The files that it covers. False when out of memory. */
bool fast_lock_add_file(struct fast_lock *lock,
			const struct fast_backend *backend);
void fast_lock_remove_file(struct fast_lock *lock,
			   const struct fast_backend *backend);

/* Makes the next lock a real one. */
void fast_lock_forget_counts(struct fast_lock *lock);

/*
 * Notes the change counts again, for a held lock that did not cover every file
 * when it was taken.
 */
void fast_lock_recount(struct fast_lock *lock);

/*
 * The change count of the state that is read under the lock, or else of the
 * file's latest state.
 */
int64_t fast_lock_change_count(const struct fast_lock *lock,
			       const struct fast_backend *backend);

/* Lets the next fast_lock_take() defer, if the lock is free. */
void fast_lock_allow_deferral(struct fast_lock *lock);

/* Return what stock's read_lock and read_unlock return. */
int fast_lock_take(struct fast_lock *lock);
int fast_lock_release(struct fast_lock *lock);

/* Makes a deferred lock real. Returns fast_lock_is_valid(). */
bool fast_lock_acquire(struct fast_lock *lock);

/* As fast_backend_read_key(), with as little locking as keeps the lock valid.
 */
int fast_lock_read(struct fast_lock *lock, TALLOC_CTX *mem_ctx,
		   const struct fast_backend *backend, struct ldb_val key,
		   struct ldb_message **msg);

/* False if what has been read under it may be of two states. */
bool fast_lock_is_valid(const struct fast_lock *lock);

/*
 * Makes the outermost lock real and valid. One that is not valid is released
 * and taken again through the modules below top, so that they load the new
 * state, a schema included. If that fails it is lost, and this returns why.
 */
int fast_lock_renew(struct fast_lock *lock, struct ldb_module *top);

enum fast_lock_state fast_lock_state(const struct fast_lock *lock);
unsigned fast_lock_depth(const struct fast_lock *lock);

#endif
