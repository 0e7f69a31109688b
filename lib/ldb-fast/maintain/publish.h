/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Makes, publishes and removes the derived files that session/stores.h names.
 */
#ifndef LDB_FAST_MAINTAIN_PUBLISH_H
#define LDB_FAST_MAINTAIN_PUBLISH_H

#include "ldb-fast/session/file.h"

/* Makes an empty store as file->store, unknown to others. An error number. */
int fast_store_create(struct fast_file *file, struct ldb_val catalogue,
		      const struct fast_stamp *stamp);

/* Makes file->store the current store, and removes all others. */
void fast_store_publish(struct fast_file *file);

/* Leaves the file with no store and no cache. */
void fast_store_withdraw(struct fast_file *file);

/* Removes a store that fast_store_create() made, published or not. */
void fast_store_discard(struct fast_file *file);

/*
 * Whoever closes a removed store last waits while its disk space is freed. A
 * build keeps the old one open, so that this falls to it, and when it holds no
 * lock, unless an idle process has the store open for longer. The descriptor
 * may be -1.
 */
int fast_store_keep_old(struct fast_file *file);
void fast_store_free_old(int descriptor);

#endif
