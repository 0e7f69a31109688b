/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Turns a filter into the plan's tree, or refuses the search. */
#ifndef LDB_FAST_MODULES_INDEX_FILTER_COMPILE_H
#define LDB_FAST_MODULES_INDEX_FILTER_COMPILE_H

#include "ldb-fast/plan/plan.h"

/* Fills plan->filter, plan->odd and all that concerns access. */
bool fast_plan_compile(struct fast_plan *plan);

#endif
