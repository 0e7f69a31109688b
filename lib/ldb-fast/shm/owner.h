/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Our files get the database's owner and mode, never more. */
#ifndef LDB_FAST_SHM_OWNER_H
#define LDB_FAST_SHM_OWNER_H

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

struct fast_owner {
	uid_t uid;
	gid_t gid;
	mode_t mode;
};

/*
 * Gives a file or folder this owner and these permissions. If the caller may
 * not give it the group, the group gets no permissions. Returns an errno value.
 */
int fast_owner_apply(int fd, const struct fast_owner *owner);

/* True if the file is the owner's, and open to nobody whom the mode bars. */
bool fast_owner_matches(const struct stat *st, const struct fast_owner *owner);

/*
 * Opens a regular file with open()'s flags, and gives its status in *st. If it
 * is missing it is made, holding size zero bytes; no process sees it before it
 * has its owner, mode and size. Returns an errno value: ELOOP for a symbolic
 * link, and EPERM if it is no regular file or fast_owner_matches() is false.
 */
int fast_owner_open(const char *path, int flags, off_t size,
		    const struct fast_owner *owner, int *fd, struct stat *st);

#endif
