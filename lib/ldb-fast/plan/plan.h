/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * How one search is answered. The caller's filter is never changed: the plan
 * is a tree of its own that points into it. All of it lives in the search's
 * arena, and a function that fails has refused the search.
 */
#ifndef LDB_FAST_PLAN_PLAN_H
#define LDB_FAST_PLAN_PLAN_H

#include "ldb-fast/snapshot/entry.h"
#include "ldb-fast/plan/scope.h"
#include "ldb-fast/request/order.h"
#include "ldb-fast/request/page.h"

#define FAST_FILTER_DEPTH_MAX 64
#define FAST_FILTER_TERMS_MAX 4096
#define FAST_LONG_VALUE 1024 /* takes longer to fold than to test */
#define FAST_FILTER_ATTRS_MAX FAST_QUESTION_MAX /* that are checked */

enum fast_op {
	FAST_OP_AND,
	FAST_OP_OR,
	FAST_OP_NOT,
	FAST_OP_TRUE,
	FAST_OP_FALSE,
	FAST_OP_TERM,
	FAST_OP_DN,
	FAST_OP_CHAIN
};

struct fast_node {
	enum fast_op op;
	const struct ldb_parse_tree *tree;
	struct fast_node *children;
	uint32_t count;
	struct fast_name name;
	struct ldb_val fold; /* the DN, for FAST_OP_DN or a link by name */
	uint64_t bits; /* of the checked attributes at or below this node */
	bool has_no_verdict; /* it would be checked, but the schema lacks it */
	bool matches_same_bytes;  /* an equality, on a good value */
	bool has_odd_values;	  /* some entry has one, in its attribute */
	bool is_link;		  /* an equality on a DN, that has an index */
	bool is_planned;	  /* for a term */
	bool is_negated;	  /* by an odd number of NOTs above it */
	struct fast_chain *chain; /* for FAST_OP_CHAIN */

	/* Lists every entry that matches; if exact, no other. May be NULL. */
	struct fast_lookup *lookup;
	bool exact;
	bool lists_every_value; /* for want of a key to look up */
	uint32_t passed;
	uint32_t place; /* of matching, in the lookup's ids */
};

struct fast_hit {
	struct fast_hit *next;

	/*
	 * A sort leaves the rows out of the processor's cache, so what is
	 * needed of them afterwards is kept here.
	 */
	uint64_t key_prefix;	      /* see answer/order.h */
	uint8_t guid[FAST_GUID_SIZE]; /* only if the hits are to be listed */
	struct fast_profile *profile; /* only for a sort with access checks */
	bool has_guid;

	uint64_t
		hidden; /* the filter's attributes that the caller can't read */
	struct fast_row row;
};

struct fast_plan {
	struct fast_search *search;
	struct fast_node filter;
	const struct fast_scope *scope;
	struct fast_lookup *all; /* the filter's lookup with the scope's */
	struct fast_ids candidates;

	/*
	 * Entries with a value that no key stands for. They are candidates
	 * whatever the indexes say, and stock's matcher tests each term.
	 */
	struct fast_ids odd;

	/*
	 * The filter's attributes that the caller's access must be asked about.
	 * Each is named in masks by 1 << its index.
	 */
	struct fast_name *checked;
	uint32_t checked_count;
	struct fast_access *access;	/* NULL if no verdicts can be had */
	struct fast_question *question; /* the same attributes, for access */
	bool bypasses_aclread;
	bool uses_verdicts; /* to test the filter, not aclread's callback */

	struct fast_chain *chain; /* of the last in-chain term, or NULL */
	uint64_t negated;	  /* the checked attributes of negated terms */
	bool negates_checked_chain;

	uint32_t terms;
	bool has_long_value;
	bool is_anchored; /* a term leaves so few that the rest get no index */
	const char *unindexed;

	const struct fast_order *order; /* may be NULL */
	struct fast_page *page;		/* if it names the candidates */
	struct fast_page *listing;	/* if the hits are to be listed in it */

	/* What matching found. */
	struct fast_hit *hits;
	uint32_t hit_count;
	uint32_t in_scope;
	int result; /* the ldb code that follows the hits */
};

/* 0 for an attribute that is not checked. */
static inline uint64_t fast_plan_bit(const struct fast_plan *plan,
				     struct fast_name name)
{
	for (uint32_t i = 0; i < plan->checked_count; i++) {
		if (fast_name_is(plan->checked[i], name)) {
			return UINT64_C(1) << i;
		}
	}
	return 0;
}

#endif
