/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The derived files of one database file:
 *
 *   FOLDER/NAME-EPOCH.store, and its -lock
 *   SHM/ldb-fast-FOLDERHASH-NAME-EPOCH-SIZE, the entry cache
 *
 * Each build has a new random epoch and so new files, and the control file says
 * which is current. Processes that still have an older one open come to no
 * harm: its stamp no longer matches.
 */
#ifndef LDB_FAST_DB_FILES_H
#define LDB_FAST_DB_FILES_H

#include "ldb-fast/db/db.h"

/* Opens the current store as db->store. FAST_STATE_CURRENT means it is open. */
enum fast_state fast_files_open(struct fast_db *db);

/* Ends the view and any update, and closes db->store. */
void fast_files_close(struct fast_db *db);

/* Closes db->store if it was replaced, so that its disk space is freed. */
void fast_files_tidy(struct fast_db *db);

/* Makes an empty store as db->store, unknown to others. An error number. */
int fast_files_create(struct fast_db *db, struct ldb_val catalogue,
		      const struct fast_stamp *stamp);

/* Makes db->store the current store, and removes all others. */
void fast_files_publish(struct fast_db *db);

/*
 * Whoever closes a removed store last waits while its disk space is freed. A
 * build pins the old one, so that this falls to it, and when it holds no lock,
 * unless an idle process has the store open for longer. The pin may be -1.
 */
int fast_files_pin(struct fast_db *db);
void fast_files_unpin(int pin);

/* Leaves the file with no store and no cache. */
void fast_files_withdraw(struct fast_db *db);

/* Removes a store that fast_files_create() made, published or not. */
void fast_files_discard(struct fast_db *db);

char *fast_files_store_path(TALLOC_CTX *mem_ctx, const struct fast_db *db,
			    uint64_t epoch);

#endif
