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

enum fast_walk_order {
	FAST_ANY_ORDER, /* the quicker on tdb */
	FAST_KEY_ORDER	/* unless a tdb's chains are too long for that */
};

struct fast_walk {
	/* Private. */
	const struct fast_backend *backend;
	enum fast_walk_order order;
	uint32_t chains; /* of a tdb, which are traversed first */
	uint32_t traversed;
	struct fast_table keys; /* of the entries to fetch after that */
	const struct fast_item **sorted;
	size_t fetched;
	bool failed;
};

/* Needs no lock, and holds up nobody. Free the walk even if it fails. */
int fast_walk_start(struct fast_walk *walk, const struct fast_backend *backend,
		    enum fast_walk_order order);

static inline bool fast_walk_at_end(const struct fast_walk *walk)
{
	return walk->traversed == walk->chains &&
	       walk->fetched == walk->keys.count;
}

/* From 0 to 1. */
double fast_walk_progress(const struct fast_walk *walk);

/* Under a read lock or a transaction, and not at the end. */
int fast_walk_step(struct fast_walk *walk, fast_entry_fn fn, void *data);

void fast_walk_free(struct fast_walk *walk);

/* A whole walk, under one lock. */
int fast_walk_all(const struct fast_backend *backend, fast_entry_fn fn,
		  void *data);

#endif
