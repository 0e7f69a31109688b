/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Adds finished searches and transactions to top and the slow log. */
#ifndef LDB_FAST_MODULES_GATE_REPORT_H
#define LDB_FAST_MODULES_GATE_REPORT_H

#include "ldb-fast/session/request.h"

/* Whether the search is to be timed and reported. */
bool fast_search_is_reported(const struct fast_session *session,
			     const struct ldb_request *req);

void fast_report_search(struct fast_session *session, struct ldb_request *req,
			const struct fast_tally *tally, uint64_t entries,
			uint64_t nanoseconds, bool checked);

/* These pass the operation on to the gate's next module, and time it. */
int fast_report_start(struct ldb_module *gate);
int fast_report_write(struct ldb_module *gate, struct ldb_request *req);
int fast_report_commit(struct ldb_module *gate);
int fast_report_cancel(struct ldb_module *gate);

#endif
