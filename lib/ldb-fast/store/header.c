/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/header.h"

#include <errno.h>
#include <fcntl.h>
#include <lmdb.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ldb-fast/util/bytes.h"

_Static_assert(MDB_VERSION_MAJOR == 0 && MDB_VERSION_MINOR == 9,
	       "the layout below is that of LMDB 0.9");

#define HEADERS 2
#define MAX_PAGE_SIZE 32768
#define TREE_FLAGS 0xff /* the other bits are the environment's */
#define NO_PAGE SIZE_MAX

struct tree {
	uint32_t page_size; /* in the tree of free pages only */
	uint16_t flags;
	uint16_t depth;
	size_t counts[4];
	size_t root;
};

struct header {
	size_t page_number;
	uint16_t page_fields[4];
	uint32_t magic;
	uint32_t version;
	size_t address;
	size_t map_size;
	struct tree free_pages;
	struct tree names;
	size_t last_page;
};

static bool is_sound_tree(const struct tree *tree, unsigned flags, size_t pages)
{
	if ((tree->flags & TREE_FLAGS) != flags) {
		return false;
	}
	return tree->root == NO_PAGE ||
	       (tree->root >= HEADERS && tree->root < pages);
}

static int check_one(int fd, size_t number, size_t limit, size_t *map_size)
{
	const size_t page_size =
		FAST_MIN((size_t)sysconf(_SC_PAGESIZE), MAX_PAGE_SIZE);
	struct header header;
	struct stat st;
	size_t pages = 0;
	ssize_t length =
		pread(fd, &header, sizeof(header), (off_t)(number * page_size));

	/* In this order, since a commit writes its pages before its header. */
	if (length < 0 || fstat(fd, &st) != 0) {
		return errno;
	}
	pages = (size_t)st.st_size / page_size;
	if (length != sizeof(header) ||
	    header.free_pages.page_size != page_size ||
	    !is_sound_tree(&header.free_pages, MDB_INTEGERKEY, pages) ||
	    !is_sound_tree(&header.names, 0, pages)) {
		return MDB_CORRUPTED;
	}
	/* The last pages may be free, and so never have been written. */
	if (header.last_page > FAST_MAX(limit / page_size, 2 * pages)) {
		return MDB_CORRUPTED;
	}
	*map_size = FAST_MIN(header.map_size, limit);
	return 0;
}

int fast_header_check(const char *path, size_t limit, size_t *map_size)
{
	/* LMDB's locks are on its lock file, so closing this one drops none. */
	int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	int ret = 0;

	if (fd == -1) {
		return errno;
	}
	for (size_t i = 0; i < HEADERS && ret == 0; i++) {
		ret = check_one(fd, i, limit, map_size);
	}
	close(fd);
	return ret;
}
