/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Has stock's backend judge one candidate, where the indexes may only narrow.
 *
 * Stock gets a base search for the entry, with the request's own filter,
 * attributes and controls. So it reads, redacts, matches and builds the entry
 * with the code that is installed, and any fix to that code applies.
 */
#ifndef LDB_FAST_MODULES_ANSWER_JUDGE_H
#define LDB_FAST_MODULES_ANSWER_JUDGE_H

#include "ldb-fast/plan/plan.h"

/*
 * Returns stock's result, and sets *msg to its entry, a child of mem_ctx, or to
 * NULL. module is the one above stock. The real lock is held. Stock's matching
 * rules may search from the top of the stack.
 */
int fast_judge_by_stock(TALLOC_CTX *mem_ctx, struct ldb_module *module,
			const struct fast_plan *plan,
			const struct fast_row *row, struct ldb_message **msg);

#endif
