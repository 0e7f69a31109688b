/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Fault injection, compiled in only with -DLDB_FAST_TESTING.
 *
 * LDB_FAST_TEST_FAULT=<kind>:<N> makes the Nth call of that kind fire, once:
 *
 *   alloc, write   the call returns true, and its caller fails as if the
 *                  allocation or the write had
 *   heap           a library fails to allocate for us: see wrap.c
 *   stall          the process stops, until it is sent SIGCONT
 *   kill           the process dies of SIGKILL
 *   crash          the process faults with SIGSEGV, as it enters our code
 *
 * A call that fires prints "ldb-fast: injected <kind>" on stderr, so a test
 * that raises N knows when it has passed the end. A call that sees a new value
 * of the variable restarts the count. Threads share the count.
 *
 * LDB_FAST_TEST_CRASHES=<folder> crashes a server at a chosen moment. The next
 * process to enter a place (see boundary.h) for which the folder holds a file
 * <place>.segv or <place>.talloc removes that file, and faults or makes talloc
 * abort.
 *
 * LDB_FAST_TEST_IMPATIENT=1 gives the watchdog a second in place of a minute.
 */
#ifndef LDB_FAST_INJECT_INJECT_H
#define LDB_FAST_INJECT_INJECT_H

#include <stdbool.h>

enum fast_inject_kind {
	FAST_INJECT_ALLOC,
	FAST_INJECT_WRITE,
	FAST_INJECT_KILL,
	FAST_INJECT_CRASH,
	FAST_INJECT_HEAP,
	FAST_INJECT_STALL,
};

/* What fast_inject() calls in a testing build. Absent from any other. */
bool fast_inject_count(enum fast_inject_kind kind);

static inline bool fast_inject(enum fast_inject_kind kind)
{
#ifdef LDB_FAST_TESTING
	return fast_inject_count(kind);
#else
	(void)kind;
	return false;
#endif
}

/* What fast_inject_at() calls in a testing build. Absent from any other. */
void fast_inject_crash(const char *place);

static inline void fast_inject_at(const char *place)
{
#ifdef LDB_FAST_TESTING
	fast_inject_crash(place);
#else
	(void)place;
#endif
}

#endif
