/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The open paged searches and views of one connection. A cursor is a list of
 * GUIDs: it holds no lock and relies on no store, so it outlives both.
 */
#ifndef LDB_FAST_MODULES_PAGED_CURSOR_H
#define LDB_FAST_MODULES_PAGED_CURSOR_H

#include "ldb-fast/request/page.h"

/* It is the talloc parent of the cursors that are kept. Empty when zeroed. */
struct fast_cursors {
	struct fast_cursor *newest;
	uint32_t last_number;
};

struct fast_cursor {
	struct fast_cursors *list;
	struct fast_cursor *older;
	bool is_view;
	char cookie[16];     /* of a paged search */
	uint32_t context_id; /* of a view */

	/* What each later page must repeat. */
	char *filter;
	const char **attrs;
	struct ldb_control **controls; /* those that each entry is read with */

	struct fast_guids guids;
	size_t position;
	size_t sent;	  /* counts the entries that were still there */
	char **referrals; /* not yet sent; a talloc array */
	struct ldb_control **response;
	bool kept;
};

/*
 * It borrows req's controls, and is a child of mem_ctx that no cookie finds,
 * until it is kept. NULL when out of memory.
 */
struct fast_cursor *fast_cursor_open(TALLOC_CTX *mem_ctx,
				     struct fast_cursors *list,
				     struct ldb_request *req, bool is_view);

/* After a page: takes the controls over, as Samba does, and joins the list. */
void fast_cursor_keep(struct fast_cursor *cursor);

/* Samba's cookies are numbers, and ours never are. paged has a cookie. */
bool fast_cookie_is_ours(const struct ldb_paged_control *paged);

/* Finds the cursor that req continues, or returns the error that stock gives.
 */
int fast_cursor_resume(struct fast_cursors *list, struct ldb_request *req,
		       const struct ldb_paged_control *paged,
		       struct fast_cursor **cursor);

/* NULL if no view has this id. */
struct fast_cursor *fast_cursor_find_view(struct fast_cursors *list,
					  uint32_t context_id);

bool fast_cursor_add_referral(struct fast_cursor *cursor, char *referral);

/* Sends each only once. An error is that of the caller's callback. */
int fast_cursor_send_referrals(struct fast_cursor *cursor,
			       struct ldb_request *req);

/*
 * The controls that end a page or a window: those of the listing, and then one
 * that takes this data. NULL when out of memory.
 */
struct ldb_control **fast_cursor_response(TALLOC_CTX *mem_ctx,
					  const struct fast_cursor *cursor,
					  const char *oid, void *data);

#endif
