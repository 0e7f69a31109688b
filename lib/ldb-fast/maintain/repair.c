/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/maintain/repair.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "ldb-fast/folder/sizes.h"
#include "ldb-fast/util/spawn.h"

/* Seconds between repairs. The pause doubles for as long as they are needed. */
#define FIRST_PAUSE 4
#define LONGEST_PAUSE 32
#define CALM 300

/* After a build that found no room, unless there is more now. */
#define NO_ROOM_PAUSE 3600

#define LOG_NAME "repair.log"
#define LOG_TAIL 1024

/* All that the command inherits: what finds a build that is not installed. */
static const char *const inherited[] = {
	"LDB_MODULES_PATH", "PYTHONPATH",
#ifdef __SANITIZE_ADDRESS__
	"LD_PRELOAD",	    "ASAN_OPTIONS", "LDB_MODULES_DISABLE_DEEPBIND",
#endif
};

static char *path_of(const struct fast_session *session, const char *name,
		     char path[PATH_MAX])
{
	(void)snprintf(path, PATH_MAX, "%s/%s", session->folder.memory, name);
	return path;
}

int fast_repair_lock(const struct fast_session *session, bool wait)
{
	char path[PATH_MAX];
	struct stat st;
	int fd = -1;
	int ret = fast_owner_open(path_of(session, "build.lock", path), O_RDWR,
				  0, &session->owner, &fd, &st);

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

void fast_repair_clear_log(const struct fast_session *session)
{
	char path[PATH_MAX];

	unlink(path_of(session, LOG_NAME, path));
}

/* Logs the last line that the previous repair wrote, and empties its log. */
static void report_previous(const struct fast_session *session, int log)
{
	const off_t size = lseek(log, 0, SEEK_END);
	char tail[LOG_TAIL + 1] = "";
	const char *line = NULL;
	ssize_t length =
		pread(log, tail, LOG_TAIL, FAST_MAX(size - LOG_TAIL, 0));

	while (length > 0 && tail[length - 1] == '\n') {
		tail[--length] = '\0';
	}
	if (length > 0) {
		line = strrchr(tail, '\n');
		ldb_debug(session->ldb, LDB_DEBUG_FATAL,
			  "ldb-fast: %s: the last repair failed: %s",
			  session->path, line == NULL ? tail : line + 1);
		(void)!ftruncate(log, 0);
	}
}

static int spawn(const struct fast_session *session, const char *command,
		 int log)
{
	const char *argv[] = {
		command,
		"reindex",
		"--if-needed",
		"--quiet",
		"-H",
		session->path,
		session->folder.configfile == NULL ? NULL : "--configfile",
		session->folder.configfile,
		NULL};
	const char *environment[FAST_ARRAY_SIZE(inherited) + 2] = {
		"PATH=/usr/sbin:/usr/bin:/sbin:/bin"};
	size_t count = 1;

	for (size_t i = 0; i < FAST_ARRAY_SIZE(inherited); i++) {
		const char *value = secure_getenv(inherited[i]);

		/* It points into the environment's own NAME=VALUE. */
		if (value != NULL) {
			environment[count++] = value - strlen(inherited[i]) - 1;
		}
	}
	return fast_spawn(argv, environment, log);
}

static void report_no_start(const struct fast_session *session,
			    const char *thing, int error)
{
	ldb_debug(session->ldb, LDB_DEBUG_FATAL,
		  "ldb-fast: %s: could not start a repair (%s: %s); run: "
		  "ldb-fast reindex -H %s",
		  session->path, thing, strerror(error), session->path);
}

static bool start(const struct fast_session *session)
{
	const char *command = secure_getenv("LDB_FAST_COMMAND");
	char path[PATH_MAX];
	struct stat st;
	int log = -1;
	int ret = fast_owner_open(path_of(session, LOG_NAME, path),
				  O_RDWR | O_APPEND, 0, &session->owner, &log,
				  &st);

	if (ret != 0) {
		report_no_start(session, path, ret);
		return false;
	}
	if (command == NULL) {
		command = LDB_FAST_COMMAND;
	}
	report_previous(session, log);
	ret = spawn(session, command, log);
	if (ret != 0) {
		report_no_start(session, command, ret);
		dprintf(log, "%s: %s\n", command, strerror(ret));
	}
	close(log);
	fast_count(session, FAST_REPAIRS_STARTED, ret == 0);
	return ret == 0;
}

/* A process that has changed its user leaves the turn to one that has not. */
static bool may_start(struct fast_session *session)
{
	return session->settings->auto_repair && !session->forced &&
	       !session->observer && session->folder.may_create &&
	       fast_session_is_on(session) && geteuid() == session->owner.uid &&
	       getuid() == session->owner.uid;
}

static bool is_hopeless(const struct fast_session *session)
{
	const uint64_t failed = session->folder.map->control->no_room_time;

	return (uint64_t)time(NULL) - failed < NO_ROOM_PAUSE &&
	       fast_sizes_lack_room(session);
}

bool fast_repair_request(struct fast_session *session)
{
	int lock = -1;

	if (!may_start(session) || !take_turn(session->folder.map->control) ||
	    is_hopeless(session)) {
		return false;
	}
	lock = fast_repair_lock(session, false);
	if (lock < 0) {
		if (errno != EWOULDBLOCK) {
			report_no_start(session, session->folder.memory, errno);
		}
		return false;
	}
	close(lock);
	return start(session);
}

void fast_repair_request_once(struct fast_session *session)
{
	static atomic_bool requested;

	if (!requested && fast_repair_request(session)) {
		requested = true;
	}
}
