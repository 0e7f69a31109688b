/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Opens and closes the derived files of one database file, in folder.memory:
 *
 *   NAME-EPOCH.store, and its -lock
 *   NAME-EPOCH-SIZE.cache
 *
 * Each build has a new random epoch and so new files, and the control file says
 * which is current. Processes that still have an older one open come to no
 * harm: its stamp no longer matches.
 */
#ifndef LDB_FAST_FOLDER_STORES_H
#define LDB_FAST_FOLDER_STORES_H

#include "ldb-fast/folder/sizes.h"
#include "ldb-fast/shm/tmpfs.h"

/* Opens the current store as file->store, if it gives FAST_STATE_CURRENT. */
enum fast_state fast_store_open(struct fast_file *file);

/* These two are its halves, for a store that is being made. Errors are its. */
int fast_store_open_env(struct fast_file *file, uint64_t epoch, bool create);
int fast_store_finish_opening(struct fast_file *file);

/* Ends the snapshot and any update, and closes file->store. */
void fast_store_close(struct fast_file *file);

/* Looks for the cache again, as the present effective user. */
void fast_store_attach_cache(struct fast_file *file);

/* Whether the store is opened with the session's settings, cache included. */
bool fast_store_follows_settings(const struct fast_file *file);

/* Both are NULL when out of memory. The cache is the open store's. */
char *fast_store_path(TALLOC_CTX *mem_ctx, const struct fast_file *file,
		      uint64_t epoch);
char *fast_cache_path(TALLOC_CTX *mem_ctx, const struct fast_file *file,
		      uint64_t size);

#endif
