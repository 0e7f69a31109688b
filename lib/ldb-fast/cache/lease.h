/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A lock in shared memory that can't get stuck. Private to this folder.
 *
 * The word is 0, or the time at which the lock was taken. It runs out after
 * FAST_LEASE_NS, and then anyone may take it, even if its holder is alive. So
 * it may guard only work that stays harmless when two do it at once.
 *
 * A robust pthread mutex would not do: it keeps pointers in the shared memory,
 * where damage would send a write astray, and a stopped holder blocks forever.
 */
#ifndef LDB_FAST_CACHE_LEASE_H
#define LDB_FAST_CACHE_LEASE_H

#include <stdatomic.h>
#include <stdint.h>

#define FAST_LEASE_NS ((uint64_t)40 * 1000 * 1000)

/* A token for fast_lease_release(), or 0 if another holds the lease. */
uint64_t fast_lease_try(_Atomic uint64_t *lease);

/*
 * Waits until the lease is free, or for as long as one lasts, and takes it.
 * Returns the token, and the time spent in *waited_ns.
 */
uint64_t fast_lease_wait(_Atomic uint64_t *lease, uint64_t *waited_ns);

/* Does nothing if another has taken the lease over. */
void fast_lease_release(_Atomic uint64_t *lease, uint64_t token);

#endif
