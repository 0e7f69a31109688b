/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/folder/connect.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "ldb-fast/samba/loadparm.h"
#include "ldb-fast/samba/release.h"
#include "ldb-fast/folder/folder.h"
#include "ldb-fast/process/marker.h"
#include "ldb-fast/session/request.h"
#include "ldb-fast/folder/stores.h"
#include "ldb-fast/shm/tmpfs.h"

struct source {
	struct ldb_context *ldb;
	const char *const *options;
	bool used_option;
};

static const char *get_setting(void *data, const char *name)
{
	struct source *source = data;
	const char *value = fast_option(source->options, name);

	source->used_option |= value != NULL;
	return value != NULL ? value : fast_stock_setting(source->ldb, name);
}

void fast_session_drop(struct fast_session *session)
{
	if (fast_session_of(session->ldb) == session) {
		fast_session_register(session->ldb, NULL);
	}
	talloc_free(session);
}

static int destroy(struct fast_session *session)
{
	struct fast_request *request = fast_request_of(session);

	fast_registry_check();
	if (request != NULL) {
		fast_request_end(request);
	}
	fast_folder_leave(session);
	for (struct fast_file *file = session->files; file != NULL;
	     file = file->next) {
		file->session = NULL;
	}
	return 0;
}

/* Offline backup fails on a folder among the partitions. */
static bool is_partition_file(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash != NULL && slash - path >= 6 &&
	       memcmp(slash - 6, ".ldb.d", 6) == 0;
}

static bool is_enabled(const char *path)
{
	char real[PATH_MAX];

	return realpath(path, real) != NULL && fast_marker_exists(real);
}

struct fast_session *fast_session_new(struct ldb_context *ldb, const char *path,
				      const char *const *options,
				      struct ldb_module **head)
{
	struct source source = {.ldb = ldb, .options = options};
	const char *mode = fast_option(options, "mode");
	struct fast_session *session = NULL;
	bool verify = false;
	bool forced = false;

	if (fast_session_of(ldb) != NULL) {
		fast_session_register(ldb, NULL);
	}
	mode = mode != NULL ? mode : secure_getenv("LDB_FAST");
	mode = mode != NULL ? mode : "";
	verify = strcasecmp(mode, "verify") == 0;
	forced = verify || strcasecmp(mode, "on") == 0;
	if (strcasecmp(mode, "off") == 0 || !(forced || is_enabled(path)) ||
	    fast_release_unfit() != NULL || fast_loadparm_is_unreadable(ldb)) {
		return NULL;
	}
	/* This option makes stock's errors depend on its own indexes. */
	for (size_t i = 0; options != NULL && options[i] != NULL; i++) {
		if (strstr(options[i], "disable_full_db_scan") != NULL) {
			return NULL;
		}
	}
	session = talloc_zero(ldb, struct fast_session);
	if (session == NULL) {
		return NULL;
	}
	session->settings = fast_settings_read(session, get_setting, &source);
	if (session->settings == NULL) {
		talloc_free(session);
		return NULL;
	}
	session->ldb = ldb;
	if (forced) {
		session->named_directory = talloc_strdup(
			session, fast_option(options, "directory"));
	}
	session->syntaxes.ldb = ldb;
	session->stack.head = head;
	session->forced = forced;
	session->observer = fast_option(options, "observer") != NULL;
	session->cache_size_is_option =
		fast_option(options, "cache size") != NULL;
	session->fork_generation = fast_fork_generation();
	if (verify) {
		session->mode = FAST_MODE_VERIFY;
	} else if (session->settings->shadow) {
		session->mode = FAST_MODE_SHADOW;
	}
	session->mode_is_fixed = session->mode != FAST_MODE_SERVE ||
				 fast_option(options, "shadow") != NULL;
	if (!source.used_option) {
		session->settings_hash = session->settings->hash | 1;
	}
	talloc_set_destructor(session, destroy);
	return session;
}

static bool accepts_series(const struct fast_session *session)
{
	struct fast_code code = fast_code_of_series();

	return fast_session_accepts(session, &code);
}

