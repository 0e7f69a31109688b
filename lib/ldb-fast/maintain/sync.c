/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/maintain/sync.h"

#include <errno.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#include "ldb-fast/maintain/build.h"
#include "ldb-fast/maintain/publish.h"
#include "ldb-fast/maintain/shortage.h"
#include "ldb-fast/maintain/touched.h"
#include "ldb-fast/maintain/upkeep.h"
#include "ldb-fast/pin/judge.h"
#include "ldb-fast/samba/heap.h"
#include "ldb-fast/session/schema.h"
#include "ldb-fast/folder/stores.h"
#include "ldb-fast/inject/inject.h"

/* Past this much memory for old entries, rebuilding is the cheaper way. */
#define MEMORY_LIMIT ((size_t)128 << 20)

/*
 * glibc's first trim threshold. With our copies of an entry this large, it may
 * shrink and grow the heap at each write, which can nearly double the cost.
 */
#define LARGE_ENTRY ((size_t)128 << 10)

/*
 * A store is rebuilt when it nears half its database's size, if that would free
 * this much, and a fifth of it. So one that is large by rights is left alone.
 */
#define BOUND_PERCENT 45
#define WORTH_FREEING (UINT64_C(4) << 20)

struct fast_sync {
	struct fast_stamp stamp; /* before the transaction's first change */
	uint64_t modified;
	enum fast_state state; /* anything but current: not being kept up */
	bool rebuild;
	bool prepared;
	bool marked; /* readers have been told of the commit */
	bool failed;
	struct fast_touched_set *touched;
	bool changes_facts; /* of the schema: see session/schema.h */
	struct fast_update *update;
	unsigned closings; /* the file's, when that began */
};

static struct fast_update *open_update(const struct fast_file *file)
{
	return file->sync->closings == file->closings ? file->sync->update
						      : NULL;
}

static void give_up(struct fast_file *file)
{
	struct fast_sync *sync = file->sync;

	talloc_free(open_update(file));
	sync->update = NULL;
	sync->failed = true;
	TALLOC_FREE(sync->touched);
}

/*
 * A write that went unnoted must keep the store from getting a new stamp, so
 * once this has returned NULL, it does so for the rest of the transaction.
 */
static struct fast_sync *get_sync(struct fast_file *file)
{
	struct fast_session *session = file->session;
	struct fast_sync *sync = file->sync;

	if (sync != NULL || file->unsynced) {
		return sync;
	}
	file->unsynced = true;
	if (!file->backend.writing || !fast_file_has_store(file) ||
	    file->left_to_stock || !fast_session_is_on(session) ||
	    !fast_session_is_ready(session)) {
		return NULL;
	}
	sync = talloc_zero(file, struct fast_sync);
	if (sync == NULL) {
		return NULL;
	}
	sync->touched = fast_touched_new(sync, &file->backend);
	sync->failed =
		sync->touched == NULL ||
		fast_backend_stamp(&file->backend, &sync->stamp) != LDB_SUCCESS;
	if (!file->time_checked) {
		sync->modified = fast_backend_modified(&file->backend);
	}
	sync->state = fast_store_open(file);
	if (sync->failed) {
		TALLOC_FREE(sync->touched);
	}
	file->sync = sync;
	return sync;
}

static bool names_only(const struct ldb_message *msg, const char *name)
{
	for (unsigned i = 0; i < msg->num_elements; i++) {
		if (ldb_attr_cmp(msg->elements[i].name, name) != 0) {
			return false;
		}
	}
	return true;
}

/*
 * @ATTRIBUTES and @INDEXLIST make stock reindex, and only a build reads
 * @OPTIONS. A DC's handlers and indexes follow its schema and not those copies
 * of it, so there it takes dbcheck --reindex, or a change in how stock files
 * its entries. changes is NULL unless the write is a modify.
 */
static bool needs_rebuild(const struct fast_file *file, struct ldb_dn *dn,
			  const struct ldb_message *changes)
{
	const bool is_copy = file->session->stack.is_dc && changes != NULL;

	if (ldb_dn_check_special(dn, "@ATTRIBUTES")) {
		return !is_copy ||
		       ldb_msg_find_element(changes, "force_reindex") != NULL;
	}
	if (ldb_dn_check_special(dn, "@INDEXLIST")) {
		return !is_copy || !names_only(changes, "@IDXATTR");
	}
	return ldb_dn_check_special(dn, "@OPTIONS");
}

