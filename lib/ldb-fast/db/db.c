/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/db/db.h"

#include <limits.h>
#include <stdlib.h>

#include "ldb-fast/db/files.h"
#include "ldb-fast/db/lock.h"
#include "ldb-fast/db/policy.h"
#include "ldb-fast/db/repair.h"
#include "ldb-fast/samba/schema.h"

static const struct {
	const char *name;
	const char *cause;
} states[] = {
	[FAST_STATE_UNKNOWN] = {"stale", "it could not be read"},
	[FAST_STATE_CURRENT] = {"current", "searches take the fast path"},
	[FAST_STATE_STALE] = {"stale", "the database was written without "
				       "ldb-fast, or the machine restarted"},
	[FAST_STATE_MISSING] = {"missing", "it was removed, or is not built"},
	[FAST_STATE_BUILDING] = {"building", "stock answers until it is done"},
	[FAST_STATE_DAMAGED] =
		{"damaged",
		 "it failed a check, or a process died while using it"},
	[FAST_STATE_OUTDATED] = {"outdated",
				 "the schema or the format changed"},
	[FAST_STATE_FOREIGN] = {"foreign", "this program matches differently"},
};

const char *fast_state_name(enum fast_state state)
{
	return states[state].name;
}

static int destroy(struct fast_db *db)
{
	struct fast_context *ctx = db->ctx;
	struct fast_db **link = NULL;

	fast_arena_free(&db->view.odd_arena);
	fast_table_free(&db->view.odd_names);
	if (ctx == NULL) {
		return 0;
	}
	fast_files_close(db);
	link = &ctx->dbs;
	while (*link != db) {
		link = &(*link)->next;
	}
	*link = db->next;
	if (ctx->schema_db == db) {
		ctx->schema_db = NULL;
	}
	if (ctx->config_db == db) {
		ctx->config_db = NULL;
	}
	return 0;
}

static bool names_schema(const char *file)
{
	return strncasecmp(file, "CN=SCHEMA,CN=CONFIGURATION,", 27) == 0 ||
	       strncasecmp(file, "CN%3DSCHEMA,CN%3DCONFIGURATION,", 31) == 0;
}

static bool names_configuration(const char *file)
{
	return strncasecmp(file, "CN=CONFIGURATION,", 17) == 0 ||
	       strncasecmp(file, "CN%3DCONFIGURATION,", 19) == 0;
}

struct fast_db *fast_db_new(TALLOC_CTX *mem_ctx, struct fast_context *ctx,
			    struct ldb_module *stock, const char *path,
			    bool is_tdb)
{
	struct fast_db *db = talloc_zero(mem_ctx, struct fast_db);
	struct fast_db **link = &ctx->dbs;
	const char *file = NULL;
	char real[PATH_MAX];

	if (db != NULL && path[0] != '/') {
		path = realpath(path, real);
	}
	path = db == NULL ? NULL : talloc_strdup(db, path);
	if (path == NULL ||
	    !fast_backend_init(db, &db->backend, stock, path, is_tdb)) {
		talloc_free(db);
		return NULL;
	}
	file = ctx->dbs == NULL ? "" : strrchr(path, '/') + 1;
	db->ctx = ctx;
	db->name = fast_hash(file, strlen(file), 0) | 1;
	db->locked_count = -1;
	db->stamped_count = -1;
	while (*link != NULL) {
		link = &(*link)->next;
	}
	*link = db;
	if (ctx->schema_db == NULL && names_schema(file)) {
		ctx->schema_db = db;
	}
	if (ctx->config_db == NULL && names_configuration(file)) {
		ctx->config_db = db;
	}
	talloc_set_destructor(db, destroy);
	return db;
}

struct fast_slot *fast_db_slot(const struct fast_db *db)
{
	const struct fast_shared *shared = db->ctx->shared;

	return shared == NULL ? NULL
			      : fast_control_slot(shared->control, db->name);
}

int64_t fast_db_change_count(const struct fast_db *db)
{
	struct tdb_context *tdb = db->backend.tdb;

	/* A cancelled transaction takes its count back, to be used again. */
	if (tdb == NULL || tdb_transaction_active(tdb)) {
		return -1;
	}
	return (uint32_t)tdb_get_seqnum(tdb);
}

const struct fast_stamp *fast_db_stamp(struct fast_db *db)
{
	if (db->stamped_count != -1 &&
	    db->stamped_count == fast_db_change_count(db)) {
		return &db->stamp;
	}
	db->stamped_count = -1;
	if (!fast_lock_settle(db->ctx) ||
	    fast_backend_stamp(&db->backend, &db->stamp) != LDB_SUCCESS) {
		return NULL;
	}
	db->stamped_count = fast_db_change_count(db);
	return &db->stamp;
}

/*
 * Old files copied back and written again can repeat a stamp, but not the
 * file's time. A file can't be swapped under a context that has it open, so
 * each context checks this once.
 */
static enum fast_state
judge_time(struct fast_db *db, const struct fast_meta *meta, uint64_t modified)
{
	if (db->time_checked) {
		return FAST_STATE_CURRENT;
	}
	if (modified == 0) {
		modified = fast_backend_modified(&db->backend);
	}
	if (modified == 0) {
		return FAST_STATE_UNKNOWN;
	}
	db->time_checked = modified == meta->modified;
	return db->time_checked ? FAST_STATE_CURRENT : FAST_STATE_STALE;
}

