/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * How many entries stock would test for a search. Its plan is that of
 * samba/indexing.h, and our postings say how long its lists are.
 *
 * Hidden entries count, as they do in stock's time. Only what stock itself
 * looks up is looked up here: see mask.h.
 */
#ifndef LDB_FAST_PLAN_STOCK_H
#define LDB_FAST_PLAN_STOCK_H

#include "ldb-fast/samba/indexing.h"
#include "ldb-fast/session/file.h"

/*
 * For a search that is no base search, of a file that has a snapshot. Any
 * number above limit stands for all that are, and FAST_STOCK_SCANS for a scan.
 * A list that we can't count is taken to have the length unknown.
 */
uint64_t fast_stock_listed(const struct fast_file *file,
			   const struct ldb_search *search, uint64_t limit,
			   uint64_t unknown);

#endif
