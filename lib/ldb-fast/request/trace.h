/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Where the searches that `ldb-fast explain` makes are described. */
#ifndef LDB_FAST_REQUEST_TRACE_H
#define LDB_FAST_REQUEST_TRACE_H

#include "ldb-fast/util/json.h"

struct fast_trace {
	struct fast_json json; /* inside an open array */
};

#endif
