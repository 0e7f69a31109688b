/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/inject/inject.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <talloc.h>
#include <unistd.h>

#define KINDS 6

static const char *const kind_names[KINDS] = {
	[FAST_INJECT_ALLOC] = "alloc", [FAST_INJECT_WRITE] = "write",
	[FAST_INJECT_KILL] = "kill",   [FAST_INJECT_CRASH] = "crash",
	[FAST_INJECT_HEAP] = "heap",   [FAST_INJECT_STALL] = "stall",
};

/* N * KINDS + kind, so that one atomic word holds the setting. 0 if none. */
static uint64_t read_setting(void)
{
	const char *value = getenv("LDB_FAST_TEST_FAULT");

	for (unsigned kind = 0; value != NULL && kind < KINDS; kind++) {
		size_t length = strlen(kind_names[kind]);

		if (strncmp(value, kind_names[kind], length) == 0 &&
		    value[length] == ':') {
			uint64_t nth = strtoull(value + length + 1, NULL, 10);

			return nth * KINDS + kind;
		}
	}
	return 0;
}

/* A real fault, as a bug would make: raise() takes another way. */
static void crash(void)
{
	volatile char *page =
		mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*page = 1;
}

bool fast_inject_count(enum fast_inject_kind kind)
{
	static _Atomic uint64_t last_setting;
	static _Atomic uint64_t calls;
	uint64_t setting = read_setting();

	if (atomic_load(&last_setting) != setting &&
	    atomic_exchange(&last_setting, setting) != setting) {
		atomic_store(&calls, 0);
	}
	if (setting < KINDS || setting % KINDS != kind ||
	    atomic_fetch_add(&calls, 1) + 1 != setting / KINDS) {
		return false;
	}
	(void)fprintf(stderr, "ldb-fast: injected %s\n", kind_names[kind]);
	if (kind == FAST_INJECT_KILL) {
		(void)raise(SIGKILL);
	}
	if (kind == FAST_INJECT_STALL) {
		(void)raise(SIGSTOP);
	}
	if (kind == FAST_INJECT_CRASH) {
		crash();
	}
	return true;
}

static bool take_order(const char *which, const char *how)
{
	const char *folder = getenv("LDB_FAST_TEST_CRASHES");
	char path[PATH_MAX];

	if (folder == NULL) {
		return false;
	}
	(void)snprintf(path, sizeof(path), "%s/%s.%s", folder, which, how);
	return unlink(path) == 0 || errno == EISDIR;
}

static void obey(const char *which)
{
	static char not_from_talloc[256];

	if (take_order(which, "segv")) {
		crash();
	}
	if (take_order(which, "talloc")) {
		talloc_free(not_from_talloc + sizeof(not_from_talloc) / 2);
	}
	if (take_order(which, "kill")) {
		(void)raise(SIGKILL);
	}
	if (take_order(which, "stop")) {
		(void)raise(SIGSTOP);
	}
}

void fast_inject_crash(bool from_client, bool is_on)
{
	if (from_client) {
		obey("client");
	}
	if (from_client && is_on) {
		obey("ours");
	}
	if (is_on) {
		fast_inject_count(FAST_INJECT_CRASH);
		obey("any");
	}
}
