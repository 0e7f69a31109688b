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

/* Returns an errno value, as fast_owner_open() does. */
static int open_file(const struct fast_session *session, const char *folder,
		     const char *name, int flags, int *fd)
{
	char path[PATH_MAX];
	struct stat st;

	if (snprintf(path, sizeof(path), "%s/%s", folder, name) >= PATH_MAX) {
		return ENAMETOOLONG;
	}
	return fast_owner_open(path, flags, 0, &session->owner, fd, &st);
}

int fast_repair_lock(const struct fast_session *session, bool wait)
{
	int fd = -1;
	int ret = open_file(session, session->folder.memory, "build.lock",
			    O_RDWR, &fd);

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

/* Emptied, since an offline backup fails on a file that goes while it runs. */
void fast_repair_clear_log(const struct fast_session *session)
{
	char path[PATH_MAX];
	struct stat st;

	if (session->folder.directory != NULL &&
	    snprintf(path, sizeof(path), "%s/" LOG_NAME,
		     session->folder.directory) < PATH_MAX &&
	    lstat(path, &st) == 0 && st.st_size > 0) {
		const int log =
			open(path, O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC);

		if (log != -1) {
			close(log);
		}
	}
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
		fast_repair_clear_log(session);
	}
}

/* NULL when out of memory. */
static const char **make_environment(void)
{
	const char **list = talloc_zero_array(NULL, const char *,
					      FAST_ARRAY_SIZE(inherited) + 2);
	size_t count = 0;

	if (list == NULL) {
		return NULL;
	}
	list[count++] = "PATH=/usr/sbin:/usr/bin:/sbin:/bin";
	for (size_t i = 0; i < FAST_ARRAY_SIZE(inherited); i++) {
		const char *value = secure_getenv(inherited[i]);

		if (value == NULL) {
			continue;
		}
		list[count] =
			talloc_asprintf(list, "%s=%s", inherited[i], value);
		if (list[count++] == NULL) {
			talloc_free(list);
			return NULL;
		}
	}
	return list;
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
	const char **environment = make_environment();
	int ret = ENOMEM;

	if (environment != NULL) {
		ret = fast_spawn(argv, environment, log);
	}
	talloc_free(environment);
	return ret;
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
	int log = -1;
	int ret = open_file(session, session->folder.directory, LOG_NAME,
			    O_RDWR | O_APPEND, &log);

	/* A full or read-only disk costs only the log. */
	if (ret != 0) {
		log = open("/dev/null", O_RDWR | O_CLOEXEC);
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

static bool request(struct fast_session *session)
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
	if (!start(session)) {
		return false;
	}
	fast_count(session, FAST_REPAIRS_STARTED, 1);
	return true;
}

void fast_repair_request(struct fast_session *session)
{
	request(session);
}

void fast_repair_request_once(struct fast_session *session)
{
	static atomic_bool requested;

	if (!requested && request(session)) {
		requested = true;
	}
}
