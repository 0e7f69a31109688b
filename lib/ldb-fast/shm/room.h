/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Whether there is room for a file to grow, or to be mapped.
 *
 * Other programs use the same tmpfs, so part of it is always left free: the
 * reserve. The entry cache leaves twice as much, which lets the indexes grow.
 */
#ifndef LDB_FAST_SHM_ROOM_H
#define LDB_FAST_SHM_ROOM_H

#include <stdbool.h>
#include <stdint.h>

/*
 * A tmpfs's pages count against a container's memory limit. So it is taken to
 * hold half of that at most, as by default it holds half of a machine's memory.
 */
#define FAST_ROOM_LIMIT_SHARE 2

/* A file system's figures, in bytes. */
struct fast_room {
	uint64_t size;
	uint64_t free;
	bool is_limited; /* by the container's memory, and not its own size */
};

/* How many reserves must stay free. */
enum fast_claim {
	FAST_CLAIM_NEEDED = 1,
	FAST_CLAIM_OPTIONAL = 2
};

/* Zeroes if there is no such path. */
struct fast_room fast_room_at(const char *path);

/* An eighth of the size, up to 256 MB. */
uint64_t fast_room_reserve(uint64_t size);

/* The least size that holds this many bytes and both reserves. */
uint64_t fast_room_size_for(uint64_t bytes);

/* Whether the open file may take this many more bytes. */
bool fast_room_has(int fd, uint64_t bytes, enum fast_claim claim);

/* Whether the process could map this many more bytes. */
bool fast_room_to_map(uint64_t bytes);

#endif
