/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Keeps a store in step with one of stock's transactions.
 *
 * Requests are not replayed, since a failed one can be followed by a commit.
 * Each entry that a request names is read before its first change and again
 * before stock prepares, and the store is given the difference.
 *
 * A large transaction gives it the differences so far every few entries, while
 * these are still in the processor's cache. That also bounds its memory.
 *
 * The store's transaction begins while stock's is held, and commits only after
 * stock's has. If anything fails or the process dies in between, the store
 * keeps its old stamp, and so is stale, never wrong. None of these functions
 * can fail a write.
 */
#ifndef LDB_FAST_MAINTAIN_SYNC_H
#define LDB_FAST_MAINTAIN_SYNC_H

#include "ldb-fast/session/file.h"

/*
 * Call before stock gets a write. If it returns true, count that write in
 * file->writes_in_flight until stock has completed it.
 */
bool fast_sync_touch(struct fast_file *file, const struct ldb_request *req);

/* Whether to call fast_sync_catch_up() before the next fast_sync_touch(). */
bool fast_sync_is_behind(const struct fast_file *file);
void fast_sync_catch_up(struct fast_file *file);

/* Call before stock prepares or commits. It does nothing the second time. */
void fast_sync_prepare(struct fast_file *file);

/* Call after stock has committed, or given up. */
void fast_sync_finish(struct fast_file *file, bool committed);

#endif
