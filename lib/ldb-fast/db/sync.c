/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/db/sync.h"

#include <errno.h>
#include <unistd.h>

#include "ldb-fast/db/build.h"
#include "ldb-fast/db/files.h"
#include "ldb-fast/fault/inject.h"

/* Past this much memory for old entries, rebuilding is the cheaper way. */
#define MEMORY_LIMIT ((size_t)128 << 20)

struct touched {
	struct ldb_message *before; /* NULL if there was no such entry */
	struct ldb_dn *dn;
	bool done;
};

struct fast_sync {
	struct fast_stamp stamp; /* before the transaction's first change */
	uint64_t modified;
	enum fast_state state; /* anything but current: not being kept up */
	bool rebuild;
	bool prepared;
	bool marked; /* readers have been told of the commit */
	bool failed;
	size_t memory;
	TALLOC_CTX *entries;
	struct fast_table touched; /* by casefolded DN */
	uint64_t epoch;
	struct fast_update *update; /* ends when that epoch's store is closed */
};

static void forget_entries(struct fast_sync *sync)
{
	fast_table_free(&sync->touched);
	talloc_free_children(sync->entries);
}

static int destroy(struct fast_sync *sync)
{
	fast_table_free(&sync->touched);
	return 0;
}

static struct fast_update *open_update(const struct fast_db *db)
{
	return db->sync->epoch == db->store.epoch ? db->sync->update : NULL;
}

static void give_up(struct fast_db *db)
{
	struct fast_sync *sync = db->sync;

	talloc_free(open_update(db));
	sync->update = NULL;
	sync->failed = true;
	forget_entries(sync);
}

/*
 * A write that went unnoted must keep the store from getting a new stamp, so
 * once this has returned NULL, it does so for the rest of the transaction.
 */
static struct fast_sync *get_sync(struct fast_db *db)
{
	struct fast_context *ctx = db->ctx;
	struct fast_sync *sync = db->sync;

	if (sync != NULL || db->unsynced) {
		return sync;
	}
	db->unsynced = true;
	if (!db->writing || !fast_db_has_store(db) ||
	    !fast_context_is_on(ctx) || !fast_context_is_ready(ctx)) {
		return NULL;
	}
	sync = talloc_zero(db, struct fast_sync);
	if (sync == NULL) {
		return NULL;
	}
	talloc_set_destructor(sync, destroy);
	sync->entries = talloc_new(sync);
	sync->failed =
		sync->entries == NULL ||
		fast_backend_stamp(&db->backend, &sync->stamp) != LDB_SUCCESS;
	if (!db->time_checked) {
		sync->modified = fast_backend_modified(&db->backend);
	}
	sync->state = fast_files_open(db);
	db->sync = sync;
	return sync;
}

static bool is_noted(const struct fast_sync *sync, const char *fold)
{
	return fast_table_find(&sync->touched, fold, strlen(fold)) != NULL;
}

static bool note(struct fast_db *db, struct ldb_dn *dn)
{
	struct fast_sync *sync = db->sync;
	struct touched found = {0};
	struct touched *added = NULL;
	const char *fold = ldb_dn_validate(dn) ? ldb_dn_get_casefold(dn) : NULL;
	int ret = 0;

	/* Stock refuses these too. */
	if (fold == NULL) {
		return !ldb_dn_is_valid(dn);
	}
	if (!ldb_dn_has_extended(dn) && is_noted(sync, fold)) {
		return true;
	}
	ret = fast_backend_read_dn(sync->entries, &db->backend, dn,
				   &found.before);
	if (ret == LDB_ERR_NO_SUCH_OBJECT && ldb_dn_has_extended(dn)) {
		return true;
	}
	if (ret != LDB_SUCCESS && ret != LDB_ERR_NO_SUCH_OBJECT) {
		return false;
	}
	found.dn = found.before != NULL ? found.before->dn
					: ldb_dn_copy(sync->entries, dn);
	fold = found.dn == NULL ? NULL : ldb_dn_get_casefold(found.dn);
	if (fold == NULL || is_noted(sync, fold)) {
		talloc_free(found.before);
		return fold != NULL;
	}
	added = fast_table_add(&sync->touched, fold, strlen(fold),
			       sizeof(*added));
	if (added == NULL) {
		return false;
	}
	*added = found;
	sync->memory += talloc_total_size(
		found.before != NULL ? (void *)found.before : found.dn);
	return true;
}

