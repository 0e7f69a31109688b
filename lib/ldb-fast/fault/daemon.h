/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The samba daemon that a process works for. When that stops, it ends its busy
 * workers with SIGKILL, and its scripts with a SIGTERM that they don't handle.
 */
#ifndef LDB_FAST_FAULT_DAEMON_H
#define LDB_FAST_FAULT_DAEMON_H

#include <stdbool.h>
#include <stdint.h>

/* Names the leader of this process group, if that is another samba; or 0. */
uint64_t fast_daemon_above(void);

bool fast_daemon_has_stopped(uint64_t daemon);

#endif