static void rebuild_at_commit(struct fast_file *file)
{
	struct fast_sync *sync = get_sync(file);

	if (sync != NULL) {
		sync->rebuild = true;
		TALLOC_FREE(sync->touched);
	}
}

/* A DC copies these records from sam.ldb to every partition, whole. */
static void touch_special(struct fast_file *file, struct ldb_dn *dn,
			  const struct ldb_message *changes)
{
	if (file != file->session->files || !needs_rebuild(file, dn, changes)) {
		return;
	}
	for (struct fast_file *each = fast_files_with_stores(file->session);
	     each != NULL; each = each->next) {
		rebuild_at_commit(each);
	}
}

static void touch(struct fast_file *file, struct ldb_dn *dn,
		  const struct ldb_message *changes)
{
	struct fast_sync *sync = get_sync(file);

	if (sync != NULL && sync->prepared) {
		give_up(file);
	}
	if (ldb_dn_is_special(dn)) {
		touch_special(file, dn, changes);
		return;
	}
	if (sync == NULL || sync->touched == NULL ||
	    sync->state != FAST_STATE_CURRENT) {
		return;
	}
	if (!fast_touched_add(sync->touched, dn, changes == NULL)) {
		give_up(file);
	} else if (sync->touched->bytes > MEMORY_LIMIT) {
		rebuild_at_commit(file);
	} else if (sync->touched->largest > LARGE_ENTRY &&
		   (file->session->settings->skipped & FAST_HEAP) == 0) {
		fast_heap_keep_freed();
	}
}

bool fast_sync_touch(struct fast_file *file, const struct ldb_request *req)
{
	if (req->operation == LDB_ADD) {
		touch(file, req->op.add.message->dn, NULL);
	} else if (req->operation == LDB_MODIFY) {
		touch(file, req->op.mod.message->dn, req->op.mod.message);
	} else if (req->operation == LDB_DELETE) {
		touch(file, req->op.del.dn, NULL);
	} else {
		touch(file, req->op.rename.olddn, NULL);
		touch(file, req->op.rename.newdn, NULL);
	}
	return file->sync != NULL && file->sync->touched != NULL;
}

static void change(struct fast_file *file, struct ldb_val fold,
		   const struct ldb_message *before,
		   const struct ldb_message *after)
{
	if (file->session->stack.is_dc && file == file->session->schema_file) {
		file->sync->changes_facts |=
			fast_schema_entry_fingerprint(before) !=
			fast_schema_entry_fingerprint(after);
	}
	fast_update_entry(file->sync->update, fold, before, after);
}

/* Applies changes in place, and lists by stock's key the entries that left. */
static bool apply_changed(struct fast_file *file, struct fast_table *gone)
{
	struct fast_touched_set *touched = file->sync->touched;

	for (struct fast_item *i = touched->entries.first; i; i = i->next) {
		const struct fast_touched *t = (struct fast_touched *)i->value;
		const struct fast_touched **left = NULL;
		struct ldb_message *now = NULL;

		if (t->before == NULL) {
			continue;
		}
		if (!fast_touched_read(touched, t, &now)) {
			return false;
		}
		if (now != NULL) {
			change(file, t->fold, t->before, now);
			talloc_free(now);
			continue;
		}
		left = fast_table_add(gone, t->key.data, t->key.length,
				      sizeof(struct fast_touched *));
		if (left == NULL) {
			return false;
		}
		*left = t;
	}
	return true;
}

/* A new DN whose GUID left another is a rename, and keeps its postings. */
static bool apply_new(struct fast_file *file, const struct fast_table *gone)
{
	struct fast_touched_set *touched = file->sync->touched;

	for (struct fast_item *i = touched->entries.first; i; i = i->next) {
		const struct fast_touched *t = (struct fast_touched *)i->value;
		const struct fast_touched **left = NULL;
		struct ldb_message *now = NULL;
		struct ldb_val key = {0};

		if (t->before != NULL) {
			continue;
		}
		if (!fast_touched_read(touched, t, &now)) {
			return false;
		}
		if (now == NULL) {
			continue;
		}
		key = fast_backend_key(now, touched->backend, now);
		if (key.data == NULL) {
			return false;
		}
		left = fast_table_find(gone, key.data, key.length);
		if (left != NULL && *left != NULL) {
			change(file, (*left)->fold, (*left)->before, now);
			*left = NULL;
		} else {
			change(file, t->fold, NULL, now);
		}
		talloc_free(now);
	}
	return true;
}

