/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/util/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

struct launch {
	const char *const *argv;
	const char *const *environment;
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
};

static int plan_files(posix_spawn_file_actions_t *files, int log)
{
	int ret = posix_spawn_file_actions_adddup2(files, log, STDERR_FILENO);

	for (int fd = 0; fd < STDERR_FILENO && ret == 0; fd++) {
		ret = posix_spawn_file_actions_addopen(files, fd, "/dev/null",
						       O_RDWR, 0);
	}
	if (ret == 0) {
		ret = posix_spawn_file_actions_addclosefrom_np(
			files, STDERR_FILENO + 1);
	}
	if (ret == 0) {
		ret = posix_spawn_file_actions_addchdir_np(files, "/");
	}
	return ret;
}

static void plan_attributes(posix_spawnattr_t *attributes)
{
	sigset_t signals;

	posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSID |
						     POSIX_SPAWN_SETSIGMASK |
						     POSIX_SPAWN_SETSIGDEF);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(attributes, &signals);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(attributes, &signals);
}

/* Returns the pid of a child that starts the program and ends, or -1. */
static pid_t start_orphan(const struct launch *l, int report)
{
	sigset_t all;
	sigset_t before;
	pid_t child = -1;

	/* The child must run neither signal handlers nor fork handlers. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	child = _Fork();
	if (child == 0) {
		int ret = posix_spawn(NULL, l->argv[0], &l->files,
				      &l->attributes, (char *const *)l->argv,
				      (char *const *)l->environment);

		_exit(write(report, &ret, sizeof(ret)) != sizeof(ret));
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return child;
}

/* The result comes by a pipe, as the daemon may reap every child itself. */
static int run(const struct launch *l)
{
	int report[2];
	pid_t child = -1;
	int ret = 0;

	if (pipe2(report, O_CLOEXEC | O_NONBLOCK) != 0) {
		return errno;
	}
	child = start_orphan(l, report[1]);
	if (child == -1) {
		ret = errno;
	} else {
		(void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
		if (read(report[0], &ret, sizeof(ret)) != sizeof(ret)) {
			ret = ECHILD;
		}
	}
	close(report[0]);
	close(report[1]);
	return ret;
}

int fast_spawn(const char *const *argv, const char *const *environment, int log)
{
	struct launch l = {.argv = argv, .environment = environment};
	int ret = 0;

	posix_spawn_file_actions_init(&l.files);
	posix_spawnattr_init(&l.attributes);
	plan_attributes(&l.attributes);
	ret = plan_files(&l.files, log);
	if (ret == 0) {
		ret = run(&l);
	}
	posix_spawnattr_destroy(&l.attributes);
	posix_spawn_file_actions_destroy(&l.files);
	return ret;
}
