/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/shm/room.h"

#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "ldb-fast/util/bytes.h"

#define RESERVE_SHARE 8
#define RESERVE_MAX (UINT64_C(256) << 20)

static struct fast_room room_of(const struct statvfs *fs)
{
	/* A tmpfs with no limit gives no figures. Take the default limit. */
	if (fs->f_blocks == 0) {
		const uint64_t half = (uint64_t)sysconf(_SC_PHYS_PAGES) / 2 *
				      (uint64_t)sysconf(_SC_PAGESIZE);

		return (struct fast_room){.size = half, .free = half};
	}
	return (struct fast_room){
		.size = (uint64_t)fs->f_blocks * fs->f_frsize,
		.free = (uint64_t)fs->f_bavail * fs->f_frsize,
	};
}

struct fast_room fast_room_at(const char *path)
{
	struct statvfs fs;

	return statvfs(path, &fs) == 0 ? room_of(&fs) : (struct fast_room){0};
}

uint64_t fast_room_reserve(uint64_t size)
{
	return FAST_MIN(size / RESERVE_SHARE, RESERVE_MAX);
}

uint64_t fast_room_size_for(uint64_t bytes)
{
	const uint64_t reserve = bytes / (RESERVE_SHARE - FAST_CLAIM_OPTIONAL);

	return bytes + FAST_CLAIM_OPTIONAL * FAST_MIN(reserve, RESERVE_MAX);
}

bool fast_room_has(int fd, uint64_t bytes, enum fast_claim claim)
{
	struct fast_room room;
	struct statvfs fs;

	if (fstatvfs(fd, &fs) != 0) {
		return false;
	}
	room = room_of(&fs);
	return room.free >= bytes + claim * fast_room_reserve(room.size);
}

bool fast_room_to_map(uint64_t bytes)
{
	void *trial = MAP_FAILED;

	if (bytes <= PTRDIFF_MAX) {
		trial = mmap(NULL, (size_t)bytes, PROT_NONE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
			     0);
	}
	return trial != MAP_FAILED && munmap(trial, (size_t)bytes) == 0;
}
