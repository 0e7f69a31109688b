/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/shm/room.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "ldb-fast/util/bytes.h"

#define RESERVE_SHARE 8
#define RESERVE_MAX (UINT64_C(256) << 20)

/* That of the container, whose cgroup is the root one to it; or else 0. */
static uint64_t memory_limit(void)
{
	int fd = open("/sys/fs/cgroup/memory.max", O_RDONLY | O_CLOEXEC);
	char text[32] = "";

	if (fd == -1) {
		fd = open("/sys/fs/cgroup/memory/memory.limit_in_bytes",
			  O_RDONLY | O_CLOEXEC);
	}
	if (fd != -1) {
		(void)!read(fd, text, sizeof(text) - 1);
		close(fd);
	}
	return strtoull(text, NULL, 10);
}

static struct fast_room room_of(const struct statvfs *fs)
{
	const uint64_t most = memory_limit() / FAST_ROOM_LIMIT_SHARE;
	struct fast_room room = {
		.size = (uint64_t)fs->f_blocks * fs->f_frsize,
		.free = (uint64_t)fs->f_bavail * fs->f_frsize,
	};

	/* A tmpfs with no limit gives no figures. Take the default limit. */
	if (room.size == 0) {
		room.size = room.free = (uint64_t)sysconf(_SC_PHYS_PAGES) / 2 *
					(uint64_t)sysconf(_SC_PAGESIZE);
	}
	if (most != 0 && most < room.size) {
		room.free -= FAST_MIN(room.free, room.size - most);
		room.size = most;
		room.is_limited = true;
	}
	return room;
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
