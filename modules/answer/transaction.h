/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Matching inside a transaction: see snapshot/overlay.h.
 *
 * What such a search finds can decide what is written, and in which order. So
 * its hits come in the order of their GUIDs, as from stock's indexes.
 */
#ifndef LDB_FAST_MODULES_ANSWER_TRANSACTION_H
#define LDB_FAST_MODULES_ANSWER_TRANSACTION_H

#include "ldb-fast/plan/plan.h"

/* In place of fast_plan_match(). */
bool fast_plan_match_in_transaction(struct fast_plan *plan,
				    struct fast_entry *entry);

#endif
