/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Checks LMDB's pages, which it trusts. Private to env.c.
 *
 * A damaged page can make a read fault, which the guard survives. But a write
 * copies the page to the heap and moves bytes by the offsets in it, which would
 * corrupt the process. So each write first walks the last commit's tree to its
 * key, and checks the pages that LMDB is about to copy. Nor may a write fault:
 * LMDB would be left with a pointer into the stack, and free it.
 *
 * Free pages hold old copies of values, with sound checksums, and a damaged
 * pointer can land on the old copy of the very value that it meant. So a value
 * counts only if it lies in a page that its snapshot uses.
 *
 * This is the only code that knows LMDB's file format, which is that of 0.9.
 * With any other version nothing is checked. Call everything under the guard.
 */
#ifndef LDB_FAST_STORE_PAGE_H
#define LDB_FAST_STORE_PAGE_H

#include "ldb-fast/store/env.h"

#define FAST_PAGES_REMEMBERED 128

/*
 * Each transaction starts with a copy of what fast_pages_open() filled in. The
 * members are private.
 */
struct fast_pages {
	const uint8_t *map; /* LMDB's; NULL if nothing is to be checked */
	size_t page_size;
	size_t last_page;
	uint64_t *claimed; /* a bit for each page that no tree may use */

	/* A reader's. */
	size_t commit; /* that those two are of */
	MDB_cursor *cursor;

	/* A writer's. */
	size_t roots[FAST_TREES];
	size_t deletions;
	size_t sound[FAST_PAGES_REMEMBERED]; /* pages, by their low bits */
};

/* These return 0, ENOMEM, or an error for which fast_env_is_damage() is true.
 */

/* Finds LMDB's map through a read transaction. */
int fast_pages_open(struct fast_pages *pages, MDB_txn *reader);

/*
 * Finds the snapshot's free pages. Call it after each renewal too. A reader
 * that a commit overtakes as it begins goes unchecked.
 */
int fast_pages_begin_read(struct fast_pages *pages, MDB_txn *reader);

/* The same, and checks what every commit changes. The trees are named in order.
 */
int fast_pages_begin_write(struct fast_pages *pages, MDB_txn *writer,
			   const char *const names[FAST_TREES]);

/* Checks what putting or deleting this key changes. */
int fast_pages_check(struct fast_pages *pages, MDB_txn *writer,
		     enum fast_tree tree, MDB_dbi dbi, const MDB_val *key,
		     bool deleting);

/*
 * Whether a value that LMDB gave is part of the snapshot. A write of over 512
 * MB, which LMDB spills into free pages, can be taken for damage.
 */
bool fast_pages_hold(const struct fast_pages *pages, const void *value,
		     bool writing);

void fast_pages_close(struct fast_pages *pages);

#endif
