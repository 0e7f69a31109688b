/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/folder/label.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ldb-fast/folder/stores.h"

/* The sessions of a process share one, through the registry. */
struct label {
	struct fast_handle handle;
	void *page;
};

static void close_label(struct fast_handle *handle)
{
	munmap(((struct label *)handle)->page, 1);
	free(handle);
}

static int open_label(const char *name, const void *argument,
		      struct fast_handle **out)
{
	struct label *label = calloc(1, sizeof(*label));
	int fd = label == NULL ? -1 : memfd_create(name, MFD_CLOEXEC);

	if (fd >= 0) {
		label->page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
		close(fd);
	}
	if (fd < 0 || label->page == MAP_FAILED) {
		free(label);
		return ENOMEM;
	}
	label->handle.close = close_label;
	*out = &label->handle;
	return 0;
}

void fast_label_show(struct fast_session *session)
{
	const char *folder = session->folder.directory;
	const char *shadow = "enable";
	char name[80];

	if (session->mode_is_fixed) {
		shadow = session->mode == FAST_MODE_SHADOW ? "yes" : "no";
	}
	(void)snprintf(name, sizeof(name), "ldb-fast:" FAST_HEX ":%s:" FAST_HEX,
		       fast_hash(folder, strlen(folder), 0), shadow,
		       session->settings_hash);
	fast_registry_get(name, open_label, NULL, &session->folder.label);
	/* A session that has files has come back to a folder. */
	if (session->files != NULL) {
		fast_label_show_level(session);
	}
}

void fast_label_show_level(struct fast_session *session)
{
	const char *folder = session->folder.directory;
	char name[80];

	if (folder != NULL && !fast_can(session, FAST_CAN_MATCH)) {
		(void)snprintf(name, sizeof(name),
			       "ldb-fast:" FAST_HEX ":narrow",
			       fast_hash(folder, strlen(folder), 0));
		fast_registry_get(name, open_label, NULL,
				  &session->folder.level_label);
	}
}

void fast_label_remove(struct fast_session *session)
{
	fast_registry_put(session->folder.label, true);
	fast_registry_put(session->folder.level_label, true);
	session->folder.label = NULL;
	session->folder.level_label = NULL;
}
