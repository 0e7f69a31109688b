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

static bool set_lock(const struct fast_watch *watch, size_t slot, short type)
{
	const struct flock lock = {
		.l_type = type, .l_start = (off_t)slot, .l_len = 1};

	return fcntl(watch->fd, F_OFD_SETLK, &lock) == 0;
}

int fast_watch_open(struct fast_watch *watch, struct fast_watch_table *table,
		    const char *path)
{
	const char *name = program_invocation_short_name;
	const size_t first = (size_t)getpid();

	*watch = (struct fast_watch){.table = table};
	watch->is_server = strcmp(name, "samba") == 0 ||
			   strcmp(name, "smbd") == 0 ||
			   strcmp(name, "winbindd") == 0;
	watch->fd = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (watch->fd == -1) {
		return errno;
	}
	for (size_t i = 0; i < FAST_WATCH_SLOTS; i++) {
		const size_t index = (first + i) % FAST_WATCH_SLOTS;
		struct fast_watch_slot *slot = &table->slots[index];

		/* A mark is left for fast_watch_reap(). */
		if (slot->mark == 0 && set_lock(watch, index, F_WRLCK)) {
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
		watch->own->mark = to;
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

/* The slot's lock is ours, so a mark that is there now is a dead process's. */
static void reap_slot(struct fast_watch_table *table,
		      struct fast_watch_slot *slot, struct fast_deaths *deaths)
{
	const uint32_t kind = atomic_exchange(&slot->mark, 0);
	uint16_t generation = slot->generation;

	if (kind == 0) {
		return;
	}
	deaths->any = true;
	deaths->in_update |= slot->updating != 0;
	if (slot->is_server && !has_stopped(slot->samba) &&
	    atomic_compare_exchange_strong(&table->generation, &generation,
					   generation + 1)) {
		deaths->server = kind;
	}
}

struct fast_deaths fast_watch_reap(struct fast_watch *watch)
{
	struct fast_deaths deaths = {0};

	/* A process's threads share its locks, so only one of them may look. */
	if (watch->own == NULL || atomic_exchange(&watch->reaping, true)) {
		return deaths;
	}
	for (size_t i = 0; i < FAST_WATCH_SLOTS; i++) {
		struct fast_watch_slot *slot = &watch->table->slots[i];

		if (slot->mark != 0 && slot != watch->own &&
		    set_lock(watch, i, F_WRLCK)) {
			reap_slot(watch->table, slot, &deaths);
			set_lock(watch, i, F_UNLCK);
		}
	}
	watch->reaping = false;
	return deaths;
}
