/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A file of fixed size on tmpfs, mapped by every process that uses a database.
 *
 * A segment starts as zeroes, and turns into private zeroes at any instruction
 * if fast_segment_check() finds its file cut short. So zeroes must be a valid,
 * empty state for whatever is kept in one. Until that check, touching the part
 * that was cut off kills the process with SIGBUS.
 * A handle may be shared by threads, and stays valid in a forked child.
 */
#ifndef LDB_FAST_SHM_SEGMENT_H
#define LDB_FAST_SHM_SEGMENT_H

#include <stdbool.h>
#include <stddef.h>

#include "ldb-fast/shm/owner.h"

struct fast_segment {
	void *base;
	size_t size;
};

/*
 * Maps the file, making it if need be. Without reserve_all it is sparse: use
 * fast_segment_reserve() before touching a range, even to read it.
 *
 * Returns an errno value, with *out NULL on failure: those of
 * fast_owner_open(), ERANGE if the file has another size, or ENOSPC.
 */
int fast_segment_open(const char *path, size_t size,
		      const struct fast_owner *owner, bool reserve_all,
		      struct fast_segment **out);

/* Backs a range with memory, keeping its bytes. False if room.h says no. */
bool fast_segment_reserve(struct fast_segment *segment, size_t offset,
			  size_t length);

/* Frees all from offset on. It reads as zeroes, and is no longer reserved. */
void fast_segment_release(struct fast_segment *segment, size_t offset);

/* Replaces the mapping if its file was cut short. Makes a system call. */
void fast_segment_check(struct fast_segment *segment);

/* True once the mapping has become private zeroes. Makes no system call. */
bool fast_segment_broken(const struct fast_segment *segment);

/* True if the path is gone or names another file. Makes a system call. */
bool fast_segment_replaced(const struct fast_segment *segment);

/* Unmaps and frees; the file stays. NULL is allowed. */
void fast_segment_close(struct fast_segment *segment);

#endif
