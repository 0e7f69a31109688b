/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Keeps a check's searches from holding up a client or a writer.
 *
 * ldb-fast's own loops look at the request's deadline. Stock's can't be stopped
 * within a second, so it gets no search after the deadline, and none for which
 * it would read many entries.
 */
#ifndef LDB_FAST_CHECK_BUDGET_H
#define LDB_FAST_CHECK_BUDGET_H

#include "ldb-fast/session/file.h"

/* The deadline once a search is refused. A module may swallow that error. */
#define FAST_DEADLINE_REFUSED 1

/*
 * Whether req may go to file's stock backend. Always true outside a check. If
 * not, the deadline is FAST_DEADLINE_REFUSED. It also notes in the tally
 * whether stock may scan a tdb file. The real lock is held.
 */
bool fast_budget_admits(struct fast_file *file, struct ldb_request *req);

#endif
