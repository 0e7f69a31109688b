/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/session/folder.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "ldb-fast/samba/loadparm.h"
#include "ldb-fast/session/label.h"
#include "ldb-fast/session/marker.h"
#include "ldb-fast/session/stores.h"

static char *forced_directory(struct fast_session *session)
{
	const char *root = secure_getenv("LDB_FAST_DIR");
	const char *cache = fast_stock_cache_directory(session->ldb);
	uint64_t name = fast_hash(session->path, strlen(session->path), 0);

	if (root != NULL && root[0] == '/') {
		return talloc_asprintf(session, "%s/%016" PRIx64, root, name);
	}
	if (session->folder.directory != NULL) {
		return session->folder.directory;
	}
	if (cache != NULL &&
	    strcmp(strrchr(session->path, '/'), "/sam.ldb") == 0) {
		return talloc_asprintf(session, "%s/ldb-fast/%016" PRIx64,
				       cache, name);
	}
	return talloc_asprintf(session, "%s" FAST_MARKER_SUFFIX ".d",
			       session->path);
}

bool fast_folder_find(struct fast_session *session)
{
	struct fast_marker *marker = fast_marker_read(session, session->path);

	session->folder.may_create = session->forced;
	session->folder.shadow = marker != NULL && marker->shadow;
	if (marker != NULL) {
		session->folder.directory =
			talloc_strdup(session, marker->directory);
		session->folder.configfile =
			talloc_strdup(session, marker->configfile);
		session->folder.accepted =
			talloc_strdup(session, marker->accepted);
		/* A repair must not fall back on another smb.conf. */
		if (marker->configfile != NULL &&
		    session->folder.configfile == NULL) {
			TALLOC_FREE(session->folder.directory);
		}
		/* Root makes no folder and runs nothing on another's word. */
		session->folder.may_create |=
			geteuid() == session->owner.uid ||
			(geteuid() == 0 && marker->owned_by_root);
		talloc_free(marker);
	}
	if (session->forced) {
		session->folder.directory = forced_directory(session);
	}
	return session->folder.directory != NULL;
}

/* Makes a folder, and up to parents missing ones above it. */
static bool make_folder(const struct fast_session *session, char *path,
			int parents)
{
	char *slash = strrchr(path, '/');
	bool made = mkdir(path, 0700) == 0;

	if (!made && errno == ENOENT && parents > 0 && slash != NULL) {
		*slash = '\0';
		make_folder(session, path, parents - 1);
		*slash = '/';
		made = mkdir(path, 0700) == 0;
	}
	return made &&
	       (geteuid() == session->owner.uid ||
		lchown(path, session->owner.uid, session->owner.gid) == 0);
}

static int release_watch(struct fast_watch **kept)
{
	fast_watch_close(*kept);
	return 0;
}

/*
 * The context keeps each watch until its own end, since a frame further up the
 * stack may name the one of a folder that it has left.
 */
static bool open_watch(struct fast_session *session)
{
	struct fast_watch **kept = talloc(session, struct fast_watch *);

	if (kept == NULL ||
	    fast_watch_open(session->folder.directory, &session->owner,
			    fast_boot_id(), kept) != 0) {
		talloc_free(kept);
		return false;
	}
	talloc_set_destructor(kept, release_watch);
	session->folder.watch = *kept;
	return true;
}

void fast_folder_enter(struct fast_session *session)
{
	struct stat st;
	int ret = lstat(session->folder.directory, &st);

	if (ret != 0 && session->folder.may_create) {
		make_folder(session, session->folder.directory, 1);
		ret = lstat(session->folder.directory, &st);
	}
	/* First, so that status never finds the control file without it. */
	fast_label_show(session);
	if (ret == 0 && S_ISDIR(st.st_mode) &&
	    st.st_uid == session->owner.uid &&
	    (st.st_mode & (S_IWGRP | S_IWOTH)) == 0) {
		fast_control_map_open(session->folder.directory,
				      &session->owner, &session->folder.map);
	}
	/* Unwatched, a process could crash on the same store for ever. */
	if (session->folder.map != NULL && !open_watch(session)) {
		fast_control_map_close(session->folder.map);
		session->folder.map = NULL;
	}
	fast_session_follow_enable(session);
}

void fast_folder_leave(struct fast_session *session)
{
	for (struct fast_file *file = session->files; file != NULL;
	     file = file->next) {
		fast_store_close(file);
	}
	fast_control_map_close(session->folder.map);
	session->folder.map = NULL;
	session->folder.watch = NULL;
	fast_label_remove(session);
	TALLOC_FREE(session->folder.directory);
	TALLOC_FREE(session->folder.configfile);
	TALLOC_FREE(session->folder.accepted);
}

bool fast_folder_is_lost(const struct fast_session *session)
{
	return fast_control_map_is_lost(session->folder.map) ||
	       fast_watch_is_lost(session->folder.watch) ||
	       !(session->forced || fast_marker_exists(session->path));
}
