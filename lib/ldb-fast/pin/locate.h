/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Finds an entry by its GUID or SID, in all of a DC's partitions. */
#ifndef LDB_FAST_PIN_LOCATE_H
#define LDB_FAST_PIN_LOCATE_H

#include "ldb-fast/session/file.h"

enum fast_identifier {
	FAST_BY_GUID,
	FAST_BY_SID
};

/*
 * Returns how many entries have this binary GUID or whole SID, and sets row to
 * one of them. Returns -1 if the stores can't tell, as in a transaction. Call
 * it only while fast_session_serves() is true.
 */
int fast_locate(struct fast_session *session, enum fast_identifier by,
		struct ldb_val value, bool with_deleted, struct fast_row *row);

#endif
