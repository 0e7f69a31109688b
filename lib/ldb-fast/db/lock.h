/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The context's read lock, which is taken only when stock has to be read.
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
 * Anything else that touches stock settles the lock first: it takes all of
 * stock's locks, through stock's own code and so in stock's own order, while
 * holding none. If the counts are still the same, nothing has changed, and the
 * search goes on. If not, it is spoiled: the gate, which has held back every
 * reply, throws them away and runs the search again under the real lock. Only a
 * search that can be run twice, and whose caller does nothing between replies,
 * is let through without settling.
 *
 * mdb has no such count, and is always locked. Nested locks are only counted.
 */
#ifndef LDB_FAST_DB_LOCK_H
#define LDB_FAST_DB_LOCK_H

#include "ldb-fast/attach/context.h"

/* Return what stock's read_lock and read_unlock return. */
int fast_lock_take(struct fast_context *ctx);
int fast_lock_release(struct fast_context *ctx);

bool fast_lock_settle_now(struct fast_context *ctx);

/* Makes a deferred lock real. False if the search is spoiled. */
static inline bool fast_lock_settle(struct fast_context *ctx)
{
	return ctx->lock.deferred ? fast_lock_settle_now(ctx)
				  : !ctx->lock.spoiled;
}

/*
 * Whether req is the caller's own search on its way down, and is spoiled. A
 * search whose result a module of Samba's collects never is: it may be
 * remembered.
 */
bool fast_lock_dooms(const struct fast_context *ctx,
		     const struct ldb_request *req);

/* A real lock over all the files, for work that is not a search. */
int fast_lock_all(struct fast_context *ctx);
void fast_unlock_all(struct fast_context *ctx);

#endif
