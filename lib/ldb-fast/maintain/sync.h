/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Keeps a store in step with one of stock's transactions.
 *
 * Requests are not replayed, since a failed one can be followed by a commit.
 * Each entry that a request names is read before its first change and again
 * before stock prepares, and the store is given the difference.
 *
 * The store's transaction begins while stock's is held, and commits only after
 * stock's has. If anything fails or the process dies in between, the store
 * keeps its old stamp, and so is stale, never wrong. None of these functions
 * can fail a write.
 */
#ifndef LDB_FAST_MAINTAIN_SYNC_H
#define LDB_FAST_MAINTAIN_SYNC_H

#include "ldb-fast/session/file.h"

/* Call before stock gets a request that names dn: see fast_touched_add(). */
void fast_sync_touch(struct fast_file *file, struct ldb_dn *dn, bool replaces);

/* Call before stock prepares or commits. It does nothing the second time. */
void fast_sync_prepare(struct fast_file *file);

/* Call after stock has committed, or given up. */
void fast_sync_finish(struct fast_file *file, bool committed);

#endif
