/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/util/registry.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "ldb-fast/util/bytes.h"

#define MAX_IDLE 16
#define CHECK_INTERVAL 250000000U

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static struct fast_handle *handles; /* the one opened last comes first */
static unsigned fork_generation;

static void lock(void)
{
	pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
	pthread_mutex_unlock(&mutex);
}

static void forked(void)
{
	for (; handles != NULL; handles = handles->next) {
		if (handles->forked != NULL) {
			handles->forked(handles);
		}
	}
	fork_generation++;
	unlock();
}

static void watch_forks(void)
{
	pthread_atfork(lock, unlock, forked);
}

unsigned fast_fork_generation(void)
{
	pthread_once(&once, watch_forks);
	return fork_generation;
}

static void close_at(struct fast_handle **at)
{
	struct fast_handle *handle = *at;

	*at = handle->next;
	free(handle->path);
	handle->close(handle);
}

/* Closes idle handles past the limit, and those that pin a removed file. */
static void sweep(void)
{
	struct fast_handle **at = &handles;
	unsigned idle = 0;

	while (*at != NULL) {
		if ((*at)->users == 0 &&
		    (fast_path_is_gone((*at)->path) || ++idle > MAX_IDLE)) {
			close_at(at);
		} else {
			at = &(*at)->next;
		}
	}
}

static int add(const char *path, fast_open_fn open_fn, const void *argument,
	       struct fast_handle **out)
{
	char *copy = strdup(path);
	int ret = copy == NULL ? ENOMEM : open_fn(path, argument, out);

	if (ret != 0) {
		free(copy);
		return ret;
	}
	sweep();
	(*out)->path = copy;
	(*out)->fork_generation = fork_generation;
	(*out)->next = handles;
	handles = *out;
	return 0;
}

int fast_registry_get(const char *path, fast_open_fn open_fn,
		      const void *argument, struct fast_handle **out)
{
	struct fast_handle *handle = NULL;
	int ret = 0;

	pthread_once(&once, watch_forks);
	lock();
	for (handle = handles; handle != NULL; handle = handle->next) {
		if (!handle->retired && strcmp(handle->path, path) == 0) {
			break;
		}
	}
	if (handle == NULL) {
		ret = add(path, open_fn, argument, &handle);
	}
	if (ret == 0) {
		handle->users++;
	}
	unlock();
	*out = ret == 0 ? handle : NULL;
	return ret;
}

void fast_registry_put(struct fast_handle *handle, bool obsolete)
{
	struct fast_handle **at = &handles;

	if (handle == NULL || handle->fork_generation != fork_generation) {
		return;
	}
	lock();
	if (--handle->users == 0 && (obsolete || handle->retired)) {
		while (*at != handle) {
			at = &(*at)->next;
		}
		close_at(at);
	}
	unlock();
}

void fast_registry_sweep(void)
{
	lock();
	sweep();
	unlock();
}

void fast_registry_check(void)
{
	static _Atomic uint64_t next;
	const uint64_t now = fast_clock(CLOCK_MONOTONIC_COARSE);

	if (now < atomic_load_explicit(&next, memory_order_relaxed)) {
		return;
	}
	atomic_store(&next, now + CHECK_INTERVAL);
	lock();
	for (struct fast_handle *h = handles; h != NULL; h = h->next) {
		if (h->check != NULL) {
			h->check(h);
		}
	}
	unlock();
}

void fast_registry_retire(struct fast_handle *handle)
{
	lock();
	handle->retired = true;
	unlock();
}
