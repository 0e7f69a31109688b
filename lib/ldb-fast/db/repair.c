/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/db/repair.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

/* Seconds between repairs. The pause doubles for as long as they are needed. */
#define FIRST_PAUSE 4
#define LONGEST_PAUSE 32
#define CALM 300

int fast_repair_lock(const struct fast_context *ctx, bool wait)
{
	char *path = talloc_asprintf(NULL, "%s/build.lock", ctx->directory);
	int ret = ENOMEM;
	struct stat st;
	int fd = -1;

	if (path != NULL) {
		ret = fast_owner_open(path, O_RDWR, 0, &ctx->owner, &fd, &st);
	}
	talloc_free(path);
	if (ret == 0 && flock(fd, LOCK_EX | (wait ? 0 : LOCK_NB)) != 0) {
		ret = errno;
		close(fd);
	}
	errno = ret;
	return ret == 0 ? fd : -1;
}

static bool take_turn(struct fast_control *control)
{
	uint64_t now = (uint64_t)time(NULL);
	uint64_t last = control->repair_time;
	uint64_t pause = FAST_MIN(control->repair_pause, LONGEST_PAUSE);

	if (now - last < pause || !atomic_compare_exchange_strong(
					  &control->repair_time, &last, now)) {
		return false;
	}
	control->repair_pause = now - last > CALM
					? FIRST_PAUSE
					: FAST_MAX(pause * 2, FIRST_PAUSE);
	return true;
}

/*
 * libldb loads us with RTLD_DEEPBIND, which binds `environ` to libc's own
 * variable. That stays NULL in a program that has a copy of it, as Python does.
 */
static char **environment(void)
{
	void *program = dlopen(NULL, RTLD_LAZY);
	char ***found = program == NULL ? NULL : dlsym(program, "environ");

	if (program != NULL) {
		dlclose(program);
	}
	return found == NULL ? environ : *found;
}

/* The shell leaves the command running, so the caller is left no child. */
static int spawn(const struct fast_context *ctx, const char *command)
{
	const char *argv[] = {"sh",
			      "-c",
			      "\"$@\" &",
			      "sh",
			      command,
			      "reindex",
			      "--if-needed",
			      "--quiet",
			      "-H",
			      ctx->path,
			      ctx->configfile == NULL ? NULL : "--configfile",
			      ctx->configfile,
			      NULL};
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t signals;
	pid_t pid = 0;
	int ret = 0;

	posix_spawn_file_actions_init(&files);
	for (int fd = 0; fd <= STDERR_FILENO && ret == 0; fd++) {
		ret = posix_spawn_file_actions_addopen(&files, fd, "/dev/null",
						       O_RDWR, 0);
	}
	if (ret == 0) {
		ret = posix_spawn_file_actions_addclosefrom_np(
			&files, STDERR_FILENO + 1);
	}
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID |
						      POSIX_SPAWN_SETSIGMASK |
						      POSIX_SPAWN_SETSIGDEF);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	if (ret == 0) {
		ret = posix_spawn(&pid, "/bin/sh", &files, &attributes,
				  (char *const *)argv, environment());
	}
	while (ret == 0 && waitpid(pid, NULL, 0) < 0 && errno == EINTR) {
	}
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	return ret;
}

static bool request(struct fast_context *ctx)
{
	const char *command = NULL;
	int fd = -1;

	if (!ctx->settings->auto_repair || ctx->forced || ctx->observer ||
	    !ctx->may_create || !fast_context_is_on(ctx) ||
	    !take_turn(ctx->shared->control) || getuid() != geteuid()) {
		return false;
	}
	fd = fast_repair_lock(ctx, false);
	if (fd < 0) {
		return false;
	}
	close(fd);
	command = secure_getenv("LDB_FAST_COMMAND");
	if (spawn(ctx, command != NULL ? command : LDB_FAST_COMMAND) != 0) {
		return false;
	}
	fast_count(ctx, FAST_REPAIRS_STARTED, 1);
	return true;
}

void fast_repair_request(struct fast_context *ctx)
{
	request(ctx);
}

void fast_repair_request_once(struct fast_context *ctx)
{
	static atomic_bool requested;

	if (!requested && request(ctx)) {
		requested = true;
	}
}
