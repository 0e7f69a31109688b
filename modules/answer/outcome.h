/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* How a backend search ends: counted, and answered or handed to stock. */
#ifndef LDB_FAST_MODULES_ANSWER_OUTCOME_H
#define LDB_FAST_MODULES_ANSWER_OUTCOME_H

#include "ldb-fast/request/search.h"

/* Counts the search as answered or as left to stock, and explains it. */
void fast_account(const struct fast_search *search);

/*
 * The one way from a backend's modules to stock. search may be NULL, and is
 * counted and freed. Returns what the module's search operation must.
 */
int fast_hand_to_stock(struct ldb_module *module, struct ldb_request *req,
		       struct fast_search *search);

#endif
