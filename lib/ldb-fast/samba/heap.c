/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/heap.h"

#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MMAP_THRESHOLD (32 << 20)
#define TRIM_THRESHOLD (64 << 20)

/* samba overwrites its name and its arguments with each worker's title. */
static bool is_samba(void)
{
	char path[PATH_MAX] = "";
	const char *name = NULL;

	if (readlink("/proc/self/exe", path, sizeof(path) - 1) > 0) {
		name = strrchr(path, '/');
	}
	return name != NULL && strcmp(name, "/samba") == 0;
}

static bool is_tuned(void)
{
	const char *tunables = getenv("GLIBC_TUNABLES");

	return (tunables != NULL &&
		strstr(tunables, "glibc.malloc.") != NULL) ||
	       getenv("MALLOC_TRIM_THRESHOLD_") != NULL ||
	       getenv("MALLOC_MMAP_THRESHOLD_") != NULL;
}

/* A 32-bit glibc refuses the first. The second alone would make things worse.
 */
static void tune(void)
{
	if (!is_tuned() && mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD) == 1) {
		mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD);
	}
}

static void tune_samba(void)
{
	if (is_samba()) {
		tune();
	}
}

void fast_heap_keep_freed(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, tune);
}

void fast_heap_keep_freed_in_samba(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, tune_samba);
}
