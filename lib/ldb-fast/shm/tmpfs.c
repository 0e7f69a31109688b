/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/shm/tmpfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "ldb-fast/util/bytes.h"

#define PART_LENGTH sizeof("0123456789abcdef") /* with its dash */
#define FILE_AT (sizeof(FAST_TMPFS_PREFIX) - 1 + PART_LENGTH)
#define RANDOM_AT (FILE_AT + PART_LENGTH)
#define NAME_LENGTH (RANDOM_AT + PART_LENGTH - 1)

#define DATABASE_NAME "database"
#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* Each LDAP bind looks for the folder, and this saves it listing the parent. */
static _Atomic uint64_t last_random;

uint64_t fast_tmpfs_file(const struct stat *database)
{
	const uint64_t words[] = {database->st_dev, database->st_ino};

	return fast_hash(words, sizeof(words), 0);
}

/* Whether no other user can change where the path leads. It cuts the path. */
static bool is_fixed(char *path, const struct fast_owner *owner)
{
	for (char *slash = path + strlen(path); slash != NULL && slash != path;
	     slash = strrchr(path, '/')) {
		struct stat st;

		*slash = '\0';
		if (lstat(path, &st) != 0 ||
		    (st.st_uid != 0 && st.st_uid != owner->uid) ||
		    (S_ISDIR(st.st_mode) && (st.st_mode & S_ISVTX) == 0 &&
		     (st.st_mode & (S_IWGRP | S_IWOTH)) != 0)) {
			return false;
		}
	}
	return true;
}

static bool stays_in_place(const char *path, const struct fast_owner *owner)
{
	char *given = strdup(path);
	char *real = realpath(path, NULL);
	const bool stays = given != NULL && real != NULL &&
			   is_fixed(given, owner) && is_fixed(real, owner);

	free(given);
	free(real);
	return stays;
}

bool fast_tmpfs_is_fit(const char *parent, const struct fast_owner *owner)
{
	struct statfs fs;
	struct stat st;

	if (parent == NULL || statfs(parent, &fs) != 0 ||
	    fs.f_type != TMPFS_MAGIC || stat(parent, &st) != 0 ||
	    !S_ISDIR(st.st_mode) || !stays_in_place(parent, owner)) {
		return false;
	}
	if ((st.st_mode & (S_IWGRP | S_IWOTH)) == 0) {
		return st.st_uid == owner->uid;
	}
	return (st.st_mode & S_ISVTX) != 0 &&
	       (st.st_uid == owner->uid ||
		(st.st_uid == 0 && (st.st_mode & S_IWOTH) != 0));
}

