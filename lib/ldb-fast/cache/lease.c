/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/cache/lease.h"

#include <sched.h>

#include "ldb-fast/shm/shared.h"
#include "ldb-fast/util/bytes.h"

/* A running holder is done within the spin; a preempted one needs our CPU. */
#define SPIN_NS 2000
#define YIELD_NS 200000
#define NAP_NS 100000

static uint64_t token_now(void)
{
	return fast_clock(CLOCK_MONOTONIC_COARSE) | 1;
}

uint64_t fast_lease_try(_Atomic uint64_t *lease)
{
	/* In this order, so that a sound lease is never newer than now. */
	uint64_t held = atomic_load(lease);
	uint64_t now = token_now();

	/* A time in the future wraps round, and so has run out too. */
	if (held != 0 && now - held < FAST_LEASE_NS) {
		return 0;
	}
	return fast_shared_swap(lease, held, now) ? now : 0;
}

uint64_t fast_lease_wait(_Atomic uint64_t *lease, uint64_t *waited_ns)
{
	const struct timespec nap = {.tv_nsec = NAP_NS};
	uint64_t start = fast_clock(CLOCK_MONOTONIC);

	for (;;) {
		uint64_t token = fast_lease_try(lease);

		*waited_ns = fast_clock(CLOCK_MONOTONIC) - start;
		if (token != 0) {
			return token;
		}
		if (*waited_ns >= FAST_LEASE_NS) {
			token = token_now();
			atomic_store(lease, token);
			return token;
		}
		if (*waited_ns >= YIELD_NS) {
			nanosleep(&nap, NULL);
		} else if (*waited_ns >= SPIN_NS) {
			sched_yield();
		}
	}
}

void fast_lease_release(_Atomic uint64_t *lease, uint64_t token)
{
	fast_shared_swap(lease, token, 0);
}
