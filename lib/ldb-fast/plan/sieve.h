/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Keeps what a caller can't read out of the planner's counts.
 *
 * The planner acts on the sizes of sets, so one hidden match could tip it into
 * as much extra work as a filter's author had arranged, and the time taken
 * would confirm a guess. So for a restricted caller, each posting is checked as
 * it is read, and a hidden one counts for nothing. It costs one remembered
 * verdict, however often the filter asks for it. Where many
 * values are hidden even that would show, and the index is not read at all.
 *
 * Equality on an attribute that stock indexes is left alone: stock's own plan
 * depends on those lists in the same way.
 */
#ifndef LDB_FAST_PLAN_SIEVE_H
#define LDB_FAST_PLAN_SIEVE_H

#include "ldb-fast/plan/plan.h"

/* Further ranges and substrings of one attribute are tested without its index.
 */
#define FAST_SIEVED_RANGES_MAX 8

/* Call it once for each term that aclread checks. It may take the lookup away.
 */
bool fast_sieve_term(struct fast_plan *plan, struct fast_node *node);

/* Whether a lookup's keys may be read. It may search too. */
bool fast_sieve_admits(const struct fast_lookup *lookup);

/* It may search, so it moves the transaction's cursors. */
bool fast_sieve_passes(const struct fast_lookup *lookup, uint32_t id);

/* Spends what one hidden posting would have, for a lookup that met none. */
void fast_sieve_idle(const struct fast_lookup *lookup);

/*
 * For a search that aclread will see: false if it is going to drop the entry,
 * so that the entry's values need not be tested.
 */
bool fast_sieve_may_show(struct fast_plan *plan, const struct fast_row *row);

#endif
