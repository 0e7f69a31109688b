/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* A search's base and scope, decided on casefolded DNs. */
#ifndef LDB_FAST_PLAN_SCOPE_H
#define LDB_FAST_PLAN_SCOPE_H

#include "ldb-fast/plan/lookup.h"

struct fast_scope {
	enum ldb_scope kind;
	bool narrows; /* if not, no index is used, and lookup lists every entry
		       */
	struct ldb_val fold; /* of the base; empty for the whole file */
	bool has_row;
	bool is_missing;     /* the base is, and stock makes that an error */
	struct fast_row row; /* the base's own */
	struct ldb_val text; /* the base as stock would spell it */
	struct fast_lookup *lookup; /* NULL for a base search */
};

bool fast_scope_holds(const struct fast_scope *scope,
		      const struct fast_row *row);

#endif
