/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/indexing.h"

#include "ldb-fast/util/bytes.h"

bool fast_stock_indexes_term(struct ldb_context *ldb,
			     const struct ldb_parse_tree *term)
{
	const struct ldb_schema_attribute *handler = NULL;

	if (term->operation == LDB_OP_EQUALITY) {
		handler = ldb_schema_attribute_by_name(ldb,
						       term->u.equality.attr);
		return (handler->flags & LDB_ATTR_FLAG_INDEXED) != 0 ||
		       ldb_attr_dn(term->u.equality.attr) == 0;
	}
	if (term->operation == LDB_OP_GREATER ||
	    term->operation == LDB_OP_LESS) {
		handler = ldb_schema_attribute_by_name(ldb,
						       term->u.comparison.attr);
		return (handler->flags & LDB_ATTR_FLAG_INDEXED) != 0 &&
		       handler->syntax->index_format_fn != NULL;
	}
	return false;
}

uint64_t fast_stock_candidates(const struct ldb_parse_tree *tree,
			       fast_list_length_fn length_of, const void *data)
{
	const bool is_and = tree->operation == LDB_OP_AND;
	uint64_t count = is_and ? FAST_STOCK_SCANS : 0;

	if (!is_and && tree->operation != LDB_OP_OR) {
		return length_of(data, tree);
	}
	for (unsigned i = 0; i < tree->u.list.num_elements; i++) {
		const uint64_t part = fast_stock_candidates(
			tree->u.list.elements[i], length_of, data);

		/* Stock reads no more lists once one entry is left. */
		if (is_and ? part <= 1 : part == FAST_STOCK_SCANS) {
			return part;
		}
		count = is_and ? FAST_MIN(count, part) : count + part;
	}
	return count;
}

static uint64_t none_if_indexed(const void *ldb,
				const struct ldb_parse_tree *term)
{
	return fast_stock_indexes_term((struct ldb_context *)ldb, term)
		       ? 0
		       : FAST_STOCK_SCANS;
}

bool fast_stock_indexes_filter(struct ldb_context *ldb,
			       const struct ldb_parse_tree *tree)
{
	return fast_stock_candidates(tree, none_if_indexed, ldb) == 0;
}

static uint64_t none_if_name(const void *ldb, const struct ldb_parse_tree *term)
{
	static const char *const names[] = {"sAMAccountName",
					    "userPrincipalName",
					    "servicePrincipalName",
					    "objectSid",
					    "objectGUID",
					    "distinguishedName",
					    "cn",
					    "mail",
					    NULL};

	return term->operation == LDB_OP_EQUALITY &&
			       ldb_attr_in_list(names, term->u.equality.attr)
		       ? none_if_indexed(ldb, term)
		       : FAST_STOCK_SCANS;
}

bool fast_stock_finds_by_name(struct ldb_context *ldb,
			      const struct ldb_parse_tree *tree)
{
	return fast_stock_candidates(tree, none_if_name, ldb) == 0;
}
