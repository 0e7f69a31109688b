/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* A histogram of times in shared memory, with the bounds that Prometheus gets.
 */
#ifndef LDB_FAST_STATS_LATENCY_H
#define LDB_FAST_STATS_LATENCY_H

#include "ldb-fast/shm/shared.h"

#define FAST_LATENCY_BOUNDS 13

static const uint64_t fast_latency_bounds_us[FAST_LATENCY_BOUNDS] = {
	25,	100,	250,	 1000,	  2500,	    10000,    25000,
	100000, 250000, 1000000, 2500000, 10000000, 25000000,
};

/* Each count is of the times above the bound before, up to its own. */
struct fast_latency {
	_Alignas(64) _Atomic uint64_t total_ns;
	_Atomic uint64_t counts[FAST_LATENCY_BOUNDS + 1];
};

static inline void fast_latency_add(struct fast_latency *latency,
				    uint64_t nanoseconds)
{
	size_t i = 0;

	while (i < FAST_LATENCY_BOUNDS &&
	       nanoseconds > fast_latency_bounds_us[i] * 1000) {
		i++;
	}
	fast_shared_add(&latency->counts[i], 1);
	fast_shared_add(&latency->total_ns, nanoseconds);
}

#endif
