/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/fault/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAME " (samba) "
#define UNREADABLE UINT64_MAX
#define STATE_FIELD 3
#define START_TIME_FIELD 22

/* The id and the start time of a live samba, since ids are used again; or 0. */
static uint64_t name_of(pid_t pid)
{
	const char *field = NULL;
	char text[512] = "";
	char path[32];
	int fd = -1;

	(void)snprintf(path, sizeof(path), "/proc/%d/stat", (int)pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd == -1) {
		return kill(pid, 0) != 0 && errno == ESRCH ? 0 : UNREADABLE;
	}
	if (read(fd, text, sizeof(text) - 1) > 0) {
		field = strstr(text, NAME);
	}
	close(fd);
	if (field == NULL || field[strlen(NAME)] == 'Z') {
		return 0;
	}
	field += strlen(NAME);
	for (int i = STATE_FIELD; i < START_TIME_FIELD && field != NULL; i++) {
		field = strchr(field + 1, ' ');
	}
	return field == NULL ? 0
			     : (uint64_t)pid << 32 |
				       (uint32_t)strtoull(field, NULL, 10);
}

uint64_t fast_daemon_above(void)
{
	const uint64_t name = getpgrp() == getpid() ? 0 : name_of(getpgrp());

	return name == UNREADABLE ? 0 : name;
}

bool fast_daemon_has_stopped(uint64_t daemon)
{
	const uint64_t name = daemon == 0 ? 0 : name_of((pid_t)(daemon >> 32));

	return name != daemon && name != UNREADABLE;
}
