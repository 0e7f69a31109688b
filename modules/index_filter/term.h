/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Takes a term only if stock's answer to it can't be an error, and can't depend
 * on whether stock would use an index. Then finds the lookup that serves it.
 */
#ifndef LDB_FAST_MODULES_INDEX_FILTER_TERM_H
#define LDB_FAST_MODULES_INDEX_FILTER_TERM_H

#include "ldb-fast/plan/plan.h"

/* Fills in a node whose tree and name are set, and that is no AND, OR or NOT.
 */
bool fast_plan_term(struct fast_plan *plan, struct fast_node *node);

#endif
