/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Sends a search's hits to its caller, from a timer as stock does.
 *
 * All that can make a search go to stock has been decided by then, and nothing
 * more is taken from the arena. The caller may free the request in any reply.
 */
#ifndef LDB_FAST_MODULES_ANSWER_DELIVER_H
#define LDB_FAST_MODULES_ANSWER_DELIVER_H

#include "ldb-fast/plan/plan.h"

/*
 * Takes the search over, or returns false if out of memory. Should the first
 * entry fail to be read, the search is still handed to stock.
 */
bool fast_deliver(struct ldb_module *module, struct fast_search *search);

#endif
