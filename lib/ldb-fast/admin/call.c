/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The entry point of api.h, and its smaller verbs. */
#include "ldb-fast/admin/verbs.h"

#include <stdarg.h>

#include "ldb-fast/db/files.h"
#include "ldb-fast/db/lock.h"
#include "ldb-fast/db/view.h"
#include "ldb-fast/samba/loadparm.h"
#include "ldb-fast/samba/release.h"
#include "ldb-fast/search/trace.h"

void fast_admin_fail(struct fast_admin *admin, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!admin->failed) {
		admin->error =
			talloc_vasprintf(admin->mem_ctx, format, arguments);
	}
	va_end(arguments);
	admin->failed = true;
}

bool fast_admin_lock(struct fast_admin *admin)
{
	int ret = fast_lock_all(admin->ctx);

	if (ret != LDB_SUCCESS) {
		fast_admin_fail(admin, "%s: could not be locked: %s",
				admin->ctx->path, ldb_strerror(ret));
	}
	return ret == LDB_SUCCESS;
}

enum fast_state fast_admin_state(struct fast_db *db)
{
	if (db->ctx->shared == NULL) {
		return FAST_STATE_MISSING;
	}
	fast_view_begin(db);
	return db->view.state;
}

static void about(struct fast_admin *admin)
{
	struct fast_json *json = &admin->json;
	const char *unfit = fast_release_unfit();

	fast_json_string(json, "version", LDB_FAST_VERSION);
	fast_json_number(json, "format", FAST_FORMAT);
	fast_json_bool(json, "fits", unfit == NULL);
	fast_json_string(json, "reason", unfit);
	fast_json_string(json, "ldb_version", fast_release.ldb_version);
	fast_json_string(json, "samba_series", fast_release.series);
	fast_json_bool(json, "series_is_newer", fast_release.is_newer);
}

static void check_settings(struct fast_admin *admin)
{
	struct ldb_context *ldb = admin->call->ldb;

	fast_json_bool(&admin->json, "readable",
		       ldb == NULL || !fast_loadparm_is_unreadable(ldb));
}

static void withdraw_stores(struct fast_admin *admin)
{
	for (struct fast_db *db = fast_admin_files(admin); db; db = db->next) {
		fast_files_withdraw(db);
		fast_files_close(db);
	}
}

static void switch_on(struct fast_admin *admin)
{
	struct fast_control *control = admin->ctx->shared->control;

	/* A store may be what caused the crashes or the mismatch. */
	if (!fast_context_is_on(admin->ctx)) {
		withdraw_stores(admin);
	}
	control->counters[FAST_CRASHES] = 0;
	control->recent_crashes = 0;
	control->switched = FAST_SWITCHED_ON;
}

static void switch_off(struct fast_admin *admin)
{
	admin->ctx->shared->control->switched = FAST_OFF_DISABLED;
	withdraw_stores(admin);
}

static void drop_cache(struct fast_admin *admin)
{
	for (struct fast_db *db = fast_admin_files(admin); db; db = db->next) {
		fast_files_open(db);
		fast_cache_clear(db->store.cache);
	}
}

static void reset_top(struct fast_admin *admin)
{
	fast_top_reset(admin->ctx->shared->top);
}

static void begin_explaining(struct fast_admin *admin)
{
	struct fast_context *ctx = admin->ctx;

	talloc_free(ctx->trace);
	ctx->trace = talloc_zero(ctx, struct fast_trace);
	if (ctx->trace == NULL) {
		admin->failed = true;
		return;
	}
	fast_json_init(&ctx->trace->json, ctx->trace);
	fast_json_open(&ctx->trace->json, NULL, '[');
}

static void end_explaining(struct fast_admin *admin)
{
	struct fast_trace *trace = admin->ctx->trace;

	if (trace == NULL) {
		fast_admin_fail(admin, "no search is being explained");
		return;
	}
	fast_json_close(&trace->json, ']');
	admin->failed = trace->json.text == NULL;
	if (!admin->failed) {
		fast_json_raw(&admin->json, "searches", trace->json.text);
	}
	TALLOC_FREE(admin->ctx->trace);
}

enum needs {
	NOTHING,
	CONTEXT,
	FOLDER
};

static const struct verb {
	const char *name;
	void (*run)(struct fast_admin *admin);
	enum needs needs;
} verbs[] = {
	{"about", about, NOTHING},
	{"check-settings", check_settings, NOTHING},
	{"counters", fast_admin_counters, CONTEXT},
	{"drop-cache", drop_cache, FOLDER},
	{"explain-begin", begin_explaining, FOLDER},
	{"explain-end", end_explaining, CONTEXT},
	{"reindex", fast_admin_reindex, FOLDER},
	{"status", fast_admin_status, CONTEXT},
	{"switch-off", switch_off, FOLDER},
	{"switch-on", switch_on, FOLDER},
	{"top", fast_admin_top, FOLDER},
	{"top-reset", reset_top, FOLDER},
	{"verify", fast_admin_verify, FOLDER},
};

static bool enter_folder(struct fast_admin *admin)
{
	struct fast_context *ctx = admin->ctx;

	if (ctx->lock.depth != 0 || ctx->dbs->writing) {
		fast_admin_fail(admin,
				"%s: this connection is in a search or a "
				"transaction; finish it first",
				ctx->path);
		return false;
	}
	fast_context_refresh(ctx, true);
	if (ctx->shared == NULL) {
		fast_admin_fail(
			admin,
			"%s: cannot be used; check its free space, and "
			"that only the database's owner can write to it",
			ctx->directory != NULL ? ctx->directory
					       : "the index folder");
	}
	return ctx->shared != NULL;
}

__attribute__((visibility("default"))) enum ldb_fast_outcome
ldb_fast_call(TALLOC_CTX *mem_ctx, const struct ldb_fast_call *call,
	      char **reply);

enum ldb_fast_outcome ldb_fast_call(TALLOC_CTX *mem_ctx,
				    const struct ldb_fast_call *call,
				    char **reply)
{
	struct fast_admin admin = {.mem_ctx = mem_ctx, .call = call};
	const struct verb *verb = NULL;

	*reply = NULL;
	for (size_t i = 0; i < FAST_ARRAY_SIZE(verbs); i++) {
		verb = strcmp(verbs[i].name, call->verb) == 0 ? &verbs[i]
							      : verb;
	}
	admin.ctx = call->ldb == NULL ? NULL : fast_context_of(call->ldb);
	if (verb != NULL && verb->needs != NOTHING && admin.ctx == NULL) {
		return LDB_FAST_NOT_ATTACHED;
	}
	fast_json_init(&admin.json, mem_ctx);
	fast_json_open(&admin.json, NULL, '{');
	if (verb == NULL) {
		fast_admin_fail(&admin, "%s: this plug-in has no such verb",
				call->verb);
	} else if (verb->needs != FOLDER || enter_folder(&admin)) {
		FAST_INSIDE(admin.ctx == NULL ? NULL : admin.ctx->watch,
			    "admin");

		verb->run(&admin);
	}
	fast_json_close(&admin.json, '}');
	*reply = admin.failed ? admin.error : admin.json.text;
	return admin.failed || *reply == NULL ? LDB_FAST_FAILED : LDB_FAST_DONE;
}
