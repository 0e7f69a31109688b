/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Slot N's lock is an open file description lock on byte N, so that closing
 * another descriptor of the file does not drop it. Its descriptor stays open,
 * and is not the mapping's, which a child of fork() would keep alive.
 */
#include "ldb-fast/fault/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The leader of this process group, if that is another samba; or 0. */
static pid_t samba_above(void)
{
	char text[32];
	bool is_samba = false;
	int fd = -1;

	(void)snprintf(text, sizeof(text), "/proc/%d/comm", (int)getpgrp());
	fd = open(text, O_RDONLY | O_CLOEXEC);
	if (fd != -1) {
		is_samba = read(fd, text, sizeof(text)) == 6 &&
			   memcmp(text, "samba\n", 6) == 0;
		close(fd);
	}
	return is_samba && getpgrp() != getpid() ? getpgrp() : 0;
}

static struct flock lock_of(size_t slot)
{
	return (struct flock){
		.l_type = F_WRLCK, .l_start = (off_t)slot, .l_len = 1};
}

int fast_watch_open(struct fast_watch *watch, struct fast_watch_table *table,
		    const char *path)
{
	const char *name = program_invocation_short_name;

	*watch = (struct fast_watch){.table = table, .pid = (uint32_t)getpid()};
	watch->is_server = strcmp(name, "samba") == 0 ||
			   strcmp(name, "smbd") == 0 ||
			   strcmp(name, "winbindd") == 0;
	watch->fd = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (watch->fd == -1) {
		return errno;
	}
	for (size_t i = 0; i < FAST_WATCH_SLOTS; i++) {
		const size_t index = (watch->pid + i) % FAST_WATCH_SLOTS;
		struct fast_watch_slot *slot = &table->slots[index];
		const struct flock lock = lock_of(index);

		/* A mark is left for fast_watch_reap(). */
		if (slot->mark == 0 &&
		    fcntl(watch->fd, F_OFD_SETLK, &lock) == 0) {
			watch->own = slot;
			slot->updating = false;
			slot->is_server = watch->is_server;
			slot->samba = watch->is_server ? samba_above() : 0;
			return 0;
		}
	}
	close(watch->fd);
	return EUSERS;
}

void fast_watch_close(struct fast_watch *watch)
{
	if (watch->own != NULL) {
		close(watch->fd);
		watch->own = NULL;
	}
}

void fast_watch_mark(struct fast_watch *watch, uint32_t from, uint32_t to)
{
	if (watch->own != NULL && to != 0) {
		watch->requests += from == 0;
		watch->own->generation = watch->table->generation;
		watch->own->mark = (uint64_t)watch->pid << 32 | to;
	} else if (watch->own != NULL && from != 0 && --watch->requests == 0) {
		watch->own->mark = 0;
	}
}

void fast_watch_updating(struct fast_watch *watch, bool updating)
{
	if (watch->own != NULL) {
		watch->own->updating = updating;
	}
}

/* As samba stops, it ends its busy workers with SIGKILL. */
static bool has_stopped(pid_t samba)
{
	return samba > 0 && kill(samba, 0) != 0 && errno == ESRCH;
}

struct fast_deaths fast_watch_reap(struct fast_watch *watch)
{
	struct fast_watch_table *table = watch->table;
	struct fast_deaths deaths = {0};

	for (size_t i = 0; i < FAST_WATCH_SLOTS && watch->own != NULL; i++) {
		struct fast_watch_slot *slot = &table->slots[i];
		uint64_t mark = slot->mark;
		uint16_t generation = slot->generation;
		struct flock lock = lock_of(i);

		/* The exchange fails if its owner unmarked it, and then left.
		 */
		if (mark == 0 || slot == watch->own ||
		    fcntl(watch->fd, F_OFD_GETLK, &lock) != 0 ||
		    lock.l_type != F_UNLCK ||
		    !atomic_compare_exchange_strong(&slot->mark, &mark, 0)) {
			continue;
		}
		deaths.any = true;
		deaths.in_update |= slot->updating != 0;
		if (slot->is_server && !has_stopped(slot->samba) &&
		    atomic_compare_exchange_strong(
			    &table->generation, &generation, generation + 1)) {
			deaths.server = (uint32_t)mark;
		}
	}
	return deaths;
}