static int apply(struct fast_file *file)
{
	struct fast_table gone = {0};
	bool ok = apply_changed(file, &gone) && apply_new(file, &gone);

	for (struct fast_item *i = gone.first; ok && i; i = i->next) {
		const struct fast_touched *t =
			*(struct fast_touched **)i->value;

		if (t != NULL) {
			change(file, t->fold, t->before, NULL);
		}
	}
	fast_table_free(&gone);
	return ok ? file->sync->update->txn->error : ENOMEM;
}

static int begin_update(struct fast_file *file)
{
	struct fast_sync *sync = file->sync;
	int ret = 0;

	if (sync->state == FAST_STATE_CURRENT) {
		sync->state = fast_store_open(file);
	}
	if (sync->state != FAST_STATE_CURRENT) {
		return ESTALE;
	}
	ret = fast_update_begin(&file->store, &file->backend,
				&file->session->syntaxes, &sync->update);
	if (ret != 0) {
		return ret;
	}
	sync->closings = file->closings;
	sync->state = fast_judge_store(file, &sync->update->meta, &sync->stamp,
				       sync->modified);
	fast_upkeep_contain(file, sync->state);
	if (sync->state == FAST_STATE_BUILDING) {
		sync->state = FAST_STATE_CURRENT;
	}
	return sync->state == FAST_STATE_CURRENT ? 0 : ESTALE;
}

static void note_updating(const struct fast_file *file, bool updating)
{
	struct fast_control_map *map = file->session->folder.map;

	if (map != NULL) {
		fast_watch_updating(&map->watch, updating);
	}
}

/* Gives the store the entries that were touched, and forgets them. */
static int update_store(struct fast_file *file, bool is_last)
{
	struct fast_sync *sync = file->sync;
	int ret = 0;

	note_updating(file, true);
	if (sync->update == NULL) {
		ret = begin_update(file);
	} else if (open_update(file) == NULL) {
		ret = ESTALE;
	}
	ret = ret != 0 ? ret : apply(file);
	/* An entry is found by its DN's posting, so that must not wait. */
	if (ret == 0 && (is_last || sync->touched->has_replaced ||
			 !sync->update->meta.complete)) {
		ret = fast_update_prepare(sync->update);
	}
	fast_touched_clear(sync->touched);
	note_updating(file, false);
	return ret;
}

static void fail(struct fast_file *file, int error)
{
	if (error == FAST_ENV_OVERSIZED) {
		file->sync->state = FAST_STATE_OVERSIZED;
	} else if (error != ESTALE) {
		file->error = error;
	}
	if (!file->sync->rebuild) {
		fast_upkeep_contain(file, fast_state_of_error(error));
	}
	give_up(file);
}

/*
 * LMDB's transaction must end in the thread that began it. Samba's servers see
 * to that, but another program might hand an open transaction on.
 */
bool fast_sync_is_behind(const struct fast_file *file)
{
	const struct fast_control_map *map = file->session->folder.map;

	return file->sync != NULL && file->sync->touched != NULL &&
	       file->sync->touched->kept >= FAST_TOUCHED_FEW &&
	       file->writes_in_flight == 0 && map != NULL &&
	       (__libc_single_threaded || map->watch.is_server);
}

void fast_sync_catch_up(struct fast_file *file)
{
	const int ret = update_store(file, false);

	if (ret != 0) {
		fail(file, ret);
	}
}

static void mark_commit(const struct fast_file *file)
{
	struct fast_slot *slot = fast_file_slot(file);

	if (slot != NULL) {
		file->sync->marked = true;
		slot->commit_time = fast_clock(CLOCK_MONOTONIC_COARSE);
		slot->committing = (uint64_t)getpid();
	}
}

/* No lock is held any more, so the mark may be the next writer's. */
static void unmark_commit(const struct fast_file *file)
{
	struct fast_slot *slot =
		file->sync->marked ? fast_file_slot(file) : NULL;

	if (slot != NULL) {
		uint64_t mine = (uint64_t)getpid();

		slot->commit_time = fast_clock(CLOCK_MONOTONIC_COARSE);
		atomic_compare_exchange_strong(&slot->committing, &mine, 0);
	}
}

