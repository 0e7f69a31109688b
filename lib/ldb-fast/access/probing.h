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
#ifndef LDB_FAST_ACCESS_PROBING_H
#define LDB_FAST_ACCESS_PROBING_H

#include "ldb-fast/access/access.h"
#include "ldb-fast/util/idset.h"

/*
 * Whether to put the question for all these entries, or with NULL for the whole
 * file, where stock would test that many. It judges by a sample, and may
 * search.
 */
bool fast_probing_pays(struct fast_access *access,
		       const struct fast_question *question,
		       const struct fast_snapshot *snapshot,
		       const struct fast_ids *ids, uint64_t tested);

#endif
