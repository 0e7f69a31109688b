/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/indexing.h"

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

bool fast_stock_indexes_filter(struct ldb_context *ldb,
			       const struct ldb_parse_tree *tree)
{
	const bool one_is_enough = tree->operation == LDB_OP_AND;

	if (!one_is_enough && tree->operation != LDB_OP_OR) {
		return fast_stock_indexes_term(ldb, tree);
	}
	for (unsigned i = 0; i < tree->u.list.num_elements; i++) {
		if (fast_stock_indexes_filter(ldb, tree->u.list.elements[i]) ==
		    one_is_enough) {
			return one_is_enough;
		}
	}
	return !one_is_enough;
}
