/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The entries of one file that an open transaction has named in its writes, as
 * they were before. They are read through stock, and never worked out from a
 * request. The caller holds stock's transaction.
 */
#ifndef LDB_FAST_MAINTAIN_TOUCHED_H
#define LDB_FAST_MAINTAIN_TOUCHED_H

#include "ldb-fast/stock/backend.h"
#include "ldb-fast/util/table.h"

/* So many entries take little memory, and fit the processor's cache. */
#ifdef LDB_FAST_TESTING
#define FAST_TOUCHED_FEW 3
#else
#define FAST_TOUCHED_FEW 8
#endif

struct fast_touched {
	struct ldb_val fold; /* the casefolded DN */
	struct ldb_dn *dn;
	struct ldb_message *before; /* NULL if there was no such entry */
	struct ldb_val key;	    /* under which stock filed that */
	bool is_replaced; /* an add, delete or rename has named the DN */
};

struct fast_touched_set {
	const struct fast_backend *backend;
	struct fast_table entries; /* by casefolded DN */
	bool has_replaced;
	size_t kept;	/* of them, those that have a before */
	size_t bytes;	/* of those past the first few */
	size_t largest; /* the bytes of one */
};

/* NULL when out of memory. */
struct fast_touched_set *fast_touched_new(TALLOC_CTX *mem_ctx,
					  const struct fast_backend *backend);

void fast_touched_clear(struct fast_touched_set *set);

/*
 * Call it before stock gets a write that names dn, with replaces set unless
 * that is a modify. After a failure, the set is incomplete.
 */
bool fast_touched_add(struct fast_touched_set *set, struct ldb_dn *dn,
		      bool replaces);

/*
 * Reads the entry that has t's DN now, or gives NULL if there is none. The
 * caller frees it, before the set. False on failure.
 */
bool fast_touched_read(struct fast_touched_set *set,
		       const struct fast_touched *t, struct ldb_message **now);

#endif
