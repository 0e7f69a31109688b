/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Picks entries in a search's scope, whatever its filter. */
#ifndef LDB_FAST_MODULES_CHECK_PICK_H
#define LDB_FAST_MODULES_CHECK_PICK_H

#include "ldb-fast/session/session.h"

/* The place of the Nth of at most most picks, spread over count things. */
static inline size_t fast_pick_place(size_t n, size_t most, size_t count,
				     uint64_t seed)
{
	const size_t picks = FAST_MIN(most, count);

	return (seed % count + n * count / picks) % count;
}

/*
 * Fills dns with at most most DNs on mem_ctx, from the snapshot of the file
 * that holds the base, which is a plain DN. Returns how many. The lock is held.
 */
size_t fast_pick_in_scope(TALLOC_CTX *mem_ctx, struct fast_session *session,
			  const struct ldb_search *search, uint64_t seed,
			  struct ldb_dn **dns, size_t most);

#endif
