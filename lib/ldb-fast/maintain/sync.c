/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/maintain/sync.h"

#include <errno.h>
#include <unistd.h>

#include "ldb-fast/maintain/build.h"
#include "ldb-fast/maintain/publish.h"
#include "ldb-fast/maintain/shortage.h"
#include "ldb-fast/maintain/touched.h"
#include "ldb-fast/maintain/upkeep.h"
#include "ldb-fast/session/judge.h"
#include "ldb-fast/session/stores.h"
#include "ldb-fast/inject/inject.h"

/* Past this much memory for old entries, rebuilding is the cheaper way. */
#define MEMORY_LIMIT ((size_t)128 << 20)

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
	uint64_t epoch;
	struct fast_update *update; /* ends when that epoch's store is closed */
};

static struct fast_update *open_update(const struct fast_file *file)
{
	return file->sync->epoch == file->store.epoch ? file->sync->update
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
	file->sync = sync;
	return sync;
}

void fast_sync_touch(struct fast_file *file, struct ldb_dn *dn, bool replaces)
{
	struct fast_sync *sync = get_sync(file);

	if (sync == NULL || sync->failed) {
		return;
	}
	if (sync->prepared) {
		give_up(file);
		return;
	}
	if (sync->rebuild) {
		return;
	}
	if (ldb_dn_is_special(dn)) {
		/*
		 * The first two make stock reindex, as dbcheck --reindex does.
		 * Only a build reads the third.
		 */
		sync->rebuild = ldb_dn_check_special(dn, "@ATTRIBUTES") ||
				ldb_dn_check_special(dn, "@INDEXLIST") ||
				ldb_dn_check_special(dn, "@OPTIONS");
	} else if (sync->state == FAST_STATE_CURRENT &&
		   !fast_touched_add(sync->touched, dn, replaces)) {
		give_up(file);
		return;
	}
	sync->rebuild |= sync->touched->bytes > MEMORY_LIMIT;
	if (sync->rebuild) {
		TALLOC_FREE(sync->touched);
	}
}

/* Applies changes in place, and lists by stock's key the entries that left. */
static bool apply_changed(struct fast_sync *sync, struct fast_table *gone)
{
	for (struct fast_item *i = sync->touched->entries.first; i;
	     i = i->next) {
		const struct fast_touched *t = (struct fast_touched *)i->value;
		struct ldb_message **left = NULL;
		struct ldb_message *now = NULL;

		if (t->before == NULL) {
			continue;
		}
		if (!fast_touched_read(sync->touched, t, &now)) {
			return false;
		}
		if (now != NULL) {
			fast_update_entry(sync->update, t->before, now);
			talloc_free(now);
			continue;
		}
		left = fast_table_add(gone, t->key.data, t->key.length,
				      sizeof(struct ldb_message *));
		if (left == NULL) {
			return false;
		}
		*left = t->before;
	}
	return true;
}

/* A new DN whose GUID left another is a rename, and keeps its postings. */
static bool apply_new(struct fast_sync *sync, const struct fast_table *gone)
{
	for (struct fast_item *i = sync->touched->entries.first; i;
	     i = i->next) {
		const struct fast_touched *t = (struct fast_touched *)i->value;
		struct ldb_message **left = NULL;
		struct ldb_message *now = NULL;
		struct ldb_val key = {0};

		if (t->before != NULL) {
			continue;
		}
		if (!fast_touched_read(sync->touched, t, &now)) {
			return false;
		}
		if (now == NULL) {
			continue;
		}
		key = fast_backend_key(now, sync->touched->backend, now);
		if (key.data == NULL) {
			return false;
		}
		left = fast_table_find(gone, key.data, key.length);
		fast_update_entry(sync->update, left == NULL ? NULL : *left,
				  now);
		if (left != NULL) {
			*left = NULL;
		}
		talloc_free(now);
	}
	return true;
}

static int apply(struct fast_file *file)
{
	struct fast_update *update = file->sync->update;
	struct fast_table gone = {0};
	bool ok = apply_changed(file->sync, &gone) &&
		  apply_new(file->sync, &gone);

	for (struct fast_item *i = gone.first; ok && i; i = i->next) {
		fast_update_entry(update, *(struct ldb_message **)i->value,
				  NULL);
	}
	fast_table_free(&gone);
	return ok ? fast_update_prepare(update) : ENOMEM;
}

static int update_store(struct fast_file *file)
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
	sync->epoch = file->store.epoch;
	sync->state = fast_judge_store(file, &sync->update->meta, &sync->stamp,
				       sync->modified);
	fast_upkeep_contain(file, sync->state);
	if (sync->state == FAST_STATE_BUILDING) {
		sync->state = FAST_STATE_CURRENT;
	}
	return sync->state == FAST_STATE_CURRENT ? apply(file) : ESTALE;
}

static void note_updating(const struct fast_file *file, bool updating)
{
	struct fast_control_map *map = file->session->folder.map;

	if (map != NULL) {
		fast_watch_updating(&map->watch, updating);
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
	const struct fast_file *schema = file->session->schema_file;
	bool new_schema =
		file->session->stack.is_dc && schema != NULL && schema->sync;
	struct fast_sync *sync = new_schema ? get_sync(file) : file->sync;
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
		note_updating(file, true);
		ret = update_store(file);
		note_updating(file, false);
		sync->rebuild =
			new_schema && (sync->state == FAST_STATE_OTHER_SCHEMA ||
				       sync->state == FAST_STATE_OUTDATED);
	}
	if (sync->rebuild) {
		talloc_free(open_update(file));
		sync->update = NULL;
		ret = fast_build_for_writer(file, &sync->update);
		sync->epoch = file->store.epoch;
		sync->state = FAST_STATE_CURRENT;
	}
	if (ret == 0 && fast_backend_stamp(&file->backend,
					   &sync->update->meta.stamp) != 0) {
		ret = ENOMEM;
	}
	if (ret != 0) {
		if (ret == FAST_ENV_OVERSIZED) {
			sync->state = FAST_STATE_OVERSIZED;
		} else if (ret != ESTALE) {
			file->error = ret;
		}
		if (!sync->rebuild) {
			fast_upkeep_contain(file, fast_state_of_error(ret));
		}
		give_up(file);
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

void fast_sync_finish(struct fast_file *file, bool committed)
{
	struct fast_sync *sync = file->sync;
	struct fast_update *update = sync == NULL ? NULL : open_update(file);
	enum fast_state state = FAST_STATE_STALE;

	file->unsynced = false;
	if (sync == NULL) {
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
