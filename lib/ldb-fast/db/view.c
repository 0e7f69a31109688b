/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/db/view.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "ldb-fast/db/build.h"
#include "ldb-fast/db/files.h"
#include "ldb-fast/db/lock.h"
#include "ldb-fast/store/keys.h"

#define COMMIT_WINDOW 2000000000U
#define COMMIT_WAIT_STEP_US 100

void fast_view_end(struct fast_db *db)
{
	fast_txn_end(db->view.txn);
	db->view.txn = NULL;
	db->view.state = FAST_STATE_UNKNOWN;
	db->view.serial++;
}

static bool note_oddity(struct fast_view *view, struct ldb_val key)
{
	const char *name = NULL;

	if (key.data[0] == FAST_TAG_ODD_DN) {
		return fast_table_find(&view->odd_names, key.data + 1,
				       key.length - 1) != NULL ||
		       fast_table_add(&view->odd_names, key.data + 1,
				      key.length - 1, 0) != NULL;
	}
	name = fast_arena_dup(&view->odd_arena, key.data + 1, key.length - 1);
	return name != NULL &&
	       fast_attrs_add(&view->odd_arena, &view->malformed, name);
}

static void load_oddities(struct fast_view *view)
{
	static const enum fast_tag tags[] = {FAST_TAG_ODD_DN,
					     FAST_TAG_MALFORMED};

	if (view->odd_epoch == view->meta.epoch &&
	    view->odd_version == view->meta.version) {
		return;
	}
	fast_arena_free(&view->odd_arena);
	fast_table_free(&view->odd_names);
	view->malformed = (struct fast_attrs){0};
	for (size_t i = 0; i < FAST_ARRAY_SIZE(tags); i++) {
		struct fast_group group;
		struct fast_scan scan;
		struct fast_key from;
		struct fast_key to;

		fast_key(&to, tags[i], fast_text(""));
		fast_scan_start(&scan, view->txn,
				fast_key(&from, tags[i], fast_text("")),
				fast_key_last(&to));
		while (fast_scan_next(&scan, &group)) {
			if (!note_oddity(view, group.key)) {
				fast_txn_fail(view->txn, ENOMEM);
			}
		}
	}
	view->odd_epoch = view->txn->error == 0 ? view->meta.epoch : 0;
	view->odd_version = view->meta.version;
}

static enum fast_state pin(struct fast_db *db)
{
	struct fast_view *view = &db->view;
	enum fast_state state = fast_files_open(db);
	const struct fast_stamp *stamp = NULL;
	int ret = 0;

	if (state != FAST_STATE_CURRENT) {
		return state;
	}
	stamp = fast_db_stamp(db);
	if (stamp == NULL) {
		return FAST_STATE_UNKNOWN;
	}
	ret = fast_txn_begin(db->store.env, false, &view->txn);
	if (ret != 0) {
		return fast_db_failed(db, ret);
	}
	if (fast_meta_get(view->txn, &view->meta)) {
		state = fast_db_judge(db, &view->meta, stamp, 0);
	}
	if (state == FAST_STATE_CURRENT && view->txn->error == 0) {
		load_oddities(view);
	}
	if (view->txn->error != 0) {
		state = fast_db_failed(db, view->txn->error);
	}
	if (state != FAST_STATE_CURRENT) {
		fast_view_end(db);
		db->stamped_count = -1;
	}
	return state;
}

static bool is_recent(uint64_t time)
{
	return fast_clock(CLOCK_MONOTONIC_COARSE) - time < COMMIT_WINDOW;
}

static bool is_gone(uint64_t writer)
{
	return writer > INT32_MAX ||
	       (kill((pid_t)writer, 0) != 0 && errno == ESRCH);
}

/*
 * A writer commits the store just after stock, and an mdb reader's snapshot
 * can be older than the store's. Neither means that the store is stale.
 *
 * The writer needs no lock of ours to finish, though a busy machine may keep it
 * waiting. That is still far better than a scan by stock, which would also hold
 * up the next commit for as long as it took.
 */
static enum fast_state outlast_writer(struct fast_db *db)
{
	const struct fast_slot *slot = fast_db_slot(db);
	const uint64_t start = fast_clock(CLOCK_MONOTONIC_COARSE);
	enum fast_state state = FAST_STATE_STALE;
	uint64_t held = db->stamp.sequence;

	if (!is_recent(slot->commit_time)) {
		return state;
	}
	while (is_recent(start)) {
		uint64_t writer = slot->committing;

		state = pin(db);
		if (state != FAST_STATE_STALE) {
			return state;
		}
		if (db->backend.tdb == NULL &&
		    db->view.meta.stamp.sequence > held) {
			return FAST_STATE_UNKNOWN;
		}
		if (writer == 0) {
			return state;
		}
		/* A store that is ahead has a writer who waits for our lock. */
		if (db->view.meta.stamp.sequence >= held || is_gone(writer)) {
			break;
		}
		usleep(COMMIT_WAIT_STEP_US);
	}
	return FAST_STATE_UNKNOWN;
}

