/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/memory/arena.h"

#include <stdint.h>
#include <string.h>

#include "ldb-fast/memory/magazine.h"

/* Chunks double from this size to the largest that the magazines hold. */
#define FIRST_CHUNK ((size_t)4096)

/* A larger value gets a chunk to itself, so that a reset never keeps it. */
#define SHARED_MAX ((size_t)FAST_BLOCK_MAX_POOLED / 4)

struct fast_arena_chunk {
	struct fast_arena_chunk *older;
	size_t size; /* with this header */
	char data[];
};

static struct fast_arena_chunk *chunk_new(size_t size)
{
	struct fast_arena_chunk *chunk = fast_magazine_get(size);

	if (chunk != NULL) {
		chunk->older = NULL;
		chunk->size = size;
	}
	return chunk;
}

static void retire(struct fast_arena *arena, struct fast_arena_chunk *chunk)
{
	if (chunk != NULL) {
		chunk->older = arena->retired;
		arena->retired = chunk;
	}
}

static void release_retired(struct fast_arena *arena)
{
	while (arena->retired != NULL) {
		struct fast_arena_chunk *chunk = arena->retired;

		arena->retired = chunk->older;
		fast_magazine_put(chunk, chunk->size);
	}
}

static void start_chunk(struct fast_arena *arena,
			struct fast_arena_chunk *chunk)
{
	arena->current = chunk;
	arena->next = chunk->data;
	arena->left = chunk->size - sizeof(*chunk);
	FAST_POISON(arena->next, arena->left);
}

static void *alloc_alone(struct fast_arena *arena, size_t size)
{
	struct fast_arena_chunk *chunk = NULL;

	if (size > PTRDIFF_MAX - sizeof(*chunk)) {
		return NULL;
	}
	chunk = chunk_new(sizeof(*chunk) + size);
	if (chunk == NULL) {
		return NULL;
	}
	retire(arena, chunk);
	return chunk->data;
}

void *fast_arena_grow(struct fast_arena *arena, size_t size)
{
	static uint64_t nothing;
	struct fast_arena_chunk *chunk = arena->current;
	size_t chunk_size = chunk == NULL ? FIRST_CHUNK : 2 * chunk->size;
	size_t rounded = 0;

	if (size == 0) {
		return &nothing;
	}
	if (size > SHARED_MAX) {
		return alloc_alone(arena, size);
	}
	while (chunk_size < sizeof(*chunk) + size) {
		chunk_size *= 2;
	}
	if (chunk_size > FAST_BLOCK_MAX_POOLED) {
		chunk_size = FAST_BLOCK_MAX_POOLED;
	}
	chunk = chunk_new(chunk_size);
	if (chunk == NULL) {
		return NULL;
	}
	retire(arena, arena->current);
	start_chunk(arena, chunk);

	rounded = (size + FAST_ARENA_ALIGN - 1) & ~(FAST_ARENA_ALIGN - 1);
	arena->next += rounded;
	arena->left -= rounded;
	FAST_UNPOISON(chunk->data, size);
	return chunk->data;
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

void fast_arena_reset(struct fast_arena *arena)
{
	release_retired(arena);
	if (arena->current != NULL) {
		start_chunk(arena, arena->current);
	}
}

void fast_arena_free(struct fast_arena *arena)
{
	retire(arena, arena->current);
	release_retired(arena);
	*arena = (struct fast_arena){0};
}
