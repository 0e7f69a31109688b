/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Frees the robust mutexes that a call held when a fault cut it short.
 *
 * Left locked, one would stop every other process. It would also stay on the
 * thread's list, and once its file was unmapped, the next robust lock in the
 * process would fault, stock's own included.
 */
#ifndef LDB_FAST_FAULT_MUTEXES_H
#define LDB_FAST_FAULT_MUTEXES_H

/* Names the mutexes that this thread holds now. */
const void *fast_mutexes_mark(void);

/* Unlocks those that it has taken since. */
void fast_mutexes_release(const void *mark);

#endif
