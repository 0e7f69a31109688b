/* SPDX-License-Identifier: LGPL-3.0-or-later */
#ifndef LDB_FAST_MODULES_DIRECT_RANGE_H
#define LDB_FAST_MODULES_DIRECT_RANGE_H

#include "ldb-fast/util/bytes.h"

/*
 * If req's only range is one of a group's members, tells the modules below
 * ranged_results which it is. req is never a caller's own.
 */
void fast_range_announce(struct ldb_request *req);

#endif
