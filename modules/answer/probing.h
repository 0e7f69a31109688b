/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Keeps a new caller's verdicts from costing more than stock's whole search.
 *
 * We ask about access before we look at an entry. Stock asks only where the
 * entry has one of the filter's attributes, and passes over the others in a
 * fraction of that time. So a search of many descriptors for a rare attribute
 * is left to stock, after a few probes. Their verdicts are kept, and the search
 * becomes ours once the caller has repeated it often enough.
 *
 * The choice rests on ACLs and on readable attributes. An attribute that can't
 * be read counts as absent.
 */
#ifndef LDB_FAST_MODULES_ANSWER_PROBING_H
#define LDB_FAST_MODULES_ANSWER_PROBING_H

#include "ldb-fast/plan/plan.h"

/* Starts as zeroes. */
struct fast_probing {
	uint32_t made;
	uint32_t wasted; /* of those, the ones that stock may not have made */
	bool is_decided;
};

/*
 * Call it after a probe for the candidate at this place, whose entry is
 * selected. hidden is the verdict. It may refuse the search.
 */
void fast_probing_count(struct fast_probing *probing, struct fast_plan *plan,
			struct fast_entry *entry, uint64_t hidden,
			uint32_t place);

#endif
