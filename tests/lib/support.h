/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* What the C tests share. */
#ifndef LDB_FAST_TESTS_SUPPORT_H
#define LDB_FAST_TESTS_SUPPORT_H

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>
#include <ldb.h>

#include "ldb-fast/shm/owner.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* An empty folder for one test, and the name of a file in it. */
struct scratch {
	char folder[PATH_MAX / 2];
	char path[PATH_MAX];
	struct fast_owner owner;
};

int scratch_setup(void **state);
int scratch_teardown(void **state);

/* A test whose *state is a struct scratch. */
#define scratch_test(test) \
	cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)

/* A repeatable stream: the same state gives the same numbers. */
uint64_t random_next(uint64_t *state);
size_t random_below(uint64_t *state, size_t bound);
void random_fill(uint64_t *state, void *bytes, size_t length);

/*
 * For children and threads, where cmocka's assertions can't be used: prints the
 * condition and exits with status 1, or aborts if require_aborts is set.
 */
extern bool require_aborts;
#define require(condition) require_at(condition, #condition, __FILE__, __LINE__)
_Noreturn void require_failed(const char *text, const char *file, int line);

static inline void require_at(bool holds, const char *text, const char *file,
			      int line)
{
	if (!holds) {
		require_failed(text, file, line);
	}
}

/*
 * Runs fn in a child that has the default signal actions, not cmocka's or a
 * sanitizer's, dumps no core and lives a minute at most.
 */
pid_t child_start(void (*fn)(void *), void *arg);

/* The child's exit status, or minus the signal that killed it. */
int child_wait(pid_t pid);
int child_run(void (*fn)(void *), void *arg);

/* Runs fn(arg, index) in count threads at once. */
void threads_run(unsigned count, void (*fn)(void *, unsigned), void *arg);

/* Sets LDB_FAST_TEST_FAULT and restarts its count. A NULL kind unsets it. */
void inject(const char *kind, unsigned nth);

/* A context without the modules folder, and so an installed ldb-fast. */
struct ldb_context *bare_ldb(void);

/* The bytes that a file takes from its file system. */
size_t file_footprint(const char *path);

#endif
