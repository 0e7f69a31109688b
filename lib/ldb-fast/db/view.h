/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * One snapshot of a store for each outermost read lock, pinned at first use
 * and only if it mirrors the state that stock has locked.
 */
#ifndef LDB_FAST_DB_VIEW_H
#define LDB_FAST_DB_VIEW_H

#include "ldb-fast/db/db.h"

/*
 * FAST_ANSWERED if db->view can be read until the lock ends. The context is
 * switched on.
 */
enum fast_fallback fast_view_begin(struct fast_db *db);
void fast_view_end(struct fast_db *db);

/* Reports any error that reading the snapshot has met, and returns it. */
enum fast_fallback fast_view_check(struct fast_db *db);

/* The row points into the snapshot. These return false on an error too. */
bool fast_view_row(struct fast_db *db, uint32_t id, struct fast_row *row);
bool fast_view_find(struct fast_db *db, struct ldb_val fold,
		    struct fast_row *row);

/* Appends the entries that have this form of an indexed attribute. */
bool fast_view_ids(struct fast_db *db, const char *attribute,
		   struct ldb_val form, struct fast_arena *arena,
		   struct fast_ids *ids);

/* The id of the entry with this objectGUID, or 0. */
uint32_t fast_view_guid_id(struct fast_db *db, const uint8_t *guid);

#endif
