/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The processes that are waiting to start a transaction, in shared memory, so
 * that the one which holds the database can tell what it has cost them.
 * All zeroes is empty, and each function takes NULL. Times are CLOCK_MONOTONIC.
 */
#ifndef LDB_FAST_STATS_WAITERS_H
#define LDB_FAST_STATS_WAITERS_H

#include <stdint.h>

/* Any more than this wait unseen. */
#define FAST_WAITERS_MAX 64

struct fast_waiters {
	_Atomic uint64_t tickets[FAST_WAITERS_MAX];
};

/* Returns the ticket to leave with. */
uint64_t fast_waiters_join(struct fast_waiters *waiters, uint64_t now);
void fast_waiters_leave(struct fast_waiters *waiters, uint64_t ticket);

struct fast_waiting {
	uint64_t count;
	uint64_t nanoseconds;
};

/* Those who wait now, and for how long in all since the given time. */
struct fast_waiting fast_waiters_sum(struct fast_waiters *waiters,
				     uint64_t since, uint64_t now);

#endif
