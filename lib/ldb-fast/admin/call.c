/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The entry point of api.h, and its smaller verbs. */
#include "ldb-fast/admin/verbs.h"

#include "ldb-fast/maintain/upkeep.h"
#include "ldb-fast/maintain/publish.h"
#include "ldb-fast/folder/folder.h"
#include "ldb-fast/folder/stores.h"
#include "ldb-fast/session/lock.h"
#include "ldb-fast/snapshot/snapshot.h"
#include "ldb-fast/samba/loadparm.h"
#include "ldb-fast/samba/release.h"

static void about(struct fast_admin *admin)
{
	struct fast_json *json = &admin->json;
	struct ldb_context *ldb = admin->call->ldb;
	const char *unfit = fast_release_unfit();

	fast_json_string(json, "version", LDB_FAST_VERSION);
	fast_json_number(json, "format", FAST_FORMAT);
	fast_json_bool(json, "fits", unfit == NULL);
	fast_json_string(json, "reason", unfit);
	fast_json_string(json, "ldb_version", fast_release.ldb_version);
	fast_json_string(json, "samba_series", fast_release.series);
	fast_json_bool(json, "series_is_newer", fast_release.is_newer);
	fast_json_bool(json, "reads_settings",
		       ldb == NULL || !fast_loadparm_is_unreadable(ldb));
}

static void withdraw_stores(struct fast_admin *admin)
{
	for (struct fast_file *file = fast_files_with_stores(admin->session);
	     file; file = file->next) {
		fast_store_withdraw(file);
		fast_store_close(file);
		fast_store_free_old(file);
	}
}

/* Any argument asks for shadow mode. */
static void switch_on(struct fast_admin *admin)
{
	struct fast_control *control = admin->session->folder.map->control;
	int ret = 0;

	/* A store may be what caused the crashes or the mismatch. */
	if (!fast_session_is_on(admin->session)) {
		withdraw_stores(admin);
	}
	control->rollout = admin->call->argument != NULL ? FAST_ROLLOUT_SHADOW
							 : FAST_ROLLOUT_SERVE;
	ret = fast_session_switch_on(admin->session);
	if (ret != 0) {
		fast_admin_fail(admin, "%s: %s; check that folder",
				admin->session->folder.directory,
				strerror(ret));
	}
}

static void switch_off(struct fast_admin *admin)
{
	admin->session->folder.map->control->switched = FAST_OFF_DISABLED;
	withdraw_stores(admin);
}

static void drop_cache(struct fast_admin *admin)
{
	for (struct fast_file *file = fast_files_with_stores(admin->session);
	     file; file = file->next) {
		fast_store_open(file);
		fast_cache_clear(file->store.cache);
	}
}

static void reset_counters(struct fast_admin *admin)
{
	struct fast_session *session = admin->session;
	int ret = fast_session_forget_mismatch(session);

	if (ret != 0) {
		fast_admin_fail(admin, "%s: %s; check that folder",
				session->folder.directory, strerror(ret));
	}
	for (struct fast_file *file = fast_files_with_stores(session); file;
	     file = file->next) {
		fast_store_open(file);
		fast_admin_cache_counts(file);
	}
	fast_control_reset(session->folder.map->control);
}

static void reset_top(struct fast_admin *admin)
{
	if (admin->session->folder.map->top != NULL) {
		fast_top_reset(admin->session->folder.map->top);
	}
}

static void begin_explaining(struct fast_admin *admin)
{
	struct fast_session *session = admin->session;

	talloc_free(session->trace);
	session->trace = talloc_zero(session, struct fast_json);
	if (session->trace == NULL) {
		admin->failed = true;
		return;
	}
	fast_json_init(session->trace, session->trace);
	fast_json_open(session->trace, NULL, '[');
}

static void end_explaining(struct fast_admin *admin)
{
	struct fast_json *trace = admin->session->trace;

	if (trace == NULL) {
		fast_admin_fail(admin, "no search is being explained");
		return;
	}
	fast_json_close(trace, ']');
	admin->failed = trace->text == NULL;
	if (!admin->failed) {
		fast_json_raw(&admin->json, "searches", trace->text);
	}
	TALLOC_FREE(admin->session->trace);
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
	{"counters", fast_admin_counters, CONTEXT},
	{"counters-reset", reset_counters, FOLDER},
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
	struct fast_session *session = admin->session;

	if (fast_lock_depth(session->lock) != 0 ||
	    session->files->backend.writing) {
		fast_admin_fail(admin,
				"%s: this connection is in a search or a "
				"transaction; finish it first",
				session->path);
		return false;
	}
	fast_upkeep_refresh(session, true);
	if (session->folder.map == NULL && !fast_admin_was_disabled(admin)) {
		fast_admin_refuse(admin,
				  fast_folder_problem(admin->mem_ctx, session));
	}
	return session->folder.map != NULL;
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
	fast_registry_check();
	for (size_t i = 0; i < FAST_ARRAY_SIZE(verbs); i++) {
		verb = strcmp(verbs[i].name, call->verb) == 0 ? &verbs[i]
							      : verb;
	}
	admin.session = call->ldb == NULL ? NULL : fast_session_of(call->ldb);
	if (verb != NULL && verb->needs != NOTHING && admin.session == NULL) {
		return LDB_FAST_NOT_ATTACHED;
	}
	fast_json_init(&admin.json, mem_ctx);
	fast_json_open(&admin.json, NULL, '{');
	if (verb == NULL) {
		fast_admin_fail(&admin, "%s: this plug-in has no such verb",
				call->verb);
	} else if (verb->needs != FOLDER || enter_folder(&admin)) {
		verb->run(&admin);
	}
	fast_json_close(&admin.json, '}');
	*reply = admin.failed ? admin.error : admin.json.text;
	return admin.failed || *reply == NULL ? LDB_FAST_FAILED : LDB_FAST_DONE;
}
