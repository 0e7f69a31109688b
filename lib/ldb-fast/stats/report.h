/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* What top and the slow log are told of a search or a transaction. */
#ifndef LDB_FAST_STATS_REPORT_H
#define LDB_FAST_STATS_REPORT_H

#include "ldb-fast/samba/origin.h"
#include "ldb-fast/stats/shape.h"

#define FAST_NAME_TEXT 96
#define FAST_WRITE_TEXT 256

/* Printable ASCII, or "" for none. */
struct fast_who_name {
	uint64_t hash; /* 0 for none */
	char text[FAST_NAME_TEXT];
};

/* Who asked. All zeroes is valid, and means that nothing is known. */
struct fast_who {
	enum fast_service service;
	struct fast_who_name client;
	struct fast_who_name account; /* as DOMAIN/name */
};

struct fast_who fast_who_of(const struct fast_origin *origin);

/* Never 0. */
uint64_t fast_text_hash(const char *text);

/* One finished search. */
struct fast_search_report {
	const struct fast_who *who;
	const struct ldb_parse_tree *tree;
	struct ldb_dn *base;
	enum ldb_scope scope;
	const char *const *attrs;
	uint64_t nanoseconds;
	uint64_t entries_read;
	uint64_t entries_returned;
	unsigned fallback;     /* 0 for none; below FAST_TOP_FALLBACKS */
	const char *unindexed; /* an attribute whose index would have helped */
	bool checked;	       /* against stock, which its time includes */
};

/* One finished transaction. Its first write stands for it. */
struct fast_write_report {
	const struct fast_who *who;
	char shape[FAST_WRITE_TEXT]; /* see fast_write_shape_print() */
	struct ldb_dn *dn;	     /* may be NULL */
	uint64_t writes;
	bool committed;
	uint64_t held_ns;
	uint64_t waited_ns;	   /* for the transactions before it */
	uint64_t others_waited_ns; /* for this one, summed over them */
};

/* The processor time of one search in shadow mode, with that of its lock. */
struct fast_timing {
	uint64_t stock_ns;
	uint64_t our_ns;
	bool is_known;	/* our_ns is */
	bool is_sample; /* it was measured */
};

#endif
