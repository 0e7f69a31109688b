/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Adds finished searches to top and the slow log. */
#ifndef LDB_FAST_MODULES_GATE_REPORT_H
#define LDB_FAST_MODULES_GATE_REPORT_H

#include "ldb-fast/session/request.h"

/* Whether the search is to be timed and reported. */
bool fast_search_is_reported(const struct fast_session *session,
			     const struct ldb_request *req);

void fast_report_search(const struct fast_session *session,
			struct ldb_request *req, const struct fast_tally *tally,
			uint64_t entries, uint64_t nanoseconds);

#endif
