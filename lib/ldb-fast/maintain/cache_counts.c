/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/maintain/cache_counts.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "ldb-fast/folder/stores.h"

/* All that the file holds. One that fails its checksum counts as zeroes. */
struct record {
	struct fast_cache_counts total;
	struct fast_cache_counts taken; /* the cache's own, when last taken */
	uint64_t cache;			/* a hash of its path and inode */
	uint64_t checksum;
};

static uint64_t checksum(const struct record *record)
{
	return fast_hash(record, offsetof(struct record, checksum), 0);
}

static void add(struct record *record, const struct fast_cache *cache,
		const char *path)
{
	struct fast_cache_counts now;
	struct fast_cache_stats stats;
	uint64_t name = 0;
	struct stat st;

	if (cache == NULL || lstat(path, &st) != 0) {
		return;
	}
	name = fast_hash(path, strlen(path), st.st_ino);
	if (record->cache != name) {
		record->cache = name;
		record->taken = (struct fast_cache_counts){0};
	}
	fast_cache_stats(cache, &stats);
	now = (struct fast_cache_counts){{stats.hits, stats.misses,
					  stats.evictions, stats.lock_waits,
					  stats.long_lock_waits}};
	for (size_t i = 0; i < FAST_CACHE_COUNTS; i++) {
		if (now.of[i] > record->taken.of[i]) {
			record->total.of[i] += now.of[i] - record->taken.of[i];
			record->taken.of[i] = now.of[i];
		}
	}
}

/* Returns a descriptor, or -1 with errno set. */
static int open_record(const struct fast_file *file)
{
	const struct fast_session *session = file->session;
	char path[PATH_MAX];
	struct stat st;
	int fd = -1;

	if (session->folder.map == NULL) {
		errno = ENOENT;
		return -1;
	}
	(void)snprintf(path, sizeof(path), "%s/" FAST_HEX ".counts",
		       session->folder.memory, file->name);
	errno = fast_owner_open(path, O_RDWR, 0, &session->owner, &fd, &st);
	return errno == 0 ? fd : -1;
}

static struct record load(int fd)
{
	struct record record = {0};

	if (fd < 0 || pread(fd, &record, sizeof(record), 0) != sizeof(record) ||
	    record.checksum != checksum(&record)) {
		return (struct record){0};
	}
	return record;
}

static int save(int fd, struct record *record)
{
	ssize_t written = 0;

	record->checksum = checksum(record);
	written = pwrite(fd, record, sizeof(*record), 0);
	return written < 0 ? errno : 0;
}

static const char *path_of_cache(const struct fast_file *file)
{
	return file->cache_handle == NULL ? NULL : file->cache_handle->path;
}

struct fast_cache_counts fast_cache_counts_take(const struct fast_file *file,
						const struct fast_cache *cache,
						const char *path)
{
	const int fd = open_record(file);
	const bool locked = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0;
	struct record record = load(fd);

	add(&record, cache, path);
	if (locked && cache != NULL) {
		save(fd, &record);
	}
	if (fd >= 0) {
		close(fd);
	}
	return record.total;
}

struct fast_cache_counts fast_cache_counts_of(const struct fast_file *file)
{
	return fast_cache_counts_take(file, file->store.cache,
				      path_of_cache(file));
}

int fast_cache_counts_reset(const struct fast_file *file)
{
	const int fd = open_record(file);
	struct record record = {0};
	int ret = fd >= 0 && flock(fd, LOCK_EX) == 0 ? 0 : errno;

	if (ret == 0) {
		add(&record, file->store.cache, path_of_cache(file));
		record.total = (struct fast_cache_counts){0};
		ret = save(fd, &record);
	}
	if (fd >= 0) {
		close(fd);
	}
	return ret;
}
