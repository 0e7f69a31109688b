/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Totals for each shape and each caller, in bounded tables that all of a
 * database's processes share. No function takes a lock, and each but
 * fast_top_latency() takes a NULL top.
 */
#ifndef LDB_FAST_STATS_TOP_H
#define LDB_FAST_STATS_TOP_H

#include "ldb-fast/shm/owner.h"
#include "ldb-fast/stats/latency.h"
#include "ldb-fast/stats/report.h"
#include "ldb-fast/stats/waiters.h"

#define FAST_TOP_FALLBACKS 32

/* The most shapes of search that are held, and the most clients or accounts. */
#define FAST_TOP_ROWS 512
#define FAST_TOP_CALLERS 256

enum fast_top_table {
	FAST_TOP_SHAPES,
	FAST_TOP_WRITES,
	FAST_TOP_CLIENTS,
	FAST_TOP_ACCOUNTS,
	FAST_TOP_SERVICES,
	FAST_TOP_TABLES
};

struct fast_top;

/* The strings are printable ASCII, and last until the callback returns. */
struct fast_top_row {
	const char *name;    /* the shape, or the caller */
	uint64_t max_ns;     /* of one search, or one transaction's hold */
	const char *slowest; /* that one's shape, for a caller; or NULL */

	uint64_t calls; /* searches */
	uint64_t total_ns;
	uint64_t p99_ns; /* from a histogram: within an eighth */
	uint64_t entries_read;
	uint64_t entries_returned;

	uint64_t transactions;
	uint64_t held_ns;
	uint64_t waited_ns;
	uint64_t others_waited_ns;

	/* For a shape of search only. */
	enum ldb_scope scope;
	const char *unindexed; /* the one reported last, or NULL */
	uint64_t fallbacks[FAST_TOP_FALLBACKS]; /* [0] counts the others */
	uint64_t samples; /* these three are from fast_top_record_timing() */
	uint64_t stock_ns;
	uint64_t our_ns;
};

/* One service's searches and transactions. fast_top_reset() leaves them. */
struct fast_top_latency {
	struct fast_latency search;
	struct fast_latency held;
	struct fast_latency waited;
};

/* Returns an errno value, as fast_segment_open() does. */
int fast_top_open(const char *path, const struct fast_owner *owner,
		  struct fast_top **out);

/* See fast_segment_check(). NULL is allowed. */
void fast_top_check(struct fast_top *top);

void fast_top_close(struct fast_top *top);

/*
 * These add to the rows of the shape, and of the client, account and service.
 * Where a table has no room, one of its cheapest rows gives way.
 */
void fast_top_record(struct fast_top *top,
		     const struct fast_search_report *report);
void fast_top_record_write(struct fast_top *top,
			   const struct fast_write_report *report);

/* Whether a search of this shape has been timed both ways. */
bool fast_top_is_timed(const struct fast_top *top, uint64_t shape);

/*
 * Adds a search in shadow mode to its shape. If our time is not known, it is
 * set from the shape's samples, provided that there are any.
 */
void fast_top_record_timing(struct fast_top *top, uint64_t shape,
			    struct fast_timing *timing);

void fast_top_reset(struct fast_top *top);

/* How many searches and transactions are in no row, for want of room. */
uint64_t fast_top_dropped(const struct fast_top *top,
			  enum fast_top_table table);

/* Calls fn for each row, in no order. Others may be adding to it meanwhile. */
void fast_top_each(const struct fast_top *top, enum fast_top_table table,
		   void (*fn)(void *, const struct fast_top_row *), void *arg);

const struct fast_top_latency *fast_top_latency(const struct fast_top *top,
						enum fast_service service);

struct fast_waiters *fast_top_waiters(struct fast_top *top);

#endif
