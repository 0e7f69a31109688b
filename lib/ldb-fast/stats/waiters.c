/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A ticket is one word: the process id, and above it the low bits of the time
 * in microseconds. So it is put in and taken out whole, and that of a process
 * which was killed while it waited can be told and removed.
 */
#include "ldb-fast/stats/waiters.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "ldb-fast/shm/shared.h"
#include "ldb-fast/util/bytes.h"

#define PID_BITS 22 /* Linux gives out no more */
#define PID_MASK ((UINT64_C(1) << PID_BITS) - 1)

static uint64_t time_bits(uint64_t now)
{
	return (now / 1000) << PID_BITS;
}

static void replace_first(struct fast_waiters *waiters, uint64_t from,
			  uint64_t to)
{
	for (size_t i = 0; waiters != NULL && i < FAST_WAITERS_MAX; i++) {
		if (fast_shared_load(&waiters->tickets[i]) == from &&
		    fast_shared_swap(&waiters->tickets[i], from, to)) {
			return;
		}
	}
}

uint64_t fast_waiters_join(struct fast_waiters *waiters, uint64_t now)
{
	const uint64_t ticket = time_bits(now) | (uint64_t)getpid();

	replace_first(waiters, 0, ticket);
	return ticket;
}

void fast_waiters_leave(struct fast_waiters *waiters, uint64_t ticket)
{
	replace_first(waiters, ticket, 0);
}

static bool is_alive(pid_t pid)
{
	return pid != 0 && (kill(pid, 0) == 0 || errno == EPERM);
}

struct fast_waiting fast_waiters_sum(struct fast_waiters *waiters,
				     uint64_t since, uint64_t now)
{
	struct fast_waiting sum = {0};

	for (size_t i = 0; waiters != NULL && i < FAST_WAITERS_MAX; i++) {
		const uint64_t ticket = fast_shared_load(&waiters->tickets[i]);
		const int64_t age =
			(int64_t)(time_bits(now) - (ticket & ~PID_MASK));

		/* A negative age is that of one who has joined since now. */
		if (ticket != 0 && !is_alive((pid_t)(ticket & PID_MASK))) {
			fast_shared_swap(&waiters->tickets[i], ticket, 0);
		} else if (ticket != 0 && age >= 0) {
			sum.count++;
			sum.nanoseconds +=
				FAST_MIN(((uint64_t)age >> PID_BITS) * 1000,
					 now - since);
		}
	}
	return sum;
}