bool fast_session_start(struct fast_session *session, const char *path)
{
	char real[PATH_MAX];
	struct stat st;

	if (realpath(path, real) == NULL || stat(real, &st) != 0 ||
	    is_partition_file(real)) {
		return false;
	}
	session->path = talloc_strdup(session, real);
	session->file_id = fast_tmpfs_file(&st);
	/* Our files lie outside the folders that protect the database. */
	session->owner = (struct fast_owner){
		.uid = st.st_uid, .gid = st.st_gid, .mode = st.st_mode & 0600};
	/* Nobody maps files that another user can change, unless they ask to.
	 */
	if (geteuid() != st.st_uid && !session->forced && !session->observer) {
		return false;
	}
	if (session->path == NULL || !fast_folder_find(session)) {
		return false;
	}
	if (fast_release.is_newer && !accepts_series(session)) {
		return false;
	}
	fast_folder_enter(session);
	return fast_session_register(session->ldb, session);
}

static int destroy_file(struct fast_file *file)
{
	struct fast_session *session = file->session;
	struct fast_file **at = NULL;

	fast_registry_check();
	fast_snapshot_free(&file->snapshot);
	fast_table_free(&file->absent);
	if (session == NULL) {
		return 0;
	}
	fast_store_close(file);
	fast_lock_remove_file(session->lock, &file->backend);
	at = &session->files;
	while (*at != file) {
		at = &(*at)->next;
	}
	*at = file->next;
	session->partitions = NULL;
	if (session->schema_file == file) {
		session->schema_file = NULL;
	}
	if (session->config_file == file) {
		session->config_file = NULL;
	}
	return 0;
}

static bool names_schema(const char *name)
{
	return strncasecmp(name, "CN=SCHEMA,CN=CONFIGURATION,", 27) == 0 ||
	       strncasecmp(name, "CN%3DSCHEMA,CN%3DCONFIGURATION,", 31) == 0;
}

static bool names_configuration(const char *name)
{
	return strncasecmp(name, "CN=CONFIGURATION,", 17) == 0 ||
	       strncasecmp(name, "CN%3DCONFIGURATION,", 19) == 0;
}

/*
 * With BIND9_DLZ, named writes the DNS partitions through hard links, as
 * another user. It can't keep a store in step, since root must not trust a file
 * that it can change.
 */
static bool is_written_by_bind(const char *name, const char *path)
{
	static const char *const starts[] = {
		"DC=DOMAINDNSZONES,", "DC%3DDOMAINDNSZONES,",
		"DC=FORESTDNSZONES,", "DC%3DFORESTDNSZONES,"};
	struct stat st;

	for (size_t i = 0; i < FAST_ARRAY_SIZE(starts); i++) {
		if (strncasecmp(name, starts[i], strlen(starts[i])) == 0) {
			return stat(path, &st) == 0 && st.st_nlink > 1 &&
			       (st.st_mode & S_IWGRP) != 0;
		}
	}
	return false;
}

static int read_record(void *lock, TALLOC_CTX *mem_ctx,
		       const struct fast_backend *backend, struct ldb_val key,
		       struct ldb_message **msg)
{
	return fast_lock_read(lock, mem_ctx, backend, key, msg);
}

static void add_file(struct fast_session *session, struct fast_file *file)
{
	const char *name = session->files == NULL
				   ? ""
				   : strrchr(file->backend.path, '/') + 1;
	struct fast_file **end = &session->files;

	file->session = session;
	file->name = fast_hash(name, strlen(name), 0) | 1;
	file->left_to_stock = is_written_by_bind(name, file->backend.path);
	file->stamped_count = FAST_NO_CHANGE_COUNT;
	file->snapshot = (struct fast_snapshot){
		.backend = &file->backend,
		.syntaxes = &session->syntaxes,
		.read = read_record,
		.lock = session->lock,
	};
	while (*end != NULL) {
		end = &(*end)->next;
	}
	*end = file;
	TALLOC_FREE(session->partitions);
	if (session->schema_file == NULL && names_schema(name)) {
		session->schema_file = file;
	}
	if (session->config_file == NULL && names_configuration(name)) {
		session->config_file = file;
	}
	talloc_set_destructor(file, destroy_file);
}

struct fast_file *fast_file_new(TALLOC_CTX *mem_ctx,
				struct fast_session *session,
				struct ldb_module *stock, const char *path,
				bool is_tdb)
{
	struct fast_file *file = talloc_zero(mem_ctx, struct fast_file);
	char real[PATH_MAX];

	if (file != NULL && path[0] != '/') {
		path = realpath(path, real);
	}
	path = file == NULL ? NULL : talloc_strdup(file, path);
	if (path == NULL ||
	    !fast_backend_init(file, &file->backend, stock, path, is_tdb) ||
	    !fast_lock_add_file(session->lock, &file->backend)) {
		talloc_free(file);
		return NULL;
	}
	add_file(session, file);
	return file;
}
