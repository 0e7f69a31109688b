/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "pblock/pblock.h"

#ifdef LDB_FAST_PBLOCK_PROFILE

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FIELD_NAME(part, name, type) #name,
static const char *const field_names[] = {FAST_PBLOCK_FIELDS(FIELD_NAME)};
#define FIELDS (sizeof(field_names) / sizeof(field_names[0]))

/* Room for a name and two 32-bit numbers. */
#define FIELD_TEXT 64

struct fast_pblock_profile {
	unsigned gets[FIELDS];
	unsigned sets[FIELDS];
};

void fast_pblock_profile_begin(struct fast_pblock *pb)
{
	pb->profile = calloc(1, sizeof(*pb->profile));
}

void fast_pblock_profile_count(const struct fast_pblock *pb, const char *name,
			       bool set)
{
	if (pb == NULL || pb->profile == NULL) {
		return;
	}
	for (size_t i = 0; i < FIELDS; i++) {
		if (strcmp(field_names[i], name) == 0) {
			(set ? pb->profile->sets : pb->profile->gets)[i]++;
		}
	}
}

/* One write a line, so that the lines of a DC's processes don't mingle. */
static void append_line(const struct fast_pblock *pb, const char *path)
{
	char line[(FIELDS + 1) * FIELD_TEXT];
	size_t bytes = fast_pblock_bytes(pb) - sizeof(pb->profile);
	int length = snprintf(line, FIELD_TEXT, "%zu", bytes);
	int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);

	for (size_t i = 0; i < FIELDS; i++) {
		length += snprintf(line + length, FIELD_TEXT, " %s:%u:%u",
				   field_names[i], pb->profile->gets[i],
				   pb->profile->sets[i]);
	}
	line[length++] = '\n';
	if (fd == -1 || write(fd, line, (size_t)length) != length) {
		perror(path);
	}
	if (fd != -1) {
		close(fd);
	}
}

void fast_pblock_profile_end(struct fast_pblock *pb)
{
	const char *path = secure_getenv("LDB_FAST_PBLOCK_PROFILE");

	if (path != NULL && pb->profile != NULL) {
		append_line(pb, path);
	}
	free(pb->profile);
}

#endif
