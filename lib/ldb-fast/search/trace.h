/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Describes backend searches as JSON, for `ldb-fast explain`. */
#ifndef LDB_FAST_SEARCH_TRACE_H
#define LDB_FAST_SEARCH_TRACE_H

#include "ldb-fast/search/search.h"
#include "ldb-fast/util/json.h"

struct fast_trace {
	struct fast_json json; /* inside an open array */
};

void fast_trace_add(struct fast_trace *trace, const struct fast_search *search);

#endif