/* Stock finds an entry by the DN's GUID if it has one, and files it by text. */
static bool note_both(struct fast_db *db, struct ldb_dn *dn)
{
	struct ldb_dn *plain = NULL;
	bool ok = note(db, dn);

	if (ok && ldb_dn_has_extended(dn)) {
		plain = ldb_dn_new(db->sync, db->ctx->ldb,
				   ldb_dn_get_linearized(dn));
		ok = plain != NULL &&
		     (ldb_dn_is_null(plain) || note(db, plain));
		talloc_free(plain);
	}
	return ok;
}

void fast_sync_touch(struct fast_db *db, struct ldb_dn *dn)
{
	struct fast_sync *sync = get_sync(db);

	if (sync == NULL || sync->failed) {
		return;
	}
	if (sync->prepared) {
		give_up(db);
		return;
	}
	if (ldb_dn_is_special(dn)) {
		/* These make stock reindex, as dbcheck --reindex does. */
		sync->rebuild |= ldb_dn_check_special(dn, "@ATTRIBUTES") ||
				 ldb_dn_check_special(dn, "@INDEXLIST");
	} else if (!sync->rebuild && sync->state == FAST_STATE_CURRENT &&
		   !note_both(db, dn)) {
		give_up(db);
	}
	sync->rebuild |= sync->memory > MEMORY_LIMIT;
	if (sync->rebuild) {
		forget_entries(sync);
	}
}

static bool read_now(struct fast_db *db, const struct touched *t,
		     struct ldb_message **msg)
{
	int ret = fast_backend_read_dn(db->sync->entries, &db->backend, t->dn,
				       msg);

	return ret == LDB_SUCCESS || ret == LDB_ERR_NO_SUCH_OBJECT;
}

/* Applies changes in place, and lists by stock's key the entries that left. */
static bool apply_changed(struct fast_db *db, struct fast_table *gone)
{
	struct fast_sync *sync = db->sync;

	for (struct fast_item *i = sync->touched.first; i; i = i->next) {
		struct touched *t = (struct touched *)i->value;
		struct ldb_message *after = NULL;
		struct touched **link = NULL;
		struct ldb_val key = {0};

		if (t->before == NULL) {
			continue;
		}
		if (!read_now(db, t, &after)) {
			return false;
		}
		if (after != NULL) {
			fast_update_entry(sync->update, t->before, after);
			talloc_free(after);
			t->done = true;
			continue;
		}
		key = fast_backend_key(t->before, &db->backend, t->before);
		if (key.data != NULL) {
			link = fast_table_add(gone, key.data, key.length,
					      sizeof(struct touched *));
		}
		if (link == NULL) {
			return false;
		}
		*link = t;
	}
	return true;
}

/* A new DN whose GUID left another is a rename, and keeps its postings. */
static bool apply_new(struct fast_db *db, const struct fast_table *gone)
{
	struct fast_sync *sync = db->sync;

	for (struct fast_item *i = sync->touched.first; i; i = i->next) {
		struct touched *t = (struct touched *)i->value;
		struct ldb_message *after = NULL;
		struct touched **from = NULL;
		struct ldb_val key = {0};

		if (t->before != NULL) {
			continue;
		}
		if (!read_now(db, t, &after)) {
			return false;
		}
		if (after != NULL) {
			key = fast_backend_key(after, &db->backend, after);
		}
		if (key.data != NULL) {
			from = fast_table_find(gone, key.data, key.length);
		}
		fast_update_entry(sync->update,
				  from == NULL ? NULL : (*from)->before, after);
		if (from != NULL) {
			(*from)->done = true;
		}
		talloc_free(after);
	}
	return true;
}

static int apply(struct fast_db *db)
{
	struct fast_sync *sync = db->sync;
	struct fast_table gone = {0};
	bool ok = apply_changed(db, &gone) && apply_new(db, &gone);

	for (struct fast_item *i = sync->touched.first; ok && i; i = i->next) {
		const struct touched *t = (struct touched *)i->value;

		if (!t->done) {
			fast_update_entry(sync->update, t->before, NULL);
		}
	}
	fast_table_free(&gone);
	return ok ? fast_update_prepare(sync->update) : ENOMEM;
}

