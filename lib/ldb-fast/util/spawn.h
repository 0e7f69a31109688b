/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Starts a program from inside a daemon, and leaves the daemon no child. */
#ifndef LDB_FAST_UTIL_SPAWN_H
#define LDB_FAST_UTIL_SPAWN_H

/*
 * Runs argv[0] in a session of its own, in "/", with default signals and only
 * the environment given. Its standard error is the descriptor log, and it has
 * no other of ours. Returns an errno value, that of exec() included.
 */
int fast_spawn(const char *const *argv, const char *const *environment,
	       int log);

#endif
