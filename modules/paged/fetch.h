/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * One request for a page or a window. The first lists the GUIDs of what
 * matches, and each reads its entries as they are now. Stock sends one base
 * search by GUID for each. So do we for any entry that a batch could not take.
 */
#ifndef LDB_FAST_MODULES_PAGED_FETCH_H
#define LDB_FAST_MODULES_PAGED_FETCH_H

#include "ldb-fast/session/session.h"
#include "modules/paged/cursor.h"

struct fast_paging {
	struct fast_session *session;
	struct ldb_request *req;
	struct ldb_control *control; /* the paging or the VLV one */
	struct fast_cursor *cursor;
	size_t size;				    /* of a page */
	const struct ldb_vlv_req_control *asked;    /* of a window */
	const struct ldb_server_sort_control *sort; /* the same */

	/* Sends the page or the window, once the matches are listed. */
	int (*send)(struct fast_paging *p, struct ldb_extended *response);
	struct fast_page listing;
	bool incomplete; /* a reply could not be listed */

	/*
	 * An error came from the caller's callback. The caller has then dealt
	 * with the request, and must get that same error back.
	 */
	bool refused;
};

/* The search that lists the matches in the cursor. NULL when out of memory. */
struct ldb_request *fast_paging_list(struct fast_paging *p);

/*
 * Lets the backend put that search's matches in the cursor, in place of sending
 * them. False if it can't be asked to. See carrier.h for ours_only.
 */
bool fast_paging_offer(struct fast_paging *p, struct ldb_request *down,
		       bool ours_only);

/*
 * Sends the entries for the next count of the cursor's GUIDs, or as many of
 * them as still match; a view's need only exist.
 */
int fast_paging_fetch(struct fast_paging *p, size_t count);

/*
 * Reads these attributes of the entry at the cursor, and sends nothing. *msg is
 * a talloc child of the request, or NULL.
 */
int fast_paging_peek(const struct fast_paging *p, const char *const *attrs,
		     struct ldb_message **msg);

#endif
