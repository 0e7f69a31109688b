/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "pblock/profile.h"

#ifdef LDB_FAST_PBLOCK_PROFILE

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pblock/fields.h"

#define FIELD_NAME(part, name, type) #name,
static const char *const field_names[] = {FAST_PBLOCK_FIELDS(FIELD_NAME)};
#define FIELDS (sizeof(field_names) / sizeof(field_names[0]))

/* Room for a name and two 32-bit numbers. */
#define FIELD_TEXT 64

struct fast_pblock_profile {
	unsigned gets[FIELDS];
	unsigned sets[FIELDS];
};

struct fast_pblock_profile *fast_pblock_profile_begin(void)
{
	return calloc(1, sizeof(struct fast_pblock_profile));
}

void fast_pblock_profile_count(struct fast_pblock_profile *profile,
			       const char *name, bool set)
{
	if (profile == NULL) {
		return;
	}
	for (size_t i = 0; i < FIELDS; i++) {
		if (strcmp(field_names[i], name) == 0) {
			(set ? profile->sets : profile->gets)[i]++;
		}
	}
}

/* One write a line, so that the lines of a DC's processes don't mingle. */
static void append_line(const struct fast_pblock_profile *profile, size_t bytes,
			const char *path)
{
	char line[(FIELDS + 1) * FIELD_TEXT];
	int length = snprintf(line, FIELD_TEXT, "%zu", bytes);
	int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);

	for (size_t i = 0; i < FIELDS; i++) {
		length += snprintf(line + length, FIELD_TEXT, " %s:%u:%u",
				   field_names[i], profile->gets[i],
				   profile->sets[i]);
	}
	line[length++] = '\n';
	if (fd == -1 || write(fd, line, (size_t)length) != length) {
		perror(path);
	}
	if (fd != -1) {
		close(fd);
	}
}

void fast_pblock_profile_end(struct fast_pblock_profile *profile, size_t bytes)
{
	const char *path = secure_getenv("LDB_FAST_PBLOCK_PROFILE");

	if (path != NULL && profile != NULL) {
		append_line(profile, bytes, path);
	}
	free(profile);
}

#endif
