/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* What the paging module asks of the backend, through its pblock. */
#ifndef LDB_FAST_REQUEST_PAGE_H
#define LDB_FAST_REQUEST_PAGE_H

#include "ldb-fast/store/records.h"

struct fast_listed {
	uint8_t guid[FAST_GUID_SIZE];
	uint32_t id; /* to try first, in whichever store there is then; or 0 */
};

/* A list of GUIDs in one talloc array. Valid when zeroed, once owner is set. */
struct fast_guids {
	TALLOC_CTX *owner;
	struct fast_listed *items;
	size_t count;
};

struct fast_page {
	/* If set, the backend may add matches to it and not send them. */
	struct fast_guids *found;
	bool is_sorted;	  /* so it may do that only if it sorts them too */
	bool hides_guids; /* put zeroes for one that the caller can't read */

	/*
	 * If not 0, the backend must add the matches to found. But if there are
	 * fewer than this, it sends them instead, and sets sent.
	 */
	size_t send_below;
	bool sent;

	/*
	 * Without found, these entries, in this order, take the place of the
	 * scope. The backend stops at one that it lacks, and says how many it
	 * took.
	 */
	const struct fast_listed *entries;
	size_t count;
	size_t taken;
};

bool fast_guids_add(struct fast_guids *list, const uint8_t *guid, uint32_t id);

#endif
