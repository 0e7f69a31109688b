/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Invariants, which only the testing builds check. */
#ifndef LDB_FAST_UTIL_ASSERT_H
#define LDB_FAST_UTIL_ASSERT_H

#ifdef LDB_FAST_TESTING
#include <assert.h>
#define FAST_ASSERT(condition) assert(condition)
#else
#define FAST_ASSERT(condition) ((void)sizeof(condition))
#endif

#endif
