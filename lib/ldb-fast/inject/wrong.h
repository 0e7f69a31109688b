/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Wrong answers, to prove that the checks against stock can fail. In a testing
 * build, LDB_FAST_TEST_WRONG names one:
 *
 *   missing   a scoped search of several hits loses those with odd ids
 *   extra     it returns every candidate that the caller can see
 *   value     its entries lack their last attribute
 *   hop       a nested-group search follows hidden links
 *   negation  or, under a NOT, takes a hidden hop to lead nowhere
 *   keys      its first two hits change places, before any sort
 *   page      a batch of a page loses its last entry
 *   order     its first two entries change places
 */
#ifndef LDB_FAST_INJECT_WRONG_H
#define LDB_FAST_INJECT_WRONG_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static inline bool fast_inject_wrong(const char *name)
{
#ifdef LDB_FAST_TESTING
	const char *wanted = getenv("LDB_FAST_TEST_WRONG");

	return wanted != NULL && strcmp(wanted, name) == 0;
#else
	(void)name;
	return false;
#endif
}

#endif
