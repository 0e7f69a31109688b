/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Finds the processes that died during a request, with no signal handler.
 *
 * Each process that uses a database holds one slot of a shared table, by a lock
 * that the kernel releases at death. It marks the slot for the length of a
 * request. So a slot with a mark and no lock tells of a death, whatever the
 * signal, and in whichever pid namespace. Whether ldb-fast caused it is for
 * suspects.h to judge.
 */
#ifndef LDB_FAST_FAULT_WATCH_H
#define LDB_FAST_FAULT_WATCH_H

#include "ldb-fast/fault/suspects.h"

#define FAST_WATCH_SLOTS 2048

/* Any content is valid. At worst, damage adds or hides one death. */
struct fast_watch_table {
	/* Counting a death raises it, so that those with it are not counted. */
	_Atomic uint16_t generation;
	struct fast_suspects suspects;
	struct fast_watch_slot {
		_Atomic uint32_t mark; /* the request's kind, or 0 */
		_Atomic int32_t samba; /* the daemon that it works for, or 0 */
		_Atomic uint16_t generation;
		_Atomic uint8_t is_server;
		_Atomic uint8_t updating; /* it is changing a store */
	} slots[FAST_WATCH_SLOTS];
};

/* One process's place in a table. */
struct fast_watch {
	struct fast_watch_table *table;
	struct fast_watch_slot *own; /* NULL once it is closed */
	int fd;			     /* holds the lock */
	atomic_bool reaping;
	bool is_server; /* samba, smbd or winbindd. Any other is a tool. */
	atomic_uint requests; /* that are marked, on all connections */
};

struct fast_deaths {
	bool any;
	bool in_update;
	uint32_t server; /* the kind of request that a server died in, or 0 */
};

/* path is the table's file. Returns an errno value: EUSERS if it is full. */
int fast_watch_open(struct fast_watch *watch, struct fast_watch_table *table,
		    const char *path);

/* A child of fork() must call it too, or a dead parent would seem alive. */
void fast_watch_close(struct fast_watch *watch);

/* A request's kind changes. It is 0 before it begins and after it ends. */
void fast_watch_mark(struct fast_watch *watch, uint32_t from, uint32_t to);

void fast_watch_updating(struct fast_watch *watch, bool updating);

/*
 * Frees the slots of the dead, and tells one caller of each. Servers that die
 * together count as one, and those of a samba that has stopped count as tools.
 * Makes system calls only for marked slots.
 */
struct fast_deaths fast_watch_reap(struct fast_watch *watch);

#endif
