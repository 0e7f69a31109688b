/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Access to memory that other processes may be writing at the same time. */
#ifndef LDB_FAST_SHM_SHARED_H
#define LDB_FAST_SHM_SHARED_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__SANITIZE_THREAD__)
#define FAST_TSAN 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define FAST_TSAN 1
#endif
#endif

/* Atomic, and unordered: for counters, and values that are checked later. */
static inline uint64_t fast_shared_load(const _Atomic uint64_t *word)
{
	return atomic_load_explicit(word, memory_order_relaxed);
}

static inline void fast_shared_store(_Atomic uint64_t *word, uint64_t value)
{
	atomic_store_explicit(word, value, memory_order_relaxed);
}

static inline void fast_shared_add(_Atomic uint64_t *word, uint64_t amount)
{
	atomic_fetch_add_explicit(word, amount, memory_order_relaxed);
}

/* Orders earlier stores before later loads. ThreadSanitizer has no fences. */
static inline void fast_shared_fence(void)
{
#ifndef FAST_TSAN
	atomic_thread_fence(memory_order_seq_cst);
#endif
}

/* Replaces expected by desired. False if the word held something else. */
static inline bool fast_shared_swap(_Atomic uint64_t *word, uint64_t expected,
				    uint64_t desired)
{
	return atomic_compare_exchange_strong(word, &expected, desired);
}

/*
 * Copies bytes that may change meanwhile, so the reader must check its copy.
 * The ranges may overlap if to is the lower. C has no atomic memmove(), so
 * under ThreadSanitizer the same is said with one relaxed access for each byte.
 */
static inline void fast_shared_copy(void *to, const void *from, size_t size)
{
#ifdef FAST_TSAN
	for (size_t i = 0; i < size; i++) {
		char byte = __atomic_load_n((const char *)from + i,
					    __ATOMIC_RELAXED);

		__atomic_store_n((char *)to + i, byte, __ATOMIC_RELAXED);
	}
#else
	memmove(to, from, size);
#endif
	/* The compiler must not go back to the original for what we copied. */
	atomic_signal_fence(memory_order_seq_cst);
}

/* Zeroes whole, aligned words. */
static inline void fast_shared_zero(void *start, size_t size)
{
	_Atomic uint64_t *words = start;

	for (size_t i = 0; i < size / sizeof(*words); i++) {
		fast_shared_store(&words[i], 0);
	}
}

#endif