void fast_sync_prepare(struct fast_file *file)
{
	struct fast_sync *sync = file->sync;
	int ret = 0;

	if (sync == NULL || sync->failed) {
		return;
	}
	if (sync->prepared) {
		/* Stock may have waited a long time for its lock. */
		mark_commit(file);
		return;
	}
	sync->prepared = true;
	fast_inject(FAST_INJECT_KILL);
	if (!sync->rebuild) {
		ret = update_store(file, true);
	} else {
		talloc_free(open_update(file));
		sync->update = NULL;
		ret = fast_build_for_writer(file, &sync->update);
		sync->closings = file->closings;
		sync->state = FAST_STATE_CURRENT;
	}
	if (ret == 0 && fast_backend_stamp(&file->backend,
					   &sync->update->meta.stamp) != 0) {
		ret = ENOMEM;
	}
	if (ret != 0) {
		fail(file, ret);
		return;
	}
	TALLOC_FREE(sync->touched);
	mark_commit(file);
	fast_inject(FAST_INJECT_KILL);
}

/* Preparing writes to a tdb file, so a cancel leaves it with a new time. */
static void note_new_time(struct fast_file *file)
{
	struct fast_update *update = NULL;

	if (fast_update_begin(&file->store, &file->backend,
			      &file->session->syntaxes, &update) != 0) {
		return;
	}
	if (memcmp(&update->meta.stamp, &file->sync->stamp,
		   sizeof(file->sync->stamp)) != 0) {
		talloc_free(update);
		return;
	}
	update->meta.modified = fast_backend_modified(&file->backend);
	fast_update_commit(update);
}

/* LMDB reuses no page while an older snapshot lasts, and never shrinks. */
static bool is_oversized(const struct fast_file *file)
{
	uint64_t database = 0;
	uint64_t live = 0;
	uint64_t all = 0;

	fast_env_usage(file->store.env, &all, &live);
	if (all < live + FAST_MAX(WORTH_FREEING, live / 4)) {
		return false;
	}
	database = fast_file_size(file);
	return database != 0 && all > database * BOUND_PERCENT / 100;
}

/* Returns FAST_STATE_UNKNOWN if there is nothing to report. */
static enum fast_state commit(struct fast_file *file,
			      struct fast_update *update)
{
	const bool complete = update->meta.complete;

	update->meta.modified = fast_backend_modified(&file->backend);
	note_updating(file, true);
	file->error = fast_update_commit(update);
	note_updating(file, false);
	if (file->error != 0) {
		return FAST_STATE_STALE;
	}
	/* The repair frees the space, so that no write waits for that. */
	if (complete && is_oversized(file)) {
		fast_env_stop(file->store.env, FAST_ENV_OVERSIZED);
		return FAST_STATE_OVERSIZED;
	}
	return FAST_STATE_UNKNOWN;
}

/*
 * The stores may hold what is now confidential. The next request has Samba load
 * the schema, which takes far longer than it does to free their memory and to
 * start the repair. So both are left to it.
 */
static void withdraw_all(struct fast_session *session)
{
	for (struct fast_file *file = fast_files_with_stores(session);
	     file != NULL; file = file->next) {
		fast_store_withdraw(file);
	}
}

void fast_sync_finish(struct fast_file *file, bool committed)
{
	struct fast_sync *sync = file->sync;
	struct fast_update *update = sync == NULL ? NULL : open_update(file);
	enum fast_state state = FAST_STATE_STALE;

	file->unsynced = false;
	if (sync == NULL) {
		return;
	}
	if (sync->changes_facts && committed) {
		talloc_free(update);
		withdraw_all(file->session);
		unmark_commit(file);
		TALLOC_FREE(file->sync);
		return;
	}
	if (update != NULL && committed) {
		mark_commit(file);
		fast_inject(FAST_INJECT_KILL);
		fast_inject(FAST_INJECT_STALL);
		state = commit(file, update);
		fast_inject(FAST_INJECT_KILL);
	} else {
		talloc_free(update);
	}
	if (update != NULL && !committed && !sync->rebuild) {
		note_new_time(file);
	}
	unmark_commit(file);
	fast_shortage_report(file, committed);
	if (update != NULL) {
		fast_store_leave(file);
	}
	fast_store_free_old(file);
	if (committed && !file->session->forced) {
		fast_upkeep_report(file, sync->state == FAST_STATE_CURRENT
						 ? state
						 : sync->state);
	}
	if (!committed) {
		/* What was read inside the transaction never happened. */
		file->fingerprinted_stamp = 0;
		file->fitted = 0;
	}
	TALLOC_FREE(file->sync);
}
