/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Makes, publishes and removes the derived files that folder/stores.h names.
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
 * Those three leave what they remove open, in file->retired, since freeing its
 * space takes time. This does so, whichever idle processes have it mapped. Call
 * it once writers no longer wait for the caller.
 */
void fast_store_free_old(struct fast_file *file);

/*
 * Call it after ending a transaction on file->store. If the store was removed
 * meanwhile, freeing its space falls to the last such user.
 */
void fast_store_leave(struct fast_file *file);

#endif
