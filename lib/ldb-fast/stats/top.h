/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Totals for each shape of search, in a bounded table that all of a database's
 * processes share. No function takes a lock, and each takes a NULL table.
 */
#ifndef LDB_FAST_STATS_TOP_H
#define LDB_FAST_STATS_TOP_H

#include "ldb-fast/shm/owner.h"
#include "ldb-fast/stats/shape.h"

#define FAST_TOP_FALLBACKS 16

/* The most shapes that the table holds. */
#define FAST_TOP_ROWS 512

struct fast_top;

/* One finished search. */
struct fast_search_report {
	const struct ldb_parse_tree *tree;
	struct ldb_dn *base;
	enum ldb_scope scope;
	uint64_t nanoseconds;
	uint64_t entries_read;
	uint64_t entries_returned;
	unsigned fallback;     /* 0 for none; below FAST_TOP_FALLBACKS */
	const char *unindexed; /* an attribute whose index would have helped */
};

/* The strings are printable ASCII, and last until the callback returns. */
struct fast_top_row {
	const char *shape;
	const char *unindexed; /* the one reported last, or NULL */
	enum ldb_scope scope;
	uint64_t calls;
	uint64_t total_ns;
	uint64_t p99_ns; /* from a histogram: within an eighth */
	uint64_t entries_read;
	uint64_t entries_returned;
	uint64_t fallbacks[FAST_TOP_FALLBACKS]; /* [0] counts the others */
	uint64_t compared; /* by fast_top_record_saving(), with their times: */
	uint64_t compared_stock_ns;
	uint64_t compared_our_ns;
};

/* Returns an errno value, as fast_segment_open() does. */
int fast_top_open(const char *path, const struct fast_owner *owner,
		  struct fast_top **out);

/* See fast_segment_check(). NULL is allowed. */
void fast_top_check(struct fast_top *top);

void fast_top_close(struct fast_top *top);

/*
 * Adds a search to its shape's row. When there is no room, the new shape takes
 * the row of one that has cost less in all than this one search, if any has.
 */
void fast_top_record(struct fast_top *top,
		     const struct fast_search_report *report);

/*
 * Notes what one search took on stock and our way, in a check in shadow mode.
 * The search itself is still to be given to fast_top_record().
 */
void fast_top_record_saving(struct fast_top *top,
			    const struct ldb_parse_tree *tree,
			    enum ldb_scope scope, uint64_t stock_ns,
			    uint64_t our_ns);

void fast_top_reset(struct fast_top *top);

/* How many searches are in no row, for want of room. */
uint64_t fast_top_dropped(const struct fast_top *top);

/* Calls fn for each row, in no order. Searches may be adding to it meanwhile.
 */
void fast_top_each(const struct fast_top *top,
		   void (*fn)(void *, const struct fast_top_row *), void *arg);

#endif
