/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Keeps what a caller can't read out of the planner's counts, and its time.
 *
 * An index lists hidden values too. The cost of a lookup tells where a guess
 * falls among the keys, and the planner acts on the sizes of sets. An OR of
 * thousands of guesses multiplies either. So a restricted caller's lookups are
 * masked: they see only the postings that the caller can read. Until those are
 * known, the index is not read, and the candidates are tested one by one.
 *
 * What stock looks up in an index of its own is not masked, since stock's time
 * tells as much. For equality the key is then a hash, and has no order to tell.
 */
#ifndef LDB_FAST_PLAN_MASK_H
#define LDB_FAST_PLAN_MASK_H

#include "ldb-fast/access/readable.h"
#include "ldb-fast/request/search.h"

/* Which entries are hidden. */
struct fast_hiding {
	struct fast_access *access;
	const struct fast_question *question;
	unsigned index; /* in the question, or FAST_VISIBILITY_ALONE */
};

struct fast_mask;

/*
 * The mask for the index that has this key. A search's lookups share it. NULL,
 * with the search refused, when out of memory.
 */
struct fast_mask *fast_mask_of(struct fast_search *search,
			       const struct fast_snapshot *snapshot,
			       const struct fast_hiding *hiding,
			       struct ldb_val key);

/*
 * What may be read of the index, or NULL if finding that would cost more than
 * testing this many candidates. It may search.
 */
const struct fast_readable *fast_mask_open(struct fast_search *search,
					   struct fast_mask *mask,
					   uint64_t candidates);

#endif
