/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * LDAP_MATCHING_RULE_IN_CHAIN, on the link indexes of all partitions.
 *
 * An entry matches if links lead from it to the target. Stock reads each hop
 * with an access-checked search, even for a trusted request, so a link counts
 * only if its entry is live, and the session may see it and read the attribute.
 */
#ifndef LDB_FAST_PLAN_CHAIN_H
#define LDB_FAST_PLAN_CHAIN_H

#include "ldb-fast/plan/lookup.h"

/* target is a casefolded DN. NULL, with the search refused, on failure. */
struct fast_chain *fast_chain_new(struct fast_search *search,
				  struct fast_name attribute,
				  struct ldb_val target);

/*
 * Walks back from the target, and appends the matches in the search's own file.
 * False if it would follow more than limit links, or time runs out.
 */
bool fast_chain_collect(struct fast_chain *chain, uint64_t limit,
			struct fast_ids *ids);

/*
 * Tests one entry. It walks forwards from the entry and back from the target by
 * turns, so it costs a few times what the shorter way does.
 */
bool fast_chain_holds(struct fast_lookup *lookup, const struct fast_row *row);

bool fast_chain_is_masked(const struct fast_chain *chain);
struct ldb_val fast_chain_target(const struct fast_chain *chain);

#endif
