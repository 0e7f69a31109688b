/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The ways in which the gate runs a caller's search. Each completes req. */
#ifndef LDB_FAST_MODULES_GATE_GATE_H
#define LDB_FAST_MODULES_GATE_GATE_H

#include "ldb-fast/search/replies.h"
#include "ldb-fast/search/request.h"

/* One search by a caller, as a talloc child of its request. */
struct fast_run {
	struct fast_context *ctx;
	struct ldb_request *req;
	struct ldb_request *down; /* whose replies are being passed on */
	struct fast_options options;
	bool replied;	  /* the caller has had an entry or a referral */
	bool again;	  /* stock is running it, after ldb-fast gave up */
	uint64_t started; /* 0 unless it is being timed */
	uint64_t entries;
	struct fast_replies *held; /* NULL if the caller refused a reply */
};

/* Adds the finished search to top and the slow log. */
void fast_run_report(const struct fast_run *run);

/* page_failed: our paging module took req, and has not moved its cursor. */
bool fast_is_repeatable(struct ldb_request *req, bool page_failed);

#endif
