/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/folder/upgrade.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#include "ldb-fast/shm/tmpfs.h"

/* Where that release's control file has its enum fast_switch. */
#define SWITCH_AT 8

static int open_old(const struct fast_session *session, const char *name)
{
	char path[PATH_MAX];

	(void)snprintf(path, sizeof(path), "%s/%s", session->folder.directory,
		       name);
	return open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

/* Each locks a part of this file. It would make the files again. */
static bool has_old_process(const struct fast_session *session)
{
	struct flock lock = {.l_type = F_WRLCK};
	const int fd = open_old(session, "processes");

	if (fd == -1) {
		return false;
	}
	fcntl(fd, F_OFD_GETLK, &lock);
	close(fd);
	return lock.l_type != F_UNLCK;
}

static void remove_matches(const char *folder, const char *pattern)
{
	DIR *dir = folder == NULL ? NULL : opendir(folder);

	if (dir == NULL) {
		return;
	}
	for (struct dirent *d = readdir(dir); d != NULL; d = readdir(dir)) {
		if (fnmatch(pattern, d->d_name, FNM_EXTMATCH) == 0) {
			unlinkat(dirfd(dir), d->d_name, 0);
		}
	}
	closedir(dir);
}

void fast_upgrade(struct fast_session *session)
{
	const char *directory = session->folder.directory;
	const int control = open_old(session, "control");
	uint64_t switched = FAST_SWITCHED_ON;
	char caches[64];

	if (control == -1) {
		return;
	}
	if (pread(control, &switched, sizeof(switched), SWITCH_AT) < 0 ||
	    has_old_process(session)) {
		close(control);
		return;
	}
	close(control);
	if (switched == FAST_OFF_CRASHES || switched == FAST_OFF_MISMATCH) {
		fast_session_switch_off(session, (enum fast_switch)switched);
	}
	(void)snprintf(caches, sizeof(caches), FAST_TMPFS_PREFIX FAST_HEX "-*",
		       fast_hash(directory, strlen(directory), 0));
	remove_matches(FAST_TMPFS_DEFAULT, caches);
	remove_matches(session->settings->shm_directory, caches);
	remove_matches(directory, caches);
	remove_matches(directory, "@(*.store|*.store-lock|*.counts|top.[0-9]|"
				  "processes|build.lock)");
	remove_matches(directory, "control");
}
