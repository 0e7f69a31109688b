/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * What a search would cost stock. Its plan is that of samba/indexing.h, and our
 * postings say how long its lists are.
 */
#ifndef LDB_FAST_CHECK_COST_H
#define LDB_FAST_CHECK_COST_H

#include "ldb-fast/session/file.h"

/* To read an entry costs as much as to test this many terms on it. */
#define FAST_COST_PER_ENTRY UINT64_C(32)

struct fast_cost {
	uint64_t terms; /* that it could test in the same time */
	bool may_scan;
};

/*
 * Errs on the high side, as far as UINT64_MAX without a snapshot of the file's
 * store. The real lock is held.
 */
struct fast_cost fast_stock_cost(const struct fast_file *file,
				 const struct ldb_search *search);

#endif
