/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/memory/arena.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Chunks double from the first size to the last. */
#define FIRST_CHUNK ((size_t)4096)
#define LAST_CHUNK ((size_t)65536)

/* A larger value gets a chunk to itself. */
#define SHARED_MAX (LAST_CHUNK / 4)

/*
 * Once glibc has freed one huge buffer it serves the next from the heap, and
 * may never give it back. So from this size on we ask the kernel ourselves.
 */
#define MAPPED_MIN ((size_t)1024 * 1024)

struct fast_arena_chunk {
	struct fast_arena_chunk *older;
	size_t size; /* with this header */
	char data[];
};

/* Returns the room after the new chunk's header. */
static char *add_chunk(struct fast_arena *arena, size_t size)
{
	struct fast_arena_chunk *chunk = NULL;

	if (size < MAPPED_MIN) {
		chunk = malloc(size);
	} else {
		chunk = mmap(NULL, size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		chunk = chunk == MAP_FAILED ? NULL : chunk;
	}
	if (chunk == NULL) {
		return NULL;
	}
	chunk->older = arena->newest;
	chunk->size = size;
	arena->newest = chunk;
	return chunk->data;
}

void *fast_arena_grow(struct fast_arena *arena, size_t size)
{
	const size_t header = sizeof(struct fast_arena_chunk);
	size_t chunk_size =
		arena->newest == NULL ? FIRST_CHUNK : 2 * arena->newest->size;
	char *start = NULL;

	if (size > SHARED_MAX) {
		return size > PTRDIFF_MAX - header
			       ? NULL
			       : add_chunk(arena, header + size);
	}
	while (chunk_size < header + size) {
		chunk_size *= 2;
	}
	chunk_size = chunk_size < LAST_CHUNK ? chunk_size : LAST_CHUNK;
	start = add_chunk(arena, chunk_size);
	if (start == NULL) {
		return NULL;
	}
	arena->next = start;
	arena->left = chunk_size - header;
	ASAN_POISON_MEMORY_REGION(start, arena->left);
	return fast_arena_take(arena, size);
}

void *fast_arena_zero(struct fast_arena *arena, size_t size)
{
	void *start = fast_arena_alloc(arena, size);

	if (start != NULL) {
		memset(start, 0, size);
	}
	return start;
}

void *fast_arena_dup(struct fast_arena *arena, const void *data, size_t size)
{
	char *copy = NULL;

	if (size >= PTRDIFF_MAX) {
		return NULL;
	}
	copy = fast_arena_alloc(arena, size + 1);
	if (copy == NULL) {
		return NULL;
	}
	if (size > 0) {
		memcpy(copy, data, size);
	}
	copy[size] = '\0';
	return copy;
}

void fast_arena_free(struct fast_arena *arena)
{
	while (arena->newest != NULL) {
		struct fast_arena_chunk *chunk = arena->newest;

		arena->newest = chunk->older;
		if (chunk->size < MAPPED_MIN) {
			free(chunk);
		} else {
			munmap(chunk, chunk->size);
		}
	}
	*arena = (struct fast_arena){0};
}
