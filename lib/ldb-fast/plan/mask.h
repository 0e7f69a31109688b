/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Keeps what a caller can't read out of the planner's counts, and its time.
 *
 * An index lists hidden values too. The planner acts on the sizes of sets, so
 * one hidden match could tip it into as much extra work as a filter's author
 * had arranged, and the time taken would confirm a guess. So a restricted
 * caller's lookup is masked with the set of entries that are hidden from them,
 * and a hidden posting counts for nothing. Skipping one still takes a moment,
 * so each lookup is then padded with other postings, until it has skipped as
 * many as there are hidden entries. Where that set is not known yet, or is so
 * large that testing the candidates is cheaper, the index is not read.
 *
 * Equality on an attribute that stock indexes is left alone: stock's own plan
 * depends on those lists in the same way.
 */
#ifndef LDB_FAST_PLAN_MASK_H
#define LDB_FAST_PLAN_MASK_H

#include "ldb-fast/access/hidden.h"
#include "ldb-fast/request/search.h"
#include "ldb-fast/store/postings.h"

/* Which hidden entries a lookup is masked with. */
struct fast_mask {
	struct fast_access *access;
	const struct fast_question *question;
	unsigned index; /* in the question, or FAST_VISIBILITY_ALONE */
};

/* NULL if the index is not to be read. It may search. */
const struct fast_hidden *
fast_mask_entries(struct fast_search *search,
		  const struct fast_snapshot *snapshot,
		  const struct fast_mask *mask);

/*
 * Appends the run's ids that are not hidden, and counts those that are. hidden
 * may be NULL. False, with the search refused, when out of memory.
 */
bool fast_mask_append(struct fast_search *search,
		      const struct fast_hidden *hidden,
		      const struct fast_id_run *run, struct fast_ids *ids,
		      uint64_t *skipped);

struct fast_skipping {
	const struct fast_hidden *hidden;
	uint64_t count;	       /* of postings skipped so far */
	uint64_t limit;	       /* at which to stop */
	uint64_t shown_max;    /* a run with more that aren't hidden ends it */
	struct ldb_val except; /* a key that does not count */
};

/* Reads on to the next run that is not to be skipped. False if none is left. */
bool fast_mask_skip(struct fast_scan *scan, struct fast_id_run *run,
		    struct fast_skipping *skipping);

/*
 * Call one of these after skipping postings, however the lookup ended. The
 * first is for whole keys, and the second for a range of an attribute's keys,
 * from its start to where the reading ended.
 */
void fast_mask_pad_keys(const struct fast_snapshot *snapshot,
			const struct fast_hidden *hidden, uint64_t skipped);
void fast_mask_pad_range(const struct fast_snapshot *snapshot,
			 const struct fast_hidden *hidden, uint64_t skipped,
			 struct ldb_val from, struct ldb_val to);

#endif
