/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Which terms stock looks up in its own indexes, on a DC. */
#ifndef LDB_FAST_SAMBA_INDEXING_H
#define LDB_FAST_SAMBA_INDEXING_H

#include <ldb_module.h>

/* For a term that is no AND, OR or NOT. */
bool fast_stock_indexes_term(struct ldb_context *ldb,
			     const struct ldb_parse_tree *term);

/* False if stock tests the filter on every entry in the scope. */
bool fast_stock_indexes_filter(struct ldb_context *ldb,
			       const struct ldb_parse_tree *tree);

#endif
