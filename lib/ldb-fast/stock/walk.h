/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Reads every entry of a database file, a few at a time. The functions return
 * ldb's errors.
 *
 * The file may be unlocked between steps. An entry that nobody changes
 * meanwhile is met exactly once, and any other may or may not be met.
 */
#ifndef LDB_FAST_STOCK_WALK_H
#define LDB_FAST_STOCK_WALK_H

#include "ldb-fast/stock/backend.h"
#include "ldb-fast/util/table.h"

struct fast_walk {
	const struct fast_backend *backend;
	uint64_t steps;
	uint64_t taken;

	/* Private, and for mdb alone. */
	struct fast_table keys;
	const struct fast_item *next;
};

/* Needs no lock, and holds up nobody. Free the walk even if it fails. */
int fast_walk_start(struct fast_walk *walk, const struct fast_backend *backend);

static inline bool fast_walk_at_end(const struct fast_walk *walk)
{
	return walk->taken == walk->steps;
}

/* From 0 to 1. */
static inline double fast_walk_progress(const struct fast_walk *walk)
{
	return fast_walk_at_end(walk)
		       ? 1
		       : (double)walk->taken / (double)walk->steps;
}

/* Under a read lock or a transaction, and not at the end. */
int fast_walk_step(struct fast_walk *walk, fast_entry_fn fn, void *data);

void fast_walk_free(struct fast_walk *walk);

/* A whole walk, under one lock. */
int fast_walk_all(const struct fast_backend *backend, fast_entry_fn fn,
		  void *data);

#endif
