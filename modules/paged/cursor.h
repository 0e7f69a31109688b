/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The open paged searches of one connection. A cursor is a list of GUIDs: it
 * holds no lock and nothing of a store, so it outlives both.
 */
#ifndef LDB_FAST_MODULES_PAGED_CURSOR_H
#define LDB_FAST_MODULES_PAGED_CURSOR_H

#include "ldb-fast/request/page.h"

/* As in Samba, a new cursor beyond these ends the one used longest ago. */
#define FAST_CURSORS_MAX 10

struct fast_cursors {
	struct fast_cursor *newest;
	uint32_t last_number;
};

struct fast_cursor {
	struct fast_cursors *list;
	struct fast_cursor *older;
	char cookie[16];

	/* What each later request must repeat. */
	char *filter;
	const char **attrs;
	struct ldb_control **controls; /* but those for paging and ASQ */

	struct fast_guids guids;
	size_t position;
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
				     struct ldb_request *req);

/* After a page: takes the controls over, as Samba does, and joins the list. */
void fast_cursor_keep(struct fast_cursor *cursor);

/* Samba's cookies are numbers, and ours never are. paged has a cookie. */
bool fast_cookie_is_ours(const struct ldb_paged_control *paged);

/* Finds the cursor that req continues, or returns the error that stock gives.
 */
int fast_cursor_resume(struct fast_cursors *list, struct ldb_request *req,
		       const struct ldb_paged_control *paged,
		       struct fast_cursor **cursor);

bool fast_cursor_add_referral(struct fast_cursor *cursor, char *referral);

/* The controls that end a page. NULL when out of memory. */
struct ldb_control **fast_cursor_response(TALLOC_CTX *mem_ctx,
					  const struct fast_cursor *cursor,
					  bool more);

#endif
