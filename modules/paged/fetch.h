/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Reads a page's entries as they are now. Stock sends one base search by GUID
 * for each. So do we for any entry that a batch could not take.
 */
#ifndef LDB_FAST_MODULES_PAGED_FETCH_H
#define LDB_FAST_MODULES_PAGED_FETCH_H

#include "ldb-fast/session/session.h"
#include "modules/paged/cursor.h"

/*
 * Sends req the entries for the next count of the cursor's GUIDs, or as many of
 * them as still match; a view's need only exist.
 *
 * Sets *refused if the error is that of the caller's callback. The caller has
 * then dealt with the request, and must get that same error back.
 */
int fast_page_fetch(struct fast_session *session, struct fast_cursor *cursor,
		    struct ldb_request *req, size_t count, bool *refused);

/*
 * Reads these attributes of the entry at the cursor, and sends nothing. *msg is
 * a talloc child of req, or NULL.
 */
int fast_page_peek(struct fast_session *session, struct fast_cursor *cursor,
		   struct ldb_request *req, const char *const *attrs,
		   struct ldb_message **msg);

#endif
