/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/process/marker.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "ldb-fast/util/registry.h"

#define MARKER_MAX (4 * PATH_MAX + 4096)

static void read_line(struct fast_marker *marker, char *line)
{
	static const char *const names[] = {"database", "directory",
					    "configfile", "tmpfs"};
	const char **fields[] = {&marker->database, &marker->directory,
				 &marker->configfile, &marker->tmpfs};
	size_t len = strcspn(line, " =");
	const char *value = line + len + strspn(line + len, " =");

	for (size_t i = 0; i < FAST_ARRAY_SIZE(names); i++) {
		if (fast_same(fast_val(line, len), fast_text(names[i])) &&
		    value[0] == '/') {
			*fields[i] = value;
		}
	}
	if (fast_same(fast_val(line, len), fast_text("accepted"))) {
		marker->accepted = value;
	}
	if (fast_same(fast_val(line, len), fast_text("shadow"))) {
		marker->shadow = strcmp(value, "yes") == 0;
	}
}

struct fast_marker *fast_marker_parse(TALLOC_CTX *mem_ctx, struct ldb_val text)
{
	struct fast_marker *marker = talloc_zero(mem_ctx, struct fast_marker);
	char *rest = NULL;

	if (marker == NULL) {
		return NULL;
	}
	rest = talloc_strndup(marker, (const char *)text.data, text.length);
	while (rest != NULL) {
		read_line(marker, strsep(&rest, "\r\n"));
	}
	if (marker->database == NULL || marker->directory == NULL) {
		TALLOC_FREE(marker);
	}
	return marker;
}

static bool marker_path(char path[PATH_MAX], const char *database)
{
	return snprintf(path, PATH_MAX, "%s" FAST_MARKER_SUFFIX, database) <
	       PATH_MAX;
}

struct fast_marker *fast_marker_read(TALLOC_CTX *mem_ctx, const char *database)
{
	struct fast_marker *marker = NULL;
	struct stat own = {0};
	struct stat db = {0};
	char text[MARKER_MAX];
	ssize_t len = -1;
	int fd = -1;

	if (marker_path(text, database)) {
		fd = open(text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	}
	if (fd < 0) {
		return NULL;
	}
	if (fstat(fd, &own) == 0 && stat(database, &db) == 0 &&
	    S_ISREG(own.st_mode) && (own.st_mode & (S_IWGRP | S_IWOTH)) == 0 &&
	    (own.st_uid == db.st_uid || own.st_uid == 0)) {
		len = read(fd, text, sizeof(text));
	}
	close(fd);
	if (len > 0) {
		marker =
			fast_marker_parse(mem_ctx, fast_val(text, (size_t)len));
	}
	if (marker == NULL || strcmp(marker->database, database) != 0) {
		talloc_free(marker);
		return NULL;
	}
	marker->owned_by_root = own.st_uid == 0;
	return marker;
}

bool fast_marker_exists(const char *database)
{
	char path[PATH_MAX];

	return marker_path(path, database) && !fast_path_is_gone(path);
}
