/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/shm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ldb-fast/inject/inject.h"
#include "ldb-fast/shm/room.h"

struct mapped_file {
	struct fast_segment segment; /* first, so that the two convert */
	atomic_bool broken;
	bool sparse;
	int fd;
	dev_t device;
	ino_t inode;
	char path[];
};

static bool is_same_file(const struct mapped_file *file, const struct stat *st)
{
	return st->st_dev == file->device && st->st_ino == file->inode;
}

/* A daemon may close descriptors that are not its own, and reuse the number. */
static bool holds_descriptor(const struct mapped_file *file)
{
	struct stat st;

	return file->fd != -1 && fstat(file->fd, &st) == 0 &&
	       is_same_file(file, &st);
}

static int allocate(int fd, size_t offset, size_t length)
{
	int ret = 0;

	if (fast_inject(FAST_INJECT_WRITE)) {
		return ENOSPC;
	}
	ret = TEMP_FAILURE_RETRY(fallocate(fd, FALLOC_FL_KEEP_SIZE,
					   (off_t)offset, (off_t)length));
	return ret == 0 ? 0 : errno;
}

static int map_file(struct mapped_file *file, size_t size,
		    const struct fast_owner *owner, bool reserve_all)
{
	void *base = NULL;
	struct stat st;
	int ret = fast_owner_open(file->path, O_RDWR, (off_t)size, owner,
				  &file->fd, &st);

	if (ret != 0) {
		return ret;
	}
	file->device = st.st_dev;
	file->inode = st.st_ino;
	if (st.st_size != (off_t)size) {
		return ERANGE;
	}
	if (reserve_all && st.st_blocks * S_BLKSIZE < st.st_size) {
		ret = fast_room_has(file->fd, size, FAST_CLAIM_NEEDED)
			      ? allocate(file->fd, 0, size)
			      : ENOSPC;
		if (ret != 0) {
			return ret;
		}
	}
	/* Shows that the file is in use: see tmpfs.h. */
	flock(file->fd, LOCK_SH | LOCK_NB);
	base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file->fd,
		    0);
	if (base == MAP_FAILED) {
		return errno;
	}
	file->segment = (struct fast_segment){.base = base, .size = size};
	file->sparse = !reserve_all;
	if (file->sparse) {
		/* A core dump would fill every hole. */
		madvise(base, size, MADV_DONTDUMP);
	}
	return 0;
}

int fast_segment_open(const char *path, size_t size,
		      const struct fast_owner *owner, bool reserve_all,
		      struct fast_segment **out)
{
	size_t path_size = strlen(path) + 1;
	struct mapped_file *file = NULL;
	int ret = 0;

	*out = NULL;
	if (size == 0 || size > PTRDIFF_MAX) {
		return EINVAL;
	}
	if (!fast_inject(FAST_INJECT_ALLOC)) {
		file = calloc(1, sizeof(*file) + path_size);
	}
	if (file == NULL) {
		return ENOMEM;
	}
	file->fd = -1;
	memcpy(file->path, path, path_size);

	ret = map_file(file, size, owner, reserve_all);
	if (ret != 0) {
		fast_segment_close(&file->segment);
		return ret;
	}
	*out = &file->segment;
	return 0;
}

bool fast_segment_reserve(struct fast_segment *segment, size_t offset,
			  size_t length)
{
	const struct mapped_file *file = (const struct mapped_file *)segment;

	if (offset > segment->size || length > segment->size - offset ||
	    fast_segment_broken(segment)) {
		return false;
	}
	if (length == 0 || !file->sparse) {
		return true;
	}
	/* Every user reserves the header, which only the first adds. */
	return holds_descriptor(file) &&
	       (offset == 0 ||
		fast_room_has(file->fd, length, FAST_CLAIM_OPTIONAL)) &&
	       allocate(file->fd, offset, length) == 0;
}

void fast_segment_release(struct fast_segment *segment, size_t offset)
{
	const struct mapped_file *file = (const struct mapped_file *)segment;

	if (offset < segment->size && holds_descriptor(file)) {
		fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			  (off_t)offset, (off_t)(segment->size - offset));
	}
}

/* The path may be gone: another process removes a file of the wrong size. */
static bool is_cut_short(const struct mapped_file *file)
{
	struct stat st;

	return fstat(file->fd, &st) == 0 && is_same_file(file, &st) &&
	       (size_t)st.st_size < file->segment.size;
}

void fast_segment_check(struct fast_segment *segment)
{
	struct mapped_file *file = (struct mapped_file *)segment;

	if (is_cut_short(file) && !atomic_exchange(&file->broken, true)) {
		(void)mmap(segment->base, segment->size, PROT_READ | PROT_WRITE,
			   MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS |
				   MAP_NORESERVE,
			   -1, 0);
	}
}

bool fast_segment_broken(const struct fast_segment *segment)
{
	const struct mapped_file *file = (const struct mapped_file *)segment;

	return atomic_load(&file->broken);
}

bool fast_segment_replaced(const struct fast_segment *segment)
{
	const struct mapped_file *file = (const struct mapped_file *)segment;
	struct stat st;

	/* A process that has dropped its privileges can't tell. */
	if (lstat(file->path, &st) != 0) {
		return errno == ENOENT || errno == ENOTDIR;
	}
	return !is_same_file(file, &st);
}

void fast_segment_close(struct fast_segment *segment)
{
	struct mapped_file *file = (struct mapped_file *)segment;

	if (file == NULL) {
		return;
	}
	if (segment->base != NULL) {
		munmap(segment->base, segment->size);
	}
	if (holds_descriptor(file)) {
		close(file->fd);
	}
	free(file);
}