/*
 * A DC's handlers change only when it loads a schema. Each LDAP bind makes a
 * context, and those of one process share their schema, so the last match of
 * kinds is remembered for them all.
 */
static bool handlers_fit(struct fast_db *db, const struct fast_stamp *stamp)
{
	static _Atomic uint64_t last_matched;
	const struct fast_catalogue *catalogue = db->store.catalogue;
	struct fast_context *ctx = db->ctx;
	const uint64_t names[] = {
		(uintptr_t)ldb_schema_attribute_by_name(ctx->ldb, "cn"),
		ctx->is_dc ? fast_dsdb_schema_serial(fast_dsdb_schema(ctx->ldb))
			   : 0,
		fast_hash(ctx->is_dc ? &ctx->schema_db->stamp : stamp,
			  sizeof(*stamp), 0),
		catalogue->hash,
	};
	uint64_t name = fast_hash(names, sizeof(names), 0);

	if (db->fitted == name) {
		return true;
	}
	if (ctx->is_dc && last_matched == name
		    ? catalogue->prints.folding !=
			      fast_syntaxes_probe(&ctx->syntaxes)
		    : !fast_catalogue_fits(catalogue, &ctx->syntaxes)) {
		return false;
	}
	if (ctx->is_dc && !db->writing) {
		last_matched = name;
	}
	db->fitted = name;
	return true;
}

static enum fast_state judge_schema(struct fast_db *db)
{
	struct fast_context *ctx = db->ctx;
	const struct fast_stamp *stamp = fast_db_stamp(ctx->schema_db);
	uint64_t built_for = db->store.catalogue->prints.schema;
	struct fast_slot *slot = fast_db_slot(db);
	uint64_t vetted = 0;
	uint64_t print = 0;

	if (stamp == NULL || slot == NULL) {
		return FAST_STATE_UNKNOWN;
	}
	vetted = fast_hash(stamp, sizeof(*stamp), built_for);
	if (slot->vetted == vetted) {
		return FAST_STATE_CURRENT;
	}
	if (!fast_lock_settle(ctx) || !fast_policy_print(ctx, stamp, &print)) {
		return FAST_STATE_UNKNOWN;
	}
	if (print != built_for) {
		/* It may hold values that have just become confidential. */
		fast_files_withdraw(db);
		return FAST_STATE_OUTDATED;
	}
	if (ctx->schema_db->sync == NULL) {
		slot->vetted = vetted;
	}
	return FAST_STATE_CURRENT;
}

enum fast_state fast_db_judge(struct fast_db *db, const struct fast_meta *meta,
			      const struct fast_stamp *stamp, uint64_t modified)
{
	bool is_dc = db->ctx->is_dc;
	enum fast_state state = FAST_STATE_CURRENT;

	if (meta->epoch != db->store.epoch) {
		return fast_db_failed(db, MDB_CORRUPTED);
	}
	if (memcmp(&meta->stamp, stamp, sizeof(*stamp)) != 0) {
		return FAST_STATE_STALE;
	}
	state = judge_time(db, meta, modified);
	if (state != FAST_STATE_CURRENT) {
		return state;
	}
	if (is_dc) {
		state = judge_schema(db);
	}
	if (state != FAST_STATE_CURRENT) {
		return state;
	}
	if (!handlers_fit(db, stamp)) {
		return FAST_STATE_FOREIGN;
	}
	return meta->complete ? FAST_STATE_CURRENT : FAST_STATE_BUILDING;
}

enum fast_state fast_db_failed(struct fast_db *db, int error)
{
	struct fast_slot *slot = fast_db_slot(db);

	if (error == MDB_VERSION_MISMATCH) {
		return FAST_STATE_OUTDATED;
	}
	if (slot == NULL || !fast_env_is_damage(error)) {
		return FAST_STATE_UNKNOWN;
	}
	slot->damaged = db->store.epoch;
	return FAST_STATE_DAMAGED;
}

void fast_db_report(struct fast_db *db, enum fast_state state)
{
	struct fast_context *ctx = db->ctx;
	struct fast_slot *slot = fast_db_slot(db);

	/* A repair can't mend a context whose own handlers are out of date. */
	if (state == FAST_STATE_FOREIGN && ctx->is_dc &&
	    ldb_schema_attribute_by_name(ctx->ldb, "cn") ==
		    fast_dsdb_attribute(ctx->ldb, fast_dsdb_schema(ctx->ldb),
					"cn")) {
		fast_repair_request(ctx);
	}
	/* The last two say something of this process, not of the store. */
	if (slot == NULL || ctx->observer || state == FAST_STATE_UNKNOWN ||
	    state == FAST_STATE_FOREIGN) {
		return;
	}
	if (slot->state != state) {
		uint64_t old = atomic_exchange(&slot->state, state);

		slot->since = (uint64_t)time(NULL);
		if (old != state && !ctx->forced &&
		    (old != FAST_STATE_UNKNOWN ||
		     state != FAST_STATE_CURRENT)) {
			ldb_debug(ctx->ldb, LDB_DEBUG_FATAL,
				  "ldb-fast: %s: index is %s: %s",
				  db->backend.path, states[state].name,
				  states[state].cause);
		}
	}
	if (state != FAST_STATE_CURRENT) {
		fast_repair_request(ctx);
	}
}
