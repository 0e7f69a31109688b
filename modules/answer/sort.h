/* SPDX-License-Identifier: LGPL-3.0-or-later */
#ifndef LDB_FAST_MODULES_ANSWER_SORT_H
#define LDB_FAST_MODULES_ANSWER_SORT_H

#include "ldb-fast/plan/plan.h"

/* Sorts hits that are in the order of their keys, or refuses the search. */
bool fast_plan_sort(struct fast_plan *plan, struct fast_entry *entry);

#endif
