/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * What to ask the indexes: a tree of key ranges, intersections and unions.
 *
 * No counts are kept in the store. A lookup is instead tried under a limit, and
 * given up as soon as it passes it, so trying costs no more than the limit.
 */
#ifndef LDB_FAST_PLAN_LOOKUP_H
#define LDB_FAST_PLAN_LOOKUP_H

#include "ldb-fast/plan/mask.h"
#include "ldb-fast/store/keys.h"

enum fast_lookup_kind {
	FAST_LOOKUP_KEYS,
	FAST_LOOKUP_ALL_OF,
	FAST_LOOKUP_ANY_OF,
	FAST_LOOKUP_CHAIN
};

/* Which of the keys in a range count. */
enum fast_key_test {
	FAST_KEY_ANY,
	FAST_KEY_ALL_BITS,
	FAST_KEY_ANY_BIT,
	FAST_KEY_CONTAINS
};

struct fast_lookup {
	enum fast_lookup_kind kind;
	const char *method; /* for explain */

	struct ldb_val from;
	struct ldb_val to; /* the same bytes as from, for a single key */
	enum fast_key_test test;
	uint64_t bits;
	struct ldb_val text;
	uint32_t extra; /* an id that belongs too, or 0 */
	bool free;	/* of the search's budget */

	bool is_masked;		/* it, or a part of it: see mask.h */
	bool withheld;		/* its last try could not open the mask */
	struct fast_mask *mask; /* for keys */

	struct fast_lookup **parts;
	uint32_t count;

	struct fast_chain *chain;

	bool complete; /* ids is the result */
	struct fast_ids ids;
	uint64_t exceeds; /* the highest limit that was too low */
};

/* A copy in the arena. Its data is NULL, with the search refused, on failure.
 */
struct ldb_val fast_search_keep(struct fast_search *search, struct ldb_val key);

/* These copy the keys. They return NULL, and refuse the search, on failure. */
struct fast_lookup *fast_lookup_key(struct fast_search *search,
				    const char *method, struct ldb_val key);
struct fast_lookup *fast_lookup_range(struct fast_search *search,
				      const char *method, struct ldb_val from,
				      struct ldb_val to);
struct fast_lookup *fast_lookup_compound(struct fast_search *search,
					 enum fast_lookup_kind kind,
					 const char *method, uint32_t room);

static inline bool fast_lookup_is_one_key(const struct fast_lookup *lookup)
{
	return lookup->kind == FAST_LOOKUP_KEYS &&
	       lookup->from.data == lookup->to.data;
}

static inline bool fast_lookup_is_nothing(const struct fast_lookup *lookup)
{
	return lookup->kind == FAST_LOOKUP_ANY_OF && lookup->count == 0;
}

/* Tries to complete it, if that is cheaper than testing the candidates. */
bool fast_lookup_narrows(struct fast_search *search, struct fast_lookup *lookup,
			 uint64_t candidates);

/*
 * Tries to complete the lookup within limit ids. An intersection may leave out
 * its large parts, and so give more ids than are in all of them.
 */
bool fast_lookup_collect(struct fast_search *search, struct fast_lookup *lookup,
			 uint64_t limit);

/*
 * Tests one entry against a lookup of one key. False if its mask would cost
 * more than testing that many candidates.
 */
bool fast_lookup_test(struct fast_search *search, struct fast_lookup *lookup,
		      uint32_t id, uint64_t candidates, bool *listed);

/*
 * Tests one entry against a chain's lookup. It walks forwards from the entry
 * and back from the target by turns, so it costs a few times the shorter way.
 */
bool fast_lookup_chain_holds(struct fast_search *search,
			     struct fast_lookup *lookup,
			     const struct fast_row *row);

#endif
