/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Builds a database's stores while it is in use. */
#include "ldb-fast/admin/verbs.h"

#include <errno.h>
#include <unistd.h>

#include "ldb-fast/db/build.h"
#include "ldb-fast/db/lock.h"
#include "ldb-fast/db/repair.h"

/* Builds that a process without ldb-fast may spoil before we give up. */
#define TRIES 3

/* Of a plain file's contexts, only the command's is given its smb.conf. */
static bool follows_settings(const struct fast_db *db)
{
	const struct fast_context *ctx = db->ctx;
	bool known =
		ctx->is_dc ? fast_context_has_own_settings(ctx) : ctx->observer;

	return !known || db->store.catalogue->prints.settings ==
				 fast_context_index_choices(ctx);
}

static bool is_current(struct fast_admin *admin, struct fast_db *db,
		       uint64_t *entries)
{
	bool current = false;

	if (fast_admin_lock(admin)) {
		current = fast_admin_state(db) == FAST_STATE_CURRENT &&
			  follows_settings(db);
		*entries = db->view.meta.entries;
		fast_unlock_all(admin->ctx);
	}
	return current;
}

static const char *advice_on(int error)
{
	switch (error) {
	case MDB_MAP_FULL:
		return "raise ldb_fast:store limit";
	case ENOSPC:
	case EDQUOT:
		return "free some space and try again";
	case EIO:
		return "check the free space, and that ldbsearch can read it";
	case EROFS:
		return "make the database writable and try again";
	default:
		return "check that folder and try again";
	}
}

static void reindex_file(struct fast_admin *admin, struct fast_db *db)
{
	const uint64_t started = fast_clock(CLOCK_MONOTONIC);
	struct fast_json *json = &admin->json;
	uint64_t entries = 0;
	bool rebuild = !is_current(admin, db, &entries) ||
		       admin->call->argument == NULL;
	int ret = rebuild ? ESTALE : 0;
	char seconds[32];

	for (int i = 0; i < TRIES && ret == ESTALE && !admin->failed; i++) {
		ret = db->ctx->shared == NULL
			      ? ENOENT
			      : fast_build_online(db, admin->call, &entries);
	}
	if (ret != 0 && ret != ESTALE) {
		fast_admin_fail(admin,
				"%s: could not build its index in %s (%s); %s",
				db->backend.path, admin->ctx->directory,
				mdb_strerror(ret), advice_on(ret));
	}
	(void)snprintf(
		seconds, sizeof(seconds), "%llue-6",
		(unsigned long long)(fast_clock(CLOCK_MONOTONIC) - started) /
			1000);
	fast_json_open(json, NULL, '{');
	fast_json_string(json, "path", db->backend.path);
	fast_json_number(json, "entries", entries);
	fast_json_bool(json, "rebuilt", rebuild);
	fast_json_raw(json, "seconds", seconds);
	if (ret == ESTALE) {
		fast_json_string(json, "state",
				 fast_state_name(FAST_STATE_STALE));
	}
	fast_json_close(json, '}');
}

void fast_admin_reindex(struct fast_admin *admin)
{
	struct fast_context *ctx = admin->ctx;
	int lock = -1;

	if (!fast_context_is_ready(ctx)) {
		fast_admin_fail(admin,
				"%s: has a module stack that ldb-fast does "
				"not know; run: ldb-fast disable",
				ctx->path);
		return;
	}
	lock = fast_repair_lock(ctx, true);
	if (lock < 0) {
		fast_admin_fail(admin, "%s: %s; %s", ctx->directory,
				strerror(errno), advice_on(errno));
		return;
	}
	fast_json_open(&admin->json, "partitions", '[');
	for (struct fast_db *db = fast_admin_files(admin);
	     db != NULL && !admin->failed; db = db->next) {
		reindex_file(admin, db);
	}
	fast_json_close(&admin->json, ']');
	if (!admin->failed) {
		fast_repair_succeeded(ctx);
	}
	close(lock);
}