bool fast_folder_is_private(const char *path, const struct fast_owner *owner)
{
	struct stat st;

	return lstat(path, &st) == 0 && S_ISDIR(st.st_mode) &&
	       st.st_uid == owner->uid &&
	       (st.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

uint64_t fast_tmpfs_used(const char *path)
{
	DIR *dir = opendir(path);
	uint64_t bytes = 0;
	struct stat st;

	if (dir == NULL) {
		return 0;
	}
	for (struct dirent *d = readdir(dir); d != NULL; d = readdir(dir)) {
		if (fstatat(dirfd(dir), d->d_name, &st, AT_SYMLINK_NOFOLLOW) ==
		    0) {
			bytes += (uint64_t)st.st_blocks * S_BLKSIZE;
		}
	}
	closedir(dir);
	return bytes;
}

static bool is_our_name(const char *name)
{
	return strlen(name) == NAME_LENGTH &&
	       fast_starts_with(name, FAST_TMPFS_PREFIX);
}

static uint64_t part_of(const char *name, size_t at)
{
	return strtoull(name + at, NULL, 16);
}

static void make_path(const struct fast_tmpfs_place *place, uint64_t random,
		      char path[PATH_MAX])
{
	(void)snprintf(path, PATH_MAX,
		       "%s/" FAST_TMPFS_PREFIX FAST_HEX "-" FAST_HEX
		       "-" FAST_HEX,
		       place->parent,
		       fast_hash(place->directory, strlen(place->directory), 0),
		       place->file, random);
}

static bool try_name(const struct fast_tmpfs_place *place, uint64_t random,
		     char path[PATH_MAX])
{
	make_path(place, random, path);
	if (!fast_folder_is_private(path, place->owner)) {
		return false;
	}
	last_random = random;
	return true;
}

static bool search(const struct fast_tmpfs_place *place, char path[PATH_MAX])
{
	DIR *dir = opendir(place->parent);
	bool found = false;

	if (dir == NULL) {
		return false;
	}
	for (struct dirent *d = readdir(dir); d != NULL && !found;
	     d = readdir(dir)) {
		found = is_our_name(d->d_name) &&
			part_of(d->d_name, FILE_AT) == place->file &&
			try_name(place, part_of(d->d_name, RANDOM_AT), path);
	}
	closedir(dir);
	return found;
}

static bool has_lost_database(int folder, const char *name)
{
	const int fd = openat(folder, DATABASE_NAME, O_RDONLY | O_CLOEXEC);
	char database[PATH_MAX + 1] = "";
	struct stat st;

	if (fd == -1) {
		return false;
	}
	if (read(fd, database, PATH_MAX) <= 0) {
		close(fd);
		return false;
	}
	close(fd);
	if (stat(database, &st) != 0) {
		return errno == ENOENT || errno == ENOTDIR;
	}
	return fast_tmpfs_file(&st) != part_of(name, FILE_AT);
}

/* The database of another container or chroot only seems to be gone. */
static bool is_in_use(int folder)
{
	const int fd = openat(folder, FAST_TMPFS_CONTROL, O_RDONLY | O_CLOEXEC);
	const bool locked = fd != -1 && flock(fd, LOCK_EX | LOCK_NB) != 0;

	if (fd != -1) {
		close(fd);
	}
	return locked;
}

/* Takes over the descriptor. */
static void remove_folder(int parent, const char *name, int folder)
{
	DIR *dir = fdopendir(folder);

	if (dir == NULL) {
		close(folder);
		return;
	}
	for (struct dirent *d = readdir(dir); d != NULL; d = readdir(dir)) {
		unlinkat(folder, d->d_name, 0);
	}
	closedir(dir);
	unlinkat(parent, name, AT_REMOVEDIR);
}

static void remove_abandoned(const char *parent)
{
	DIR *dir = opendir(parent);
	struct stat st;

	if (dir == NULL) {
		return;
	}
	for (struct dirent *d = readdir(dir); d != NULL; d = readdir(dir)) {
		const int fd =
			is_our_name(d->d_name)
				? openat(dirfd(dir), d->d_name, OPEN_FOLDER)
				: -1;

		if (fd == -1) {
			continue;
		}
		if (fstat(fd, &st) == 0 && st.st_uid == geteuid() &&
		    !is_in_use(fd) && has_lost_database(fd, d->d_name)) {
			remove_folder(dirfd(dir), d->d_name, fd);
		} else {
			close(fd);
		}
	}
	closedir(dir);
}

static int name_database(int folder, const struct fast_tmpfs_place *place)
{
	const int fd = openat(folder, DATABASE_NAME,
			      O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int ret = 0;

	if (fd == -1) {
		return errno;
	}
	ret = dprintf(fd, "%s", place->database) < 0
		      ? errno
		      : fast_owner_apply(fd, place->owner);
	close(fd);
	return ret;
}

static int create(const struct fast_tmpfs_place *place, char path[PATH_MAX])
{
	struct fast_owner owner = *place->owner;
	uint64_t random = 0;
	int folder = -1;
	int ret = 0;

	if (getrandom(&random, sizeof(random), 0) != sizeof(random)) {
		return EAGAIN;
	}
	make_path(place, random, path);
	folder = mkdir(path, 0700) == 0 ? open(path, OPEN_FOLDER) : -1;
	if (folder == -1) {
		return errno;
	}
	owner.mode = 0700;
	ret = name_database(folder, place);
	ret = ret != 0 ? ret : fast_owner_apply(folder, &owner);
	if (ret != 0) {
		remove_folder(AT_FDCWD, path, folder);
		return ret;
	}
	close(folder);
	last_random = random;
	return 0;
}

int fast_tmpfs_find(const struct fast_tmpfs_place *place, char path[PATH_MAX])
{
	int lock = -1;
	int ret = 0;

	/* Leaves room for the longest name that goes in the folder. */
	if (strlen(place->parent) > PATH_MAX - 2 * NAME_MAX) {
		return ENAMETOOLONG;
	}
	if (try_name(place, last_random, path) || search(place, path)) {
		return 0;
	}
	remove_abandoned(place->parent);
	lock = open(place->directory, OPEN_FOLDER);
	if (lock == -1) {
		return errno;
	}
	TEMP_FAILURE_RETRY(flock(lock, LOCK_EX));
	ret = search(place, path) ? 0 : create(place, path);
	/* Closing would not do, had another thread forked meanwhile. */
	flock(lock, LOCK_UN);
	close(lock);
	return ret;
}
