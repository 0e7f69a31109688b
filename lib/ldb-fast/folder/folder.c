/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/folder/folder.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "ldb-fast/samba/loadparm.h"
#include "ldb-fast/folder/label.h"
#include "ldb-fast/process/marker.h"
#include "ldb-fast/folder/sizes.h"
#include "ldb-fast/folder/stores.h"
#include "ldb-fast/folder/upgrade.h"
#include "ldb-fast/shm/tmpfs.h"

/* Values of folder.error, besides those of system calls. */
#define BAD_DIRECTORY (-1)
#define BAD_TMPFS (-2)

static char *forced_directory(struct fast_session *session)
{
	const char *root = secure_getenv("LDB_FAST_DIR");
	const char *cache = fast_stock_cache_directory(session->ldb);
	uint64_t name = fast_hash(session->path, strlen(session->path), 0);

	if (session->named_directory != NULL) {
		return talloc_strdup(session, session->named_directory);
	}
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

/*
 * All processes must agree, whichever smb.conf they read, so the marker comes
 * before the setting. A place that is unfit leaves the default.
 */
static const char *choose_tmpfs(const struct fast_session *session,
				const struct fast_marker *marker)
{
	const char *root =
		session->forced ? secure_getenv("LDB_FAST_DIR") : NULL;
	const char *named = marker != NULL && marker->tmpfs != NULL
				    ? marker->tmpfs
				    : session->settings->shm_directory;

	if (root != NULL && root[0] == '/' &&
	    fast_tmpfs_is_fit(root, &session->owner)) {
		return root;
	}
	if (named != NULL && strcmp(named, FAST_TMPFS_DEFAULT) != 0 &&
	    fast_tmpfs_is_fit(named, &session->owner)) {
		return named;
	}
	return FAST_TMPFS_DEFAULT;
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
	}
	if (session->forced) {
		session->folder.directory = forced_directory(session);
	}
	if (session->folder.directory != NULL) {
		session->folder.tmpfs =
			talloc_strdup(session, choose_tmpfs(session, marker));
	}
	talloc_free(marker);
	return session->folder.tmpfs != NULL;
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

static bool has_directory(const struct fast_session *session)
{
	const struct fast_folder *folder = &session->folder;

	if (fast_folder_is_private(folder->directory, &session->owner)) {
		return true;
	}
	if (folder->may_create) {
		make_folder(session, folder->directory, 1);
	}
	return fast_folder_is_private(folder->directory, &session->owner);
}

static int map_control(struct fast_session *session)
{
	struct fast_folder *folder = &session->folder;
	const struct fast_tmpfs_place place = {
		.parent = folder->tmpfs,
		.directory = folder->directory,
		.database = session->path,
		.file = session->file_id,
		.owner = &session->owner,
	};
	char path[PATH_MAX];
	int ret = 0;

	if (!has_directory(session)) {
		return BAD_DIRECTORY;
	}
	if (!fast_tmpfs_is_fit(folder->tmpfs, &session->owner)) {
		return BAD_TMPFS;
	}
	ret = fast_tmpfs_find(&place, path);
	if (ret != 0) {
		return ret;
	}
	folder->memory = talloc_strdup(session, path);
	return folder->memory == NULL
		       ? ENOMEM
		       : fast_control_map_open(path, &session->owner,
					       &folder->map);
}

char *fast_folder_problem(TALLOC_CTX *mem_ctx,
			  const struct fast_session *session)
{
	const struct fast_folder *folder = &session->folder;

	if (folder->tmpfs == NULL) {
		return talloc_asprintf(
			mem_ctx,
			"%s" FAST_MARKER_SUFFIX
			": cannot be read; run: ldb-fast enable -H %s",
			session->path, session->path);
	}
	switch (folder->error) {
	case BAD_DIRECTORY:
		return talloc_asprintf(
			mem_ctx,
			"%s: cannot be used; check that it is a folder, and "
			"that only the database's owner can write to it",
			folder->directory);
	case BAD_TMPFS:
		return talloc_asprintf(
			mem_ctx,
			"%s: is not a tmpfs that the database's owner can keep "
			"a folder in; mount one there with mode=1777, or name "
			"another with ldb_fast:shm directory",
			folder->tmpfs);
	case ENOSPC:
		return fast_sizes_advice(mem_ctx, session);
	default:
		return talloc_asprintf(mem_ctx, "%s: %s; check that folder",
				       folder->tmpfs, strerror(folder->error));
	}
}

void fast_folder_enter(struct fast_session *session)
{
	/* First, so that status never finds the control file without it. */
	fast_label_show(session);
	session->folder.error = map_control(session);
	if (session->folder.map != NULL) {
		fast_session_recall_switch(session);
		fast_upgrade(session);
	}
	fast_session_follow_enable(session);
}

void fast_folder_unmark(struct fast_session *session)
{
	struct fast_folder *folder = &session->folder;

	if (folder->map != NULL && !folder->mark.for_stock) {
		fast_watch_mark(&folder->map->watch, folder->mark.kind, 0);
	}
	folder->mark = (struct fast_mark){0};
}

void fast_folder_leave(struct fast_session *session)
{
	for (struct fast_file *file = session->files; file != NULL;
	     file = file->next) {
		fast_store_close(file);
	}
	fast_folder_unmark(session);
	fast_control_map_close(session->folder.map);
	session->folder.map = NULL;
	fast_label_remove(session);
	TALLOC_FREE(session->folder.directory);
	TALLOC_FREE(session->folder.tmpfs);
	TALLOC_FREE(session->folder.memory);
	TALLOC_FREE(session->folder.configfile);
	TALLOC_FREE(session->folder.accepted);
}

bool fast_folder_is_lost(const struct fast_session *session)
{
	return fast_control_map_is_lost(session->folder.map) ||
	       !(session->forced || fast_marker_exists(session->path));
}
