/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A request's pool: many small allocations, released together. One thread uses
 * an arena at a time. Nothing that a caller of ldb may keep belongs in one.
 */
#ifndef LDB_FAST_MEMORY_ARENA_H
#define LDB_FAST_MEMORY_ARENA_H

#include <sanitizer/asan_interface.h>
#include <stddef.h>

#include "ldb-fast/inject/inject.h"

#define FAST_ARENA_ALIGN ((size_t)8)

/* All zeroes is an empty arena. The members are private. */
struct fast_arena {
	char *next;
	size_t left; /* a multiple of FAST_ARENA_ALIGN */
	struct fast_arena_chunk *newest;
};

/* The two halves of fast_arena_alloc(): where size fits, and where not. */
static inline void *fast_arena_take(struct fast_arena *arena, size_t size)
{
	size_t rounded =
		(size + FAST_ARENA_ALIGN - 1) & ~(FAST_ARENA_ALIGN - 1);
	char *start = arena->next;

	arena->next += rounded;
	arena->left -= rounded;
	ASAN_UNPOISON_MEMORY_REGION(start, size);
	return start;
}

void *fast_arena_grow(struct fast_arena *arena, size_t size);

/*
 * Uninitialised, 8-aligned memory that lasts until the arena is freed. NULL
 * only when out of memory, even for size 0.
 */
static inline void *fast_arena_alloc(struct fast_arena *arena, size_t size)
{
	if (fast_inject(FAST_INJECT_ALLOC)) {
		return NULL;
	}
	return size < arena->left ? fast_arena_take(arena, size)
				  : fast_arena_grow(arena, size);
}

/* As fast_arena_alloc(), filled with zeroes. */
void *fast_arena_zero(struct fast_arena *arena, size_t size);

/* A copy of size bytes with a NUL after it. data may be NULL if size is 0. */
void *fast_arena_dup(struct fast_arena *arena, const void *data, size_t size);

/* Ends every allocation, and leaves an empty arena that holds no memory. */
void fast_arena_free(struct fast_arena *arena);

#endif
