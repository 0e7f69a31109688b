/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Stock's order of entries, which Samba depends on: a client's site, for one,
 * is that of the first subnet that matches.
 *
 * Stock's indexes and its scan of an mdb file follow the records' keys, which
 * on a DC are the GUIDs. Its scan of a tdb file follows the hash chains, and so
 * differs between two DCs. We give the keys' order there too.
 */
#ifndef LDB_FAST_MODULES_ANSWER_ORDER_H
#define LDB_FAST_MODULES_ANSWER_ORDER_H

#include "ldb-fast/plan/plan.h"

/*
 * Whether stock would list the hits in the order in which they were written. It
 * does in the indexes of a file that is keyed by DN, and only it can tell that.
 */
bool fast_order_is_historical(const struct fast_plan *plan,
			      const struct fast_row *any);

/* As much of the row's key as a hit needs to be ordered without the row. */
uint64_t fast_order_prefix(const struct fast_row *row);

/* Puts the hits in the order of their keys, or refuses the search. */
bool fast_plan_order(struct fast_plan *plan);

#endif
