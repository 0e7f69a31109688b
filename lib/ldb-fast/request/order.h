/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* What the sorting module asks of the backend, through its pblock. */
#ifndef LDB_FAST_REQUEST_ORDER_H
#define LDB_FAST_REQUEST_ORDER_H

#include "ldb-fast/util/attrs.h"

/*
 * By each entry's first value, as the context compares it. Entries that have
 * none, or none that the caller can read, come last in both directions.
 */
struct fast_order {
	struct fast_name attribute;
	bool reverse;
};

#endif
