/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The magazines' size classes and bounds. Private, but for the benchmark. */
#ifndef LDB_FAST_MEMORY_CLASSES_H
#define LDB_FAST_MEMORY_CLASSES_H

#include <stddef.h>

/* Classes step by 16 bytes up to 128, then twice for each power of two. */
#define SMALL_STEP 16
#define SMALL_CLASSES 8
#define SMALL_MAX_LOG2 7
#define CLASSES 26

/* A magazine is full at whichever of these it reaches first. */
#define MAGAZINE_BLOCKS 31
#define MAGAZINE_BYTES ((size_t)128 * 1024)

static inline unsigned class_of(size_t size)
{
	unsigned last = size == 0 ? 0 : (unsigned)size - 1;
	unsigned log2 = 0;

	if (last < SMALL_STEP * SMALL_CLASSES) {
		return last / SMALL_STEP;
	}
	log2 = 31 - (unsigned)__builtin_clz(last);
	return SMALL_CLASSES + 2 * (log2 - SMALL_MAX_LOG2) +
	       ((last >> (log2 - 1)) & 1);
}

static inline size_t class_size(unsigned kind)
{
	if (kind < SMALL_CLASSES) {
		return (size_t)(kind + 1) * SMALL_STEP;
	}
	kind -= SMALL_CLASSES;
	return (size_t)(3 + kind % 2) << (SMALL_MAX_LOG2 - 1 + kind / 2);
}

static inline unsigned class_capacity(unsigned kind)
{
	size_t fit = MAGAZINE_BYTES / class_size(kind);

	return fit < MAGAZINE_BLOCKS ? (unsigned)fit : MAGAZINE_BLOCKS;
}

#endif
