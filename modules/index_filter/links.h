/* SPDX-License-Identifier: LGPL-3.0-or-later */
#ifndef LDB_FAST_MODULES_INDEX_FILTER_LINKS_H
#define LDB_FAST_MODULES_INDEX_FILTER_LINKS_H

#include "ldb-fast/plan/plan.h"

/* Takes out the candidates that terms on links, with no mask, rule out. */
void fast_narrow_by_links(struct fast_plan *plan);

#endif
