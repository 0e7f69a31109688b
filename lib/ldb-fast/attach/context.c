/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/attach/context.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "ldb-fast/attach/marker.h"
#include "ldb-fast/db/files.h"
#include "ldb-fast/samba/attributes.h"
#include "ldb-fast/samba/loadparm.h"
#include "ldb-fast/samba/release.h"

#define OPAQUE "ldb_fast"
#define REFRESH_WHILE_ON 250000000U
#define REFRESH_WHILE_OFF 20000000U

struct source {
	struct ldb_context *ldb;
	const char *const *options;
};

static const char *get_setting(void *data, const char *name)
{
	const struct source *source = data;
	const char *value = fast_option(source->options, name);

	return value != NULL ? value : fast_stock_setting(source->ldb, name);
}

struct fast_context *fast_context_of(struct ldb_context *ldb)
{
	return ldb_get_opaque(ldb, OPAQUE);
}

void fast_context_drop(struct fast_context *ctx)
{
	if (fast_context_of(ctx->ldb) == ctx) {
		ldb_set_opaque(ctx->ldb, OPAQUE, NULL);
	}
	talloc_free(ctx);
}

static void leave_folder(struct fast_context *ctx)
{
	for (struct fast_db *db = ctx->dbs; db != NULL; db = db->next) {
		fast_files_close(db);
	}
	fast_shared_close(ctx->shared);
	ctx->shared = NULL;
	ctx->watch = NULL;
	TALLOC_FREE(ctx->directory);
	TALLOC_FREE(ctx->configfile);
	TALLOC_FREE(ctx->accepted);
}