static enum fast_state decide(struct fast_db *db)
{
	struct fast_context *ctx = db->ctx;
	bool was_deferred = ctx->lock.deferred;
	enum fast_state state = pin(db);

	if (state != FAST_STATE_CURRENT && was_deferred) {
		if (!fast_lock_settle(ctx)) {
			return FAST_STATE_UNKNOWN;
		}
		state = pin(db);
	}
	if (state == FAST_STATE_STALE) {
		state = outlast_writer(db);
	}
	if (ctx->forced && !ctx->observer && state != FAST_STATE_CURRENT &&
	    state != FAST_STATE_UNKNOWN && fast_build_for_reader(db) == 0) {
		state = pin(db);
	}
	fast_db_report(db, state);
	return state;
}

enum fast_fallback fast_view_begin(struct fast_db *db)
{
	struct fast_context *ctx = db->ctx;
	struct fast_view *view = &db->view;
	struct tdb_context *tdb = db->backend.tdb;

	if (ctx->lock.attempt == NULL) {
		fast_lock_settle(ctx);
	}
	if (ctx->lock.spoiled) {
		return FAST_NOT_OURS;
	}
	/* Contexts in one process share a tdb handle, and its transaction. */
	if (db->writing || ctx->lock.hollow ||
	    (tdb != NULL && tdb_transaction_active(tdb))) {
		return FAST_FALLBACK_TRANSACTION;
	}
	if (view->state == FAST_STATE_UNKNOWN) {
		if (!fast_db_has_store(db) || !fast_context_is_ready(ctx)) {
			return FAST_NOT_OURS;
		}
		if (ctx->lock.depth == 0 ||
		    (db->read_locks == 0 && !ctx->lock.deferred)) {
			return FAST_FALLBACK_UNLOCKED;
		}
		view->state = decide(db);
	}
	return fast_view_check(db);
}

enum fast_fallback fast_view_check(struct fast_db *db)
{
	const struct fast_txn *txn = db->view.txn;

	if (db->ctx->lock.spoiled) {
		return FAST_NOT_OURS;
	}
	if (txn == NULL) {
		return db->view.state == FAST_STATE_FOREIGN
			       ? FAST_FALLBACK_HANDLERS
			       : FAST_FALLBACK_STORE;
	}
	if (txn->error == 0) {
		return FAST_ANSWERED;
	}
	if (txn->error == ENOMEM) {
		return FAST_FALLBACK_MEMORY;
	}
	fast_db_report(db, fast_db_failed(db, txn->error));
	return FAST_FALLBACK_STORE;
}

bool fast_view_row(struct fast_db *db, uint32_t id, struct fast_row *row)
{
	row->db = db;
	return fast_row_get(db->view.txn, id, row);
}

bool fast_view_find(struct fast_db *db, struct ldb_val fold,
		    struct fast_row *row)
{
	const char *name = (const char *)fold.data;
	struct fast_cache *cache = db->store.cache;
	uint32_t id = 0;

	/* A hint may be from a later snapshot, or an earlier name. */
	if (fast_cache_find_name(cache, name, fold.length, &id) &&
	    fast_row_peek(db->view.txn, id, row) &&
	    fast_same(row->fold, fold)) {
		row->db = db;
		return true;
	}
	id = fast_store_find(db->view.txn, fold);
	if (id == 0) {
		return false;
	}
	fast_cache_put_name(cache, name, fold.length, id);
	return fast_view_row(db, id, row);
}

/* Empty unless the attribute is indexed. */
static struct ldb_val value_key(const struct fast_db *db, const char *attribute,
				struct ldb_val form, struct fast_key *key)
{
	const struct fast_attr *attr =
		fast_catalogue_find(db->store.catalogue, fast_name(attribute));

	if (attr == NULL || (attr->flags & FAST_ATTR_INDEXED) == 0) {
		return fast_val(NULL, 0);
	}
	return fast_key_attribute(key, attr->slot, FAST_INDEX_VALUE, form);
}

bool fast_view_ids(struct fast_db *db, const char *attribute,
		   struct ldb_val form, struct fast_arena *arena,
		   struct fast_ids *ids)
{
	struct fast_key buffer;
	struct ldb_val key = value_key(db, attribute, form, &buffer);

	return key.length > 0 &&
	       fast_postings_get(db->view.txn, key, arena, ids);
}

uint32_t fast_view_guid_id(struct fast_db *db, const uint8_t *guid)
{
	struct fast_key buffer;
	struct ldb_val key = value_key(db, "objectGUID",
				       fast_val(guid, FAST_GUID_SIZE), &buffer);

	return key.length == 0 ? 0 : fast_postings_first(db->view.txn, key);
}
