/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A search's shape: its filter without the values.
 *
 * Names count without regard to case. In an OR, a run of terms of one shape
 * counts as one, so that a lookup of 3 names and of 300 are the same shape. A
 * very deep or very wide filter is cut off, so the work is bounded.
 */
#ifndef LDB_FAST_STATS_SHAPE_H
#define LDB_FAST_STATS_SHAPE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#include <ldb.h>

#include "ldb-fast/stats/line.h"

/* The most that fast_shape_text() returns, with its NUL. */
#define FAST_SHAPE_TEXT_MAX 2048

/* Never 0. tree may be NULL. */
uint64_t fast_shape_hash(const struct ldb_parse_tree *tree,
			 enum ldb_scope scope);

/*
 * The filter as one line of printable ASCII, such as (&(cn=?*)(|(mail=?)...)).
 * With values, they stand in place of each "?", and no run is collapsed.
 * NULL when out of memory.
 */
char *fast_shape_text(TALLOC_CTX *mem_ctx, const struct ldb_parse_tree *tree,
		      bool values);

/* Appends the same text to a line. */
void fast_shape_print(struct fast_line *line, const struct ldb_parse_tree *tree,
		      bool values);

/* The entry that a write names. NULL for an extended operation, or no req. */
struct ldb_dn *fast_write_dn(const struct ldb_request *req);

/*
 * Appends a write's shape: what it does, to what kind of name, and for a modify
 * its attributes, as in "modify CN=? lastLogon,logonCount". req may be NULL.
 */
void fast_write_shape_print(struct fast_line *line,
			    const struct ldb_request *req);

/* "base", "one" or "sub". */
const char *fast_scope_name(enum ldb_scope scope);

#endif
