/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A slot's lock is an open file description lock on its first byte. An unused
 * mapping keeps that description open, and no descriptor does. So the lock
 * survives a daemon that closes every descriptor, is not passed on by fork(),
 * and ends with exec() or death.
 *
 * A mark names the generation in which it was set. Reporting a death starts the
 * next generation, and so voids the marks of all who died with it.
 *
 * Any content is valid. At worst, damage reports one death too many or too few.
 */
#include "ldb-fast/fault/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ldb-fast/fault/daemon.h"
#include "ldb-fast/shm/segment.h"
#include "ldb-fast/shm/shared.h"
#include "ldb-fast/util/registry.h"

#define SLOTS 2047
#define MARKS 64 /* a cache line; threads past this many share marks */

union slot {
	_Atomic uint8_t marks[MARKS];
	_Atomic uint64_t words[MARKS / sizeof(uint64_t)];
};

struct table {
	_Atomic uint64_t boot;
	_Atomic uint64_t generation;
	_Alignas(MARKS) union slot slots[SLOTS];
	_Atomic uint64_t daemons[SLOTS]; /* see daemon.h */
};

struct fast_watch {
	struct fast_handle handle;
	struct fast_segment *segment;
	struct table *table;
	union slot *own;
	void *anchor; /* the mapping that holds the lock */
	unsigned forks;
};

struct options {
	const struct fast_owner *owner;
	uint64_t boot;
};

static unsigned forks;

/* Reached without a call: glibc keeps room for a few such bytes in dlopen(). */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
	struct fast_frame frame;
	unsigned number; /* 0 until its first mark */
} thread;

static void count_fork(void)
{
	forks++;
}

static __attribute__((constructor)) void at_load(void)
{
	pthread_atfork(NULL, NULL, count_fork);
}

/* Samba's handler for SIGTERM calls exit(), wherever the signal found it. */
static __attribute__((destructor)) void at_exit(void)
{
	fast_watch_switch((struct fast_frame){0});
}

static uint8_t mark_of(uint64_t generation)
{
	return (uint8_t)(generation % UINT8_MAX + 1);
}

static inline void set_mark(const struct fast_watch *watch, unsigned number,
			    bool inside)
{
	uint8_t mark = 0;

	if (watch == NULL || watch->forks != forks) {
		return;
	}
	if (inside) {
		mark = mark_of(fast_shared_load(&watch->table->generation));
	}
	/* The compiler must not move a faulting access across the store. */
	atomic_signal_fence(memory_order_seq_cst);
	atomic_store_explicit(&watch->own->marks[number % MARKS], mark,
			      memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
}

struct fast_frame fast_watch_frame(void)
{
	return thread.frame;
}

/* A search comes here some sixty times, and each entry six times more. */
struct fast_frame fast_watch_switch(struct fast_frame frame)
{
	static atomic_uint threads;
	const struct fast_frame last = thread.frame;
	unsigned number = thread.number;

	thread.frame = frame;
	if (number == 0) {
		number = thread.number = atomic_fetch_add(&threads, 1) + 1;
	}
	if (last.inside && last.watch != frame.watch) {
		set_mark(last.watch, number, false);
	}
	set_mark(frame.watch, number, frame.inside);
	return last;
}

static bool is_marked(const union slot *slot)
{
	uint64_t any = 0;

	for (size_t i = 0; i < MARKS / sizeof(uint64_t); i++) {
		any |= fast_shared_load(&slot->words[i]);
	}
	return any != 0;
}

static bool set_lock(int fd, size_t index, short type)
{
	const struct flock lock = {
		.l_type = type,
		.l_whence = SEEK_SET,
		.l_start = (off_t)(offsetof(struct table, slots) +
				   index * sizeof(union slot)),
		.l_len = 1,
	};

	return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

/* Opens the file anew, for locks. -1 if it is no longer the mapped one. */
static int reopen(const struct fast_watch *watch, const char *path)
{
	int fd = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd != -1 && fast_segment_replaced(watch->segment)) {
		close(fd);
		errno = ESTALE;
		return -1;
	}
	return fd;
}

/* The caller holds the slot's lock. True if its owner's death is news. */
static bool clear_slot(struct table *table, union slot *slot)
{
	const uint64_t generation = atomic_load(&table->generation);
	const uint64_t daemon = table->daemons[slot - table->slots];
	bool current = false;

	for (size_t i = 0; i < MARKS; i++) {
		uint8_t mark = atomic_exchange(&slot->marks[i], 0);

		current |= mark == mark_of(generation);
	}
	return current && !fast_daemon_has_stopped(daemon) &&
	       fast_shared_swap(&table->generation, generation, generation + 1);
}

bool fast_watch_reap(struct fast_watch *watch)
{
	bool died = false;
	int fd = -1;

	for (size_t i = 0; i < SLOTS; i++) {
		union slot *slot = &watch->table->slots[i];

		if (slot == watch->own || !is_marked(slot)) {
			continue;
		}
		if (fd == -1) {
			fd = reopen(watch, watch->handle.path);
		}
		if (fd == -1) {
			return false;
		}
		if (set_lock(fd, i, F_WRLCK)) {
			died |= clear_slot(watch->table, slot);
			set_lock(fd, i, F_UNLCK);
		}
	}
	if (fd != -1) {
		close(fd);
	}
	return died;
}

/* Locks a slot that is free, and holds no death for fast_watch_reap(). */
static int take_slot(struct fast_watch *watch, int fd)
{
	const size_t first = (size_t)getpid();

	for (size_t i = 0; i < SLOTS; i++) {
		const size_t index = (first + i) % SLOTS;

		if (!set_lock(fd, index, F_WRLCK)) {
			continue;
		}
		if (!is_marked(&watch->table->slots[index])) {
			watch->own = &watch->table->slots[index];
			watch->table->daemons[index] = fast_daemon_above();
			return 0;
		}
		set_lock(fd, index, F_UNLCK);
	}
	return EUSERS;
}

static int keep_lock(struct fast_watch *watch, int fd)
{
	void *anchor = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);

	if (anchor == MAP_FAILED) {
		return errno;
	}
	watch->anchor = anchor;
	return madvise(anchor, 1, MADV_DONTFORK) == 0 ? 0 : errno;
}

