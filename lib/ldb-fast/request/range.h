/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The one range of values that a request asks for, on its way in a pblock. */
#ifndef LDB_FAST_REQUEST_RANGE_H
#define LDB_FAST_REQUEST_RANGE_H

#include <stdint.h>

/* The attribute that grows to many thousands of values. */
#define FAST_LARGE_ATTRIBUTE "member"

/*
 * Samba's ranged_results reads only these of that attribute's values, and needs
 * to know of just one after the last. Those before the first may be left empty.
 */
struct fast_range {
	uint32_t first;
	uint32_t last;
};

#endif
