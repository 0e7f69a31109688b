/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/shm/owner.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Another process may remove the file between our making and opening it. */
#define OPEN_ATTEMPTS 4

int fast_owner_apply(int fd, const struct fast_owner *owner)
{
	mode_t mode = owner->mode & ACCESSPERMS;
	struct stat st;

	if (fstat(fd, &st) != 0) {
		return errno;
	}
	if ((st.st_uid != owner->uid || st.st_gid != owner->gid) &&
	    fchown(fd, owner->uid, owner->gid) != 0) {
		if (st.st_uid != owner->uid) {
			return errno;
		}
		mode &= ~(mode_t)S_IRWXG;
	}
	return fchmod(fd, mode) == 0 ? 0 : errno;
}

bool fast_owner_matches(const struct stat *st, const struct fast_owner *owner)
{
	mode_t allowed = owner->mode;

	if (st->st_gid != owner->gid) {
		allowed &= ~(mode_t)S_IRWXG;
	}
	return st->st_uid == owner->uid &&
	       (st->st_mode & ACCESSPERMS & ~allowed) == 0;
}

static int prepare(int fd, off_t size, const struct fast_owner *owner)
{
	struct rlimit limit;

	/* Going over the limit would kill the process with SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
	    (rlim_t)size > limit.rlim_cur) {
		return EFBIG;
	}
	if (ftruncate(fd, size) != 0) {
		return errno;
	}
	return fast_owner_apply(fd, owner);
}

/* Leaves nothing behind if killed, but needs /proc and O_TMPFILE. */
static int create_unnamed(const char *path, off_t size,
			  const struct fast_owner *owner)
{
	char name[PATH_MAX];
	int fd = -1;
	int ret = 0;

	if (snprintf(name, sizeof(name), "%s", path) >= (int)sizeof(name)) {
		return ENAMETOOLONG;
	}
	fd = open(dirname(name), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (fd == -1) {
		return errno;
	}
	ret = prepare(fd, size, owner);
	(void)snprintf(name, sizeof(name), "/proc/self/fd/%d", fd);
	if (ret == 0 &&
	    linkat(AT_FDCWD, name, AT_FDCWD, path, AT_SYMLINK_FOLLOW) != 0) {
		ret = errno;
	}
	close(fd);
	return ret;
}

static int create_named(const char *path, off_t size,
			const struct fast_owner *owner)
{
	char name[PATH_MAX];
	int fd = -1;
	int ret = 0;

	if (snprintf(name, sizeof(name), "%s.XXXXXX", path) >=
	    (int)sizeof(name)) {
		return ENAMETOOLONG;
	}
	fd = mkostemp(name, O_CLOEXEC);
	if (fd == -1) {
		return errno;
	}
	ret = prepare(fd, size, owner);
	if (ret == 0 && link(name, path) != 0) {
		ret = errno;
	}
	unlink(name);
	close(fd);
	return ret;
}

/* Succeeds too if another process was first. */
static int create(const char *path, off_t size, const struct fast_owner *owner)
{
	int ret = create_unnamed(path, size, owner);

	if (ret != 0 && ret != EEXIST) {
		ret = create_named(path, size, owner);
	}
	return ret == EEXIST ? 0 : ret;
}

static int open_existing(const char *path, int flags,
			 const struct fast_owner *owner, int *out,
			 struct stat *st)
{
	/* O_NONBLOCK, lest a FIFO of that name hold us up. */
	int fd = open(path,
		      flags | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (fd == -1) {
		return errno;
	}
	if (fstat(fd, st) != 0 || !S_ISREG(st->st_mode) ||
	    !fast_owner_matches(st, owner)) {
		close(fd);
		return EPERM;
	}
	*out = fd;
	return 0;
}

int fast_owner_open(const char *path, int flags, off_t size,
		    const struct fast_owner *owner, int *fd, struct stat *st)
{
	int ret = open_existing(path, flags, owner, fd, st);

	for (int i = 0; ret == ENOENT && i < OPEN_ATTEMPTS; i++) {
		ret = create(path, size, owner);
		if (ret != 0) {
			break;
		}
		ret = open_existing(path, flags, owner, fd, st);
	}
	return ret;
}
