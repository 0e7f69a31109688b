/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Turns a wait that may never end into a crash, which costs the store and frees
 * stock's locks. LMDB keeps its mutexes in a file, and has no timed wait, so
 * one flipped bit there would otherwise stop every writer for good.
 */
#ifndef LDB_FAST_FAULT_WATCHDOG_H
#define LDB_FAST_FAULT_WATCHDOG_H

#include <stdbool.h>
#include <time.h>

struct fast_watchdog {
	timer_t timer;
	bool is_set;
};

struct fast_watchdog fast_watchdog_start(void);
void fast_watchdog_stop(const struct fast_watchdog *watchdog);

/* The value of a call. The process gets SIGABRT if that takes a minute. */
#define FAST_WATCHED(call)                                                   \
	({                                                                   \
		__attribute__((cleanup(fast_watchdog_stop), unused))         \
		const struct fast_watchdog watchdog = fast_watchdog_start(); \
		call;                                                        \
	})

#endif
