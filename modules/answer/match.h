/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Tests each candidate: its scope, the caller's access, and then the filter. */
#ifndef LDB_FAST_MODULES_ANSWER_MATCH_H
#define LDB_FAST_MODULES_ANSWER_MATCH_H

#include "ldb-fast/plan/plan.h"

/* Adds the hits among the candidates, as the caller may see them. */
bool fast_plan_match(struct fast_plan *plan, struct fast_entry *entry);

#endif