static int destroy(struct fast_context *ctx)
{
	leave_folder(ctx);
	for (struct fast_db *db = ctx->dbs; db != NULL; db = db->next) {
		db->ctx = NULL;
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

struct fast_context *fast_context_new(struct ldb_context *ldb, const char *path,
				      const char *const *options,
				      struct ldb_module **head)
{
	struct source source = {.ldb = ldb, .options = options};
	const char *mode = fast_option(options, "mode");
	struct fast_context *ctx = NULL;
	bool verify = false;
	bool forced = false;

	if (fast_context_of(ldb) != NULL) {
		ldb_set_opaque(ldb, OPAQUE, NULL);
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
	ctx = talloc_zero(ldb, struct fast_context);
	if (ctx == NULL) {
		return NULL;
	}
	ctx->settings = fast_settings_read(ctx, get_setting, &source);
	if (ctx->settings == NULL) {
		talloc_free(ctx);
		return NULL;
	}
	ctx->ldb = ldb;
	ctx->syntaxes.ldb = ldb;
	ctx->head = head;
	ctx->forced = forced;
	ctx->observer = fast_option(options, "observer") != NULL;
	ctx->cache_size_is_option = fast_option(options, "cache size") != NULL;
	ctx->birth = fast_process_birth();
	if (verify) {
		ctx->mode = FAST_MODE_VERIFY;
	} else if (ctx->settings->shadow) {
		ctx->mode = FAST_MODE_SHADOW;
		ctx->suspended = true;
	}
	talloc_set_destructor(ctx, destroy);
	return ctx;
}

static char *forced_directory(struct fast_context *ctx)
{
	const char *root = secure_getenv("LDB_FAST_DIR");
	const char *cache = fast_stock_cache_directory(ctx->ldb);
	uint64_t name = fast_hash(ctx->path, strlen(ctx->path), 0);

	if (root != NULL && root[0] == '/') {
		return talloc_asprintf(ctx, "%s/%016" PRIx64, root, name);
	}
	if (ctx->directory != NULL) {
		return ctx->directory;
	}
	if (cache != NULL && strcmp(strrchr(ctx->path, '/'), "/sam.ldb") == 0) {
		return talloc_asprintf(ctx, "%s/ldb-fast/%016" PRIx64, cache,
				       name);
	}
	return talloc_asprintf(ctx, "%s" FAST_MARKER_SUFFIX ".d", ctx->path);
}

static bool find_folder(struct fast_context *ctx)
{
	struct fast_marker *marker = fast_marker_read(ctx, ctx->path);

	ctx->may_create = ctx->forced;
	if (marker != NULL) {
		ctx->directory = talloc_strdup(ctx, marker->directory);
		ctx->configfile = talloc_strdup(ctx, marker->configfile);
		ctx->accepted = talloc_strdup(ctx, marker->accepted);
		/* A repair must not fall back on another smb.conf. */
		if (marker->configfile != NULL && ctx->configfile == NULL) {
			TALLOC_FREE(ctx->directory);
		}
		/* Root makes no folder and runs nothing on another's word. */
		ctx->may_create |= geteuid() == ctx->owner.uid ||
				   (geteuid() == 0 && marker->owned_by_root);
		talloc_free(marker);
	}
	if (ctx->forced) {
		ctx->directory = forced_directory(ctx);
	}
	return ctx->directory != NULL;
}

/* Makes a folder, and up to parents missing ones above it. */
static bool make_folder(const struct fast_context *ctx, char *path, int parents)
{
	char *slash = strrchr(path, '/');
	bool made = mkdir(path, 0700) == 0;

	if (!made && errno == ENOENT && parents > 0 && slash != NULL) {
		*slash = '\0';
		make_folder(ctx, path, parents - 1);
		*slash = '/';
		made = mkdir(path, 0700) == 0;
	}
	return made && (geteuid() == ctx->owner.uid ||
			lchown(path, ctx->owner.uid, ctx->owner.gid) == 0);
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
static bool open_watch(struct fast_context *ctx)
{
	struct fast_watch **kept = talloc(ctx, struct fast_watch *);

	if (kept == NULL || fast_watch_open(ctx->directory, &ctx->owner,
					    fast_boot_id(), kept) != 0) {
		talloc_free(kept);
		return false;
	}
	talloc_set_destructor(kept, release_watch);
	ctx->watch = *kept;
	return true;
}

static void notice_crashes(struct fast_context *ctx)
{
	if (ctx->shared == NULL || !fast_watch_reap(ctx->watch)) {
		return;
	}
	ldb_debug(ctx->ldb, LDB_DEBUG_FATAL,
		  "ldb-fast: %s: a process crashed or was killed inside "
		  "ldb-fast; stock answers until the indexes are built again",
		  ctx->path);
	if (fast_control_note_crash(ctx->shared->control)) {
		fast_context_switch_off(ctx, FAST_OFF_CRASHES);
	}
}

static void enter_folder(struct fast_context *ctx)
{
	struct stat st;
	int ret = lstat(ctx->directory, &st);

	if (ret != 0 && ctx->may_create) {
		make_folder(ctx, ctx->directory, 1);
		ret = lstat(ctx->directory, &st);
	}
	if (ret == 0 && S_ISDIR(st.st_mode) && st.st_uid == ctx->owner.uid &&
	    (st.st_mode & (S_IWGRP | S_IWOTH)) == 0) {
		fast_shared_open(ctx->directory, &ctx->owner, &ctx->shared);
	}
	/* Unwatched, a process could crash on the same store for ever. */
	if (ctx->shared != NULL && !open_watch(ctx)) {
		fast_shared_close(ctx->shared);
		ctx->shared = NULL;
	}
}

static bool is_listed(const char *list, const char *name)
{
	for (struct ldb_val word = fast_next_word(&list); word.length > 0;
	     word = fast_next_word(&list)) {
		if (fast_same(word, fast_text(name))) {
			return true;
		}
	}
	return false;
}

bool fast_context_accepts(const struct fast_context *ctx,
			  const struct fast_code *code)
{
	const char *setting = ctx->settings->accepted_code;

	return fast_code_is_known(code) ||
	       is_listed(ctx->accepted, code->name) ||
	       is_listed(setting, code->name) || is_listed(setting, "any");
}

static bool accepts_series(const struct fast_context *ctx)
{
	struct fast_code code = fast_code_of_series();

	return fast_context_accepts(ctx, &code);
}

bool fast_context_start(struct fast_context *ctx, const char *path)
{
	char real[PATH_MAX];
	struct stat st;

	if (realpath(path, real) == NULL || stat(real, &st) != 0 ||
	    is_partition_file(real)) {
		return false;
	}
	ctx->path = talloc_strdup(ctx, real);
	/* The cache lies outside the folders that protect the database. */
	ctx->owner = (struct fast_owner){
		.uid = st.st_uid, .gid = st.st_gid, .mode = st.st_mode & 0600};
	/* Nobody maps files that another user can change, unless they ask to.
	 */
	if (geteuid() != st.st_uid && !ctx->forced && !ctx->observer) {
		return false;
	}
	if (ctx->path == NULL || !find_folder(ctx)) {
		return false;
	}
	if (fast_release.is_newer && !accepts_series(ctx)) {
		return false;
	}
	enter_folder(ctx);
	notice_crashes(ctx);
	ctx->next_refresh =
		fast_clock(CLOCK_MONOTONIC_COARSE) + REFRESH_WHILE_ON;
	return ldb_set_opaque(ctx->ldb, OPAQUE, ctx) == LDB_SUCCESS;
}

void fast_context_refresh(struct fast_context *ctx, bool now)
{
	uint64_t time = fast_clock(CLOCK_MONOTONIC_COARSE);

	if (ctx->birth != fast_process_birth()) {
		leave_folder(ctx);
		return;
	}
	if (!now && time < ctx->next_refresh &&
	    (ctx->shared == NULL ||
	     ctx->shared->control->switched != FAST_OFF_DISABLED)) {
		return;
	}
	if (ctx->shared == NULL || fast_shared_is_lost(ctx->shared) ||
	    fast_watch_is_lost(ctx->watch) ||
	    !(ctx->forced || fast_marker_exists(ctx->path))) {
		leave_folder(ctx);
		if (find_folder(ctx)) {
			enter_folder(ctx);
		}
	}
	notice_crashes(ctx);
	for (struct fast_db *db = ctx->dbs; db != NULL; db = db->next) {
		fast_files_tidy(db);
	}
	ctx->next_refresh = time + (ctx->shared != NULL ? REFRESH_WHILE_ON
							: REFRESH_WHILE_OFF);
}

void fast_context_switch_off(struct fast_context *ctx, enum fast_switch why)
{
	uint64_t on = FAST_SWITCHED_ON;

	if (ctx->shared != NULL &&
	    atomic_compare_exchange_strong(&ctx->shared->control->switched, &on,
					   why) &&
	    why != FAST_OFF_DISABLED) {
		ldb_debug(ctx->ldb, LDB_DEBUG_FATAL,
			  "ldb-fast: %s: switched off after %s, and stock "
			  "answers; to switch on, run: ldb-fast enable -H %s",
			  ctx->path,
			  why == FAST_OFF_CRASHES
				  ? "repeated crashes"
				  : "an answer that differed from stock's",
			  ctx->path);
	}
}

bool fast_context_is_on(struct fast_context *ctx)
{
	return ctx->shared != NULL &&
	       ctx->shared->control->switched == FAST_SWITCHED_ON;
}

bool fast_context_is_ready(const struct fast_context *ctx)
{
	if (ctx->incomplete || ctx->starting) {
		return false;
	}
	if (!ctx->is_dc) {
		/* Partitions under any other stack are left to stock. */
		return ctx->dbs != NULL && ctx->dbs->next == NULL;
	}
	/* Only the schema gives a link a handler of its own. */
	return ctx->schema_db != NULL &&
	       ldb_get_schema_basedn(ctx->ldb) != NULL &&
	       ldb_schema_attribute_by_name(ctx->ldb, "member")->name != NULL;
}

bool fast_context_has_own_settings(const struct fast_context *ctx)
{
	const char *cache = fast_stock_cache_directory(ctx->ldb);
	char *ours = talloc_asprintf(NULL, "%s/../..", ctx->directory);
	struct stat a;
	struct stat b;
	bool same = cache != NULL && ours != NULL && stat(cache, &a) == 0 &&
		    stat(ours, &b) == 0 && a.st_dev == b.st_dev &&
		    a.st_ino == b.st_ino;

	talloc_free(ours);
	return same;
}

uint64_t fast_context_index_choices(const struct fast_context *ctx)
{
	return fast_settings_print(ctx->settings) +
	       fast_new_secrets_hash(ctx->ldb);
}
