/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* A message with just what aclread decides an entry's attributes on. */
#ifndef LDB_FAST_ACCESS_STUB_H
#define LDB_FAST_ACCESS_STUB_H

#include "ldb-fast/snapshot/snapshot.h"

/*
 * Holds the row's descriptor, class and SID, marked as already checked, and has
 * room for more elements. Its values are borrowed, and its DN is unset.
 */
struct ldb_message *fast_stub_new(TALLOC_CTX *mem_ctx,
				  const struct fast_row *row, unsigned room);

/* Appends an attribute that has no values. */
void fast_stub_add(struct ldb_message *msg, const char *name);

#endif
