/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The process's open files, by path.
 *
 * LMDB allows a process to open an environment only once, and each LDAP bind
 * makes a new ldb_context, so contexts share handles, and a few idle ones are
 * kept. A child of fork() starts with none: what it inherited is never used
 * or closed, since closing would drop the locks of its own handles.
 */
#ifndef LDB_FAST_UTIL_REGISTRY_H
#define LDB_FAST_UTIL_REGISTRY_H

#include <errno.h>
#include <stdbool.h>
#include <sys/stat.h>

/* The first member of whatever is registered. */
struct fast_handle {
	struct fast_handle *next;
	char *path;
	unsigned users;
	unsigned fork_generation;
	bool retired;
	void (*close)(struct fast_handle *handle);
	void (*check)(struct fast_handle *handle);  /* may be NULL */
	void (*forked)(struct fast_handle *handle); /* in the child; the same */
};

/* Sets *out, with its close function, or returns an error number. */
typedef int (*fast_open_fn)(const char *path, const void *argument,
			    struct fast_handle **out);

int fast_registry_get(const char *path, fast_open_fn open_fn,
		      const void *argument, struct fast_handle **out);

/* Ends one use. The handle is kept for the next user unless it is obsolete. */
void fast_registry_put(struct fast_handle *handle, bool obsolete);

/* Makes the next fast_registry_get() of this path open the file afresh. */
void fast_registry_retire(struct fast_handle *handle);

/* Closes the idle handles of removed files, as opening another would. */
void fast_registry_sweep(void);

/*
 * Has each handle look whether its file was cut short, which would make the
 * next access fault. Does so four times a second at most.
 */
void fast_registry_check(void);

/* False if it can't be told, as by a process that has changed its user. */
static inline bool fast_path_is_gone(const char *path)
{
	struct stat st;

	return lstat(path, &st) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

/* A number that differs between a process and the children it forks. */
unsigned fast_fork_generation(void);

#endif
