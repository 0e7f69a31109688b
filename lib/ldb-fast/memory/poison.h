/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Tells AddressSanitizer which bytes of a pool are in use, so that it sees
 * a use after release as it would with malloc. Costs nothing in other builds.
 */
#ifndef LDB_FAST_MEMORY_POISON_H
#define LDB_FAST_MEMORY_POISON_H

#if defined(__SANITIZE_ADDRESS__)
#define FAST_ASAN 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define FAST_ASAN 1
#endif
#endif

#ifdef FAST_ASAN
#include <sanitizer/asan_interface.h>
#define FAST_POISON(start, size) __asan_poison_memory_region(start, size)
#define FAST_UNPOISON(start, size) __asan_unpoison_memory_region(start, size)
#else
#define FAST_POISON(start, size) ((void)(start), (void)(size))
#define FAST_UNPOISON(start, size) ((void)(start), (void)(size))
#endif

#endif
