/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Survives the faults that damaged derived data can cause, and counts the
 * crashes that are our own.
 *
 * One handler for SIGSEGV, SIGBUS, SIGFPE and SIGABRT is installed on first
 * use. Any signal that it does not resolve goes on to the handler or default
 * action that was there before. A program that later installs its own handler,
 * and does not chain to ours, goes without this protection.
 */
#ifndef LDB_FAST_FAULT_GUARD_H
#define LDB_FAST_FAULT_GUARD_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Calls fn(arg). False if it was cut short by SIGSEGV, SIGBUS, SIGFPE or
 * fast_guard_escape(); whatever it held then stays held. Makes no system call,
 * and may be nested: the innermost run ends.
 */
bool fast_guard_run(void (*fn)(void *), void *arg);

/* Ends this thread's innermost fast_guard_run(). Outside one, it aborts. */
_Noreturn void fast_guard_escape(void);

/*
 * Sets the counter, or NULL, to which a fatal signal in this thread adds 1
 * before it is passed on. Returns the previous one, for the caller to restore.
 */
_Atomic uint64_t *fast_guard_blame(_Atomic uint64_t *counter);

struct fast_guard_region;

/*
 * Watches a writable mapping. A SIGBUS inside it replaces all of it with
 * private zero pages, marks it broken, and resumes. NULL when out of memory.
 */
struct fast_guard_region *fast_guard_watch(void *base, size_t size);

bool fast_guard_region_broken(const struct fast_guard_region *region);

/* Frees the region. Call it before unmapping. */
void fast_guard_unwatch(struct fast_guard_region *region);

#endif
