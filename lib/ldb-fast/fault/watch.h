/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Finds the processes that died inside ldb-fast, with no signal handler.
 *
 * Each process that uses a database holds one slot of the file "processes" in
 * its folder, by a lock that the kernel releases at death. A thread sets a mark
 * in the slot while it runs our code. So a slot with a mark and no lock tells
 * of a death inside, whatever the signal, and in whichever pid namespace.
 *
 * It does not tell a fault from SIGKILL. Deaths that come together, as when a
 * service is killed or several workers read one damaged page, are reported as
 * one. Those of an earlier boot, a call of exit(), and those of a samba that
 * has stopped are not reported.
 */
#ifndef LDB_FAST_FAULT_WATCH_H
#define LDB_FAST_FAULT_WATCH_H

#include <stdint.h>

#include "ldb-fast/shm/owner.h"

struct fast_watch;

/*
 * Gives the process a slot, unless it has one. boot differs after each reboot.
 * Returns an errno value: those of fast_segment_open(), or EUSERS if all slots
 * are taken. A child of fork() must open its own: it may pass an inherited
 * handle to these functions, but is not watched through it.
 */
int fast_watch_open(const char *directory, const struct fast_owner *owner,
		    uint64_t boot, struct fast_watch **watch);

/* No frame may still name the handle. NULL is allowed. */
void fast_watch_close(struct fast_watch *watch);

/* Whether the file was removed or cut short. Makes a system call. */
bool fast_watch_is_lost(struct fast_watch *watch);

/*
 * Frees the slots of the dead. True if a process has died inside since this was
 * last true, in any process. Makes system calls only for marked slots.
 */
bool fast_watch_reap(struct fast_watch *watch);

/* Whose code a thread is running. */
struct fast_frame {
	struct fast_watch *watch; /* of the nearest frame of ours, or NULL */
	bool inside;
};

struct fast_frame fast_watch_frame(void);

/* Sets this thread's frame and returns the last. Makes no system call. */
struct fast_frame fast_watch_switch(struct fast_frame frame);

#endif
