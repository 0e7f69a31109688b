/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Fault injection, compiled in only with -DLDB_FAST_TESTING.
 *
 * LDB_FAST_TEST_FAULT=<kind>:<N> makes the Nth call of that kind fire, once:
 *
 *   alloc, write   the call returns true, and its caller fails as if the
 *                  allocation or the write had
 *   heap           a library fails to allocate for us: see tests/inject/wrap.c
 *   stall          the process stops, until it is sent SIGCONT
 *   kill           the process dies of SIGKILL
 *   crash          the process faults with SIGSEGV, as a request begins
 *
 * A call that fires prints "ldb-fast: injected <kind>" on stderr, so a test
 * that raises N knows when it has passed the end. A call that sees a new value
 * of the variable restarts the count. Threads share the count.
 *
 * LDB_FAST_TEST_CRASHES=<folder> ends a program at a chosen moment. The next
 * request to find a file <which>.<how> there removes it, and obeys. A folder of
 * that name stays, and is obeyed every time.
 *
 *   which   client   an LDAP client's, as a bug in Samba would
 *           ours     the same while ldb-fast is on, as a bug of ours would
 *           any      anybody's, while ldb-fast is on
 *   how     segv, talloc (which aborts), kill, or stop (until SIGCONT)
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

/* What fast_inject_request() calls. Only a testing build has it. */
void fast_inject_crash(bool from_client, bool is_on);

static inline void fast_inject_request(bool from_client, bool is_on)
{
#ifdef LDB_FAST_TESTING
	fast_inject_crash(from_client, is_on);
#else
	(void)from_client;
	(void)is_on;
#endif
}

#endif