static int join(struct fast_watch *watch, const char *path, uint64_t boot)
{
	int fd = reopen(watch, path);
	int ret = 0;

	if (fd == -1) {
		return errno;
	}
	watch->table = watch->segment->base;
	watch->forks = forks;
	if (atomic_exchange(&watch->table->boot, boot) != boot) {
		atomic_fetch_add(&watch->table->generation, 1);
	}
	ret = take_slot(watch, fd);
	if (ret == 0) {
		ret = keep_lock(watch, fd);
	}
	close(fd);
	return ret;
}

static void close_watch(struct fast_handle *handle)
{
	struct fast_watch *watch = (struct fast_watch *)handle;

	if (watch->anchor != NULL) {
		munmap(watch->anchor, 1);
	}
	fast_segment_close(watch->segment);
	free(watch);
}

static void check_watch(struct fast_handle *handle)
{
	fast_segment_check(((struct fast_watch *)handle)->segment);
}

static int open_watch(const char *path, const void *argument,
		      struct fast_handle **out)
{
	const struct options *options = argument;
	struct fast_watch *watch = calloc(1, sizeof(*watch));
	int ret = 0;

	if (watch == NULL) {
		return ENOMEM;
	}
	ret = fast_segment_open(path, sizeof(struct table), options->owner,
				true, &watch->segment);
	if ((ret == ERANGE || ret == EPERM) && unlink(path) == 0) {
		ret = fast_segment_open(path, sizeof(struct table),
					options->owner, true, &watch->segment);
	}
	if (ret == 0) {
		ret = join(watch, path, options->boot);
	}
	if (ret != 0) {
		close_watch(&watch->handle);
		return ret;
	}
	watch->handle.close = close_watch;
	watch->handle.check = check_watch;
	*out = &watch->handle;
	return 0;
}

bool fast_watch_is_lost(struct fast_watch *watch)
{
	fast_segment_check(watch->segment);
	if (!fast_segment_broken(watch->segment) &&
	    !fast_segment_replaced(watch->segment)) {
		return false;
	}
	fast_registry_retire(&watch->handle);
	return true;
}

int fast_watch_open(const char *directory, const struct fast_owner *owner,
		    uint64_t boot, struct fast_watch **watch)
{
	const struct options options = {.owner = owner, .boot = boot};
	struct fast_handle *handle = NULL;
	char path[PATH_MAX];
	int ret = snprintf(path, sizeof(path), "%s/processes", directory);

	*watch = NULL;
	if (ret >= (int)sizeof(path)) {
		return ENAMETOOLONG;
	}
	ret = fast_registry_get(path, open_watch, &options, &handle);
	if (ret == 0 && fast_watch_is_lost((struct fast_watch *)handle)) {
		fast_registry_put(handle, true);
		ret = fast_registry_get(path, open_watch, &options, &handle);
	}
	*watch = (struct fast_watch *)handle;
	return ret;
}

void fast_watch_close(struct fast_watch *watch)
{
	fast_registry_put((struct fast_handle *)watch, false);
}
