/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Totals for each shape and each caller, in bounded tables that all of a
 * database's processes share. No function takes a lock, and all zeroes is
 * empty.
 */
#ifndef LDB_FAST_STATS_TOP_H
#define LDB_FAST_STATS_TOP_H

#include "ldb-fast/stats/report.h"
#include "ldb-fast/stats/waiters.h"

enum fast_top_table {
	FAST_TOP_SHAPES,
	FAST_TOP_WRITES,
	FAST_TOP_CLIENTS,
	FAST_TOP_ACCOUNTS,
	FAST_TOP_SERVICES,
	FAST_TOP_TABLES
};

/* Each table's first row. Their sizes are powers of two. */
#define FAST_TOP_ROWS 1168
extern const size_t fast_top_first[FAST_TOP_TABLES + 1];

#define FAST_TOP_FALLBACKS 32
#define FAST_TOP_BUCKETS 124

enum fast_total {
	FAST_TOTAL_NS, /* of searches */
	FAST_TOTAL_READ,
	FAST_TOTAL_RETURNED,
	FAST_TOTAL_MAX_NS,  /* of one search, or one transaction's hold */
	FAST_TOTAL_SLOWEST, /* the hash of that one's shape */
	FAST_TOTAL_TRANSACTIONS,
	FAST_TOTAL_HELD_NS,
	FAST_TOTAL_WAITED_NS,
	FAST_TOTAL_OTHERS_WAITED_NS,
	FAST_TOTAL_STOCK_NS, /* these five are from fast_top_record_timing() */
	FAST_TOTAL_OUR_NS,
	FAST_TOTAL_SAMPLES,
	FAST_TOTAL_SAMPLED_STOCK_NS,
	FAST_TOTAL_SAMPLED_OUR_NS,
	FAST_TOTAL_INHERITED_NS,
	FAST_TOTAL_FALLBACKS, /* one for each reason */
	FAST_TOTAL_HISTOGRAM = FAST_TOTAL_FALLBACKS + FAST_TOP_FALLBACKS,
	FAST_TOTALS = FAST_TOTAL_HISTOGRAM + FAST_TOP_BUCKETS
};

/* The texts are printable ASCII. A search's name is its scope and its shape. */
struct fast_top_row {
	_Alignas(
		64) _Atomic uint64_t described; /* the hash, once it is named */
	_Atomic uint64_t totals[FAST_TOTALS];
	_Atomic uint64_t name_sum;
	_Atomic uint64_t unindexed_sum;
	char name[512];
	char unindexed[72]; /* the attribute that was reported last */
};

/* A histogram with the bounds that Prometheus gets. */
#define FAST_LATENCY_BOUNDS 13
extern const uint64_t fast_latency_bounds_us[FAST_LATENCY_BOUNDS];

/* Each count is of the times above the bound before, up to its own. */
struct fast_latency {
	_Alignas(64) _Atomic uint64_t total_ns;
	_Atomic uint64_t counts[FAST_LATENCY_BOUNDS + 1];
};

struct fast_top {
	_Atomic uint64_t hashes[FAST_TOP_ROWS]; /* 0 for a free row */
	/* How many searches and transactions are in no row, for want of room.
	 */
	_Atomic uint64_t dropped[FAST_TOP_TABLES];
	struct fast_waiters waiters;
	/* fast_top_reset() leaves these. */
	struct fast_latency search[FAST_SERVICES];
	struct fast_latency held[FAST_SERVICES];
	struct fast_latency waited[FAST_SERVICES];
	struct fast_top_row rows[FAST_TOP_ROWS];
};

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

/* Copies a row that others may be adding to. False if it is free, or unnamed.
 */
bool fast_top_read(struct fast_top *top, size_t index,
		   struct fast_top_row *copy);

/* These are worked out from the histogram, the second to within an eighth. */
uint64_t fast_top_calls(const struct fast_top_row *row);
uint64_t fast_top_p99_ns(const struct fast_top_row *row);

#endif
