/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Whether a search that the indexes may only narrow is worth taking. */
#ifndef LDB_FAST_MODULES_INDEX_FILTER_NARROW_H
#define LDB_FAST_MODULES_INDEX_FILTER_NARROW_H

#include "ldb-fast/plan/plan.h"

/*
 * False, with the search refused, unless stock would test far more entries than
 * the plan has candidates so far. The refusal's detail is an attribute whose
 * index might have changed that.
 */
bool fast_narrowing_wins(struct fast_plan *plan);

#endif
