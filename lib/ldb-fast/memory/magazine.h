/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Buffers of memory, recycled through per-thread magazines: the buffer of a
 * size class that a thread put last is the one that it gets next. No lock is
 * taken.
 */
#ifndef LDB_FAST_MEMORY_MAGAZINE_H
#define LDB_FAST_MEMORY_MAGAZINE_H

#include <stddef.h>

/* Larger buffers bypass the magazines. */
#define FAST_BLOCK_MAX_POOLED 65536

/* Uninitialised memory, aligned as malloc's. NULL when out of memory. */
void *fast_magazine_get(size_t size);

/*
 * Releases a buffer, from any thread. size must be the one that it was asked
 * for with. A NULL buffer is allowed.
 */
void fast_magazine_put(void *buffer, size_t size);

/* The bytes that wait in this thread's magazines: always under 2 MiB. */
size_t fast_block_idle_bytes(void);

#endif
