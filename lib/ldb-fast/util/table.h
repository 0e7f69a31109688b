/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* A hash table keyed by byte strings, which also keeps insertion order. */
#ifndef LDB_FAST_UTIL_TABLE_H
#define LDB_FAST_UTIL_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ldb-fast/memory/arena.h"

struct fast_item {
	struct fast_item *next; /* the item added after this one */
	uint64_t hash;
	const uint8_t *key; /* followed by a NUL */
	size_t key_len;
	_Alignas(uint64_t) uint8_t value[];
};

/* Valid when zeroed. Items never move, and live until fast_table_free(). */
struct fast_table {
	struct fast_arena arena;
	struct fast_item **slots;
	struct fast_item *first;
	struct fast_item *last;
	size_t size;
	size_t count;
};

/* The value stored under key, or NULL. */
void *fast_table_find(const struct fast_table *table, const void *key,
		      size_t len);

/*
 * Adds a key that is not yet present, and returns its zeroed value of
 * value_size bytes. NULL when out of memory.
 */
void *fast_table_add(struct fast_table *table, const void *key, size_t len,
		     size_t value_size);

void fast_table_free(struct fast_table *table);

#endif
