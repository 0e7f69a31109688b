/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * One term of a filter while it is planned, and the lookups that it can be
 * given. A function that fails has refused the search, unless it says
 * otherwise.
 */
#ifndef LDB_FAST_MODULES_INDEX_FILTER_LEAF_H
#define LDB_FAST_MODULES_INDEX_FILTER_LEAF_H

#include "ldb-fast/plan/plan.h"
#include "ldb-fast/value/canonical.h"

struct fast_term {
	struct fast_plan *plan;
	struct fast_search *search;
	struct fast_node *node;
	const struct ldb_schema_attribute *handler;
	enum fast_kind kind;
	const struct fast_attr *attr;	 /* NULL unless the store has it */
	const struct fast_attr *indexed; /* the same, if it may narrow */
	TALLOC_CTX *scratch;
};

bool fast_term_refuse(const struct fast_term *t);

struct ldb_context *fast_term_ldb(const struct fast_term *t);

bool fast_term_scratch(struct fast_term *t);

/* On any other failure than a malformed value, it refuses the search. */
bool fast_term_canonicalise(struct fast_term *t, struct ldb_val value,
			    struct fast_canonical *canonical);

/* What stock's index and substring tests make of a value, if anything. */
bool fast_term_stock_key(const struct fast_term *t, struct ldb_val value,
			 struct ldb_val *key);

bool fast_term_is_no_dn(const struct fast_term *t, struct ldb_val value);

bool fast_term_use(const struct fast_term *t, struct fast_lookup *lookup,
		   bool exact);

struct fast_lookup *fast_term_key(const struct fast_term *t, const char *method,
				  enum fast_index index, struct ldb_val text);

/* From the key low, to the last key that starts with high. */
struct fast_lookup *fast_term_range(const struct fast_term *t,
				    const char *method, enum fast_index index,
				    struct ldb_val low, struct ldb_val high);

struct fast_lookup *fast_term_values(const struct fast_term *t,
				     const char *method, struct ldb_val low,
				     struct ldb_val high);

struct fast_lookup *fast_term_all_values(const struct fast_term *t,
					 const char *method);

/* No value that has a key can match. */
bool fast_term_use_nothing(const struct fast_term *t);

bool fast_term_use_false(const struct fast_term *t);

/* Stock's matcher is to test whichever entries have the attribute. */
bool fast_term_use_every_value(const struct fast_term *t);

/* Adds the entries that an index leaves out. Returns NULL on failure. */
struct fast_lookup *fast_term_or_unlisted(const struct fast_term *t,
					  struct fast_lookup *lookup,
					  enum fast_index index);

/* Lists, in the plan, the entries that the key names as odd. */
bool fast_term_add_odd_entries(const struct fast_term *t, enum fast_tag tag);

/* Stock may match such a DN by that text, even if its <...> is invalid. */
bool fast_has_text_after_components(struct ldb_val value);

#endif
