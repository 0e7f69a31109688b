/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * What a search would cost stock. Its plan follows from the filter and
 * @INDEXLIST, and our postings say how long its lists are.
 */
#ifndef LDB_FAST_CHECK_COST_H
#define LDB_FAST_CHECK_COST_H

#include "ldb-fast/snapshot/snapshot.h"

/* To read an entry costs as much as to test this many terms on it. */
#define FAST_COST_PER_ENTRY UINT64_C(32)

/*
 * Errs on the high side, and is UINT64_MAX without a snapshot of file's store.
 * The real lock is held.
 */
uint64_t fast_stock_cost(const struct fast_snapshot *snapshot,
			 const struct ldb_search *search);

#endif
