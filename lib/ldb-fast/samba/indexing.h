/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The plan that stock's key-value backend makes: see ldb_kv_index_dn(). */
#ifndef LDB_FAST_SAMBA_INDEXING_H
#define LDB_FAST_SAMBA_INDEXING_H

#include <ldb_module.h>
#include <string.h>

/* In place of a list's length: stock has no list, and scans the file. */
#define FAST_STOCK_SCANS UINT64_MAX

/* The length of stock's list for a term that is no AND or OR. */
typedef uint64_t (*fast_list_length_fn)(const void *data,
					const struct ldb_parse_tree *term);

/* At most how many entries stock's indexes leave for it to test. */
uint64_t fast_stock_candidates(const struct ldb_parse_tree *tree,
			       fast_list_length_fn length_of, const void *data);

/* Whether a DC has an index for a term that is no AND or OR. */
bool fast_stock_indexes_term(struct ldb_context *ldb,
			     const struct ldb_parse_tree *term);

/* False if a DC tests the filter on every entry in the scope. */
bool fast_stock_indexes_filter(struct ldb_context *ldb,
			       const struct ldb_parse_tree *tree);

/*
 * Whether a DC has a list of the entries by their names or ids, and so reads
 * about one for each. Another index would save nothing.
 */
bool fast_stock_finds_by_name(struct ldb_context *ldb,
			      const struct ldb_parse_tree *tree);

static inline bool fast_has_rule(const struct ldb_parse_tree *tree,
				 const char *oid)
{
	return tree->operation == LDB_OP_EXTENDED &&
	       tree->u.extended.rule_id != NULL &&
	       strcmp(tree->u.extended.rule_id, oid) == 0;
}

#endif
