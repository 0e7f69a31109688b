/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A database's private folder on tmpfs:
 *
 *   PARENT/ldb-fast-DIRECTORY-FILE-RANDOM
 *
 * Each of the three is 16 hex digits. DIRECTORY is a hash of the path of the
 * database's folder on disk. FILE is a hash of the database's device and inode,
 * so a database that replaces another, or has its path in another container,
 * gets a folder of its own.
 *
 * Every user can list /dev/shm and make names in it, so a name that is used
 * twice could be taken first. RANDOM is new each time that the folder is made,
 * and processes find it by its other parts and its owner. None of this writes
 * to a disk, which may be full or frozen.
 *
 * The file "database" in the folder holds the database's path. Whoever makes a
 * folder removes those of the same user whose database is gone, unless a
 * process has their file "control" mapped.
 */
#ifndef LDB_FAST_SHM_TMPFS_H
#define LDB_FAST_SHM_TMPFS_H

#include <inttypes.h>
#include <limits.h>

#include "ldb-fast/shm/owner.h"

#define FAST_HEX "%016" PRIx64
#define FAST_TMPFS_DEFAULT "/dev/shm"
#define FAST_TMPFS_PREFIX "ldb-fast-"
#define FAST_TMPFS_CONTROL "control"

struct fast_tmpfs_place {
	const char *parent;
	const char *directory; /* on disk; it is locked to make the folder */
	const char *database;
	uint64_t file; /* from fast_tmpfs_file() */
	const struct fast_owner *owner;
};

uint64_t fast_tmpfs_file(const struct stat *database);

/*
 * Whether this is a folder on tmpfs in which the owner can make a folder, and
 * no other user can rename that or any folder above it. parent may be NULL.
 */
bool fast_tmpfs_is_fit(const char *parent, const struct fast_owner *owner);

/* Finds the folder, or makes it. Returns an errno value. */
int fast_tmpfs_find(const struct fast_tmpfs_place *place, char path[PATH_MAX]);

/* Whether this is a folder of the owner's that no other user can change. */
bool fast_folder_is_private(const char *path, const struct fast_owner *owner);

/* The bytes that the files in a folder take. */
uint64_t fast_tmpfs_used(const char *path);

#endif
