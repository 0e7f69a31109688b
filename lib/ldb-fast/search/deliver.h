/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Sends a search's hits to its caller, from a timer as stock does.
 *
 * All that can make a search go to stock has been decided by then, and nothing
 * more is taken from the arena. The caller may free the request in any reply.
 */
#ifndef LDB_FAST_SEARCH_DELIVER_H
#define LDB_FAST_SEARCH_DELIVER_H

#include "ldb-fast/plan/plan.h"

/*
 * Takes the search and the entry reader over, or returns false if out of
 * memory. Should the first entry fail to be read, the request goes on to the
 * module after this one.
 */
bool fast_deliver(struct ldb_module *module, struct fast_search *search,
		  struct fast_entry *entry);

#endif
