/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * LDAP_MATCHING_RULE_IN_CHAIN, on the link indexes of all partitions.
 *
 * An entry matches if links lead from it to the target. Stock reads each hop
 * with an access-checked search, even for a trusted request, so a link counts
 * only if its entry is live, and the session may see it and read the attribute.
 *
 * At a hop that is hidden, deleted or missing, stock ends the whole search. The
 * term has no answer for that entry, unless other links reach the target. We go
 * on, and take whichever answer is against the entry: false, or under a NOT,
 * true. So it matches only if it would with either.
 */
#ifndef LDB_FAST_PLAN_CHAIN_H
#define LDB_FAST_PLAN_CHAIN_H

#include "ldb-fast/plan/mask.h"

/*
 * target is a casefolded DN, and earlier is the search's last chain, or NULL.
 * NULL, with the search refused, on failure.
 */
struct fast_chain *fast_chain_new(struct fast_search *search,
				  struct fast_name attribute,
				  struct ldb_val target,
				  const struct fast_chain *earlier);

/*
 * Walks back from the target, and appends the matches in the search's own file.
 * False if it would follow more than limit links, or time runs out.
 */
bool fast_chain_walk_back(struct fast_chain *chain, uint64_t limit,
			  struct fast_ids *ids);

enum fast_walk_result {
	FAST_WALK_NOT_REACHED,
	FAST_WALK_REACHED,
	FAST_WALK_TOO_LONG /* the links of this turn are used up */
};

/* Walks forwards from the entry with this casefolded DN. */
enum fast_walk_result fast_chain_walk_on(struct fast_chain *chain,
					 struct ldb_val start);

/*
 * For a negated term: true if links lead from the entry to the target, or to a
 * hop that hides the rest. Sets *unreadable if it met an entry whose links the
 * session can't read, which stock takes to have none.
 */
bool fast_chain_may_reach(struct fast_chain *chain, struct ldb_val start,
			  bool *unreadable);

/* Whether a hidden hop leaves the term without an answer for this entry. */
bool fast_chain_is_open(struct fast_chain *chain, struct ldb_val start);

/* Allows the forward walks more links. Returns as many, to walk back with. */
uint64_t fast_chain_next_turn(struct fast_chain *chain);

bool fast_chain_is_masked(const struct fast_chain *chain);
struct ldb_val fast_chain_target(const struct fast_chain *chain);

#endif