static int update_store(struct fast_db *db)
{
	struct fast_sync *sync = db->sync;
	int ret = 0;

	if (sync->state == FAST_STATE_CURRENT) {
		sync->state = fast_files_open(db);
	}
	if (sync->state != FAST_STATE_CURRENT) {
		return ESTALE;
	}
	ret = fast_update_begin(db->store.catalogue, &db->store, &db->backend,
				&db->ctx->syntaxes, &sync->update);
	if (ret != 0) {
		return ret;
	}
	sync->epoch = db->store.epoch;
	sync->state = fast_db_judge(db, &sync->update->meta, &sync->stamp,
				    sync->modified);
	if (sync->state == FAST_STATE_BUILDING) {
		sync->state = FAST_STATE_CURRENT;
	}
	return sync->state == FAST_STATE_CURRENT ? apply(db) : ESTALE;
}

static void mark_commit(const struct fast_db *db)
{
	struct fast_slot *slot = fast_db_slot(db);

	if (slot != NULL) {
		db->sync->marked = true;
		slot->commit_time = fast_clock(CLOCK_MONOTONIC_COARSE);
		slot->committing = (uint64_t)getpid();
	}
}

/* No lock is held any more, so the mark may be the next writer's. */
static void unmark_commit(const struct fast_db *db)
{
	struct fast_slot *slot = db->sync->marked ? fast_db_slot(db) : NULL;

	if (slot != NULL) {
		uint64_t mine = (uint64_t)getpid();

		slot->commit_time = fast_clock(CLOCK_MONOTONIC_COARSE);
		atomic_compare_exchange_strong(&slot->committing, &mine, 0);
	}
}

void fast_sync_prepare(struct fast_db *db)
{
	const struct fast_db *schema = db->ctx->schema_db;
	bool new_schema = db->ctx->is_dc && schema != NULL && schema->sync;
	struct fast_sync *sync = new_schema ? get_sync(db) : db->sync;
	int ret = 0;

	if (sync == NULL || sync->failed) {
		return;
	}
	if (sync->prepared) {
		/* Stock may have waited a long time for its lock. */
		mark_commit(db);
		return;
	}
	sync->prepared = true;
	fast_inject(FAST_INJECT_KILL);
	if (!sync->rebuild) {
		ret = update_store(db);
		sync->rebuild =
			new_schema && sync->state == FAST_STATE_OUTDATED;
	}
	if (sync->rebuild) {
		talloc_free(open_update(db));
		sync->update = NULL;
		ret = fast_build_for_writer(db, &sync->update);
		sync->epoch = db->store.epoch;
		sync->state = FAST_STATE_CURRENT;
	}
	if (ret == 0 &&
	    fast_backend_stamp(&db->backend, &sync->update->meta.stamp) != 0) {
		ret = ENOMEM;
	}
	if (ret != 0) {
		fast_db_failed(db, sync->rebuild ? 0 : ret);
		give_up(db);
		return;
	}
	forget_entries(sync);
	mark_commit(db);
	fast_inject(FAST_INJECT_KILL);
}

/* Preparing writes to a tdb file, so a cancel leaves it with a new time. */
static void note_new_time(struct fast_db *db)
{
	struct fast_update *update = NULL;

	if (fast_update_begin(db->store.catalogue, &db->store, &db->backend,
			      &db->ctx->syntaxes, &update) != 0) {
		return;
	}
	if (memcmp(&update->meta.stamp, &db->sync->stamp,
		   sizeof(db->sync->stamp)) != 0) {
		talloc_free(update);
		return;
	}
	update->meta.modified = fast_backend_modified(&db->backend);
	fast_update_commit(update);
}

void fast_sync_finish(struct fast_db *db, bool committed)
{
	struct fast_sync *sync = db->sync;
	struct fast_update *update = sync == NULL ? NULL : open_update(db);
	enum fast_state state = FAST_STATE_STALE;

	db->unsynced = false;
	if (sync == NULL) {
		return;
	}
	if (update != NULL && committed) {
		mark_commit(db);
		fast_inject(FAST_INJECT_KILL);
		fast_inject(FAST_INJECT_STALL);
		update->meta.modified = fast_backend_modified(&db->backend);
		if (fast_update_commit(update) == 0) {
			state = FAST_STATE_UNKNOWN;
		}
		fast_inject(FAST_INJECT_KILL);
	} else {
		talloc_free(update);
	}
	if (update != NULL && !committed && !sync->rebuild) {
		note_new_time(db);
	}
	unmark_commit(db);
	if (committed && !db->ctx->forced) {
		fast_db_report(db, sync->state == FAST_STATE_CURRENT
					   ? state
					   : sync->state);
	}
	if (!committed) {
		/* What was read inside the transaction never happened. */
		db->ctx->schema.state = 0;
		db->fitted = 0;
	}
	TALLOC_FREE(db->sync);
}
