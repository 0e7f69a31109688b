/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/db/build.h"

#include <errno.h>
#include <unistd.h>

#include "ldb-fast/db/files.h"
#include "ldb-fast/db/policy.h"
#include "ldb-fast/entry/record.h"

/* A slice reads entries for this long, and takes about as long to write. */
#define ONLINE_SLICE 20000000U
#define LOCKED_SLICE 200000000U

/* An online build holds this many postings back, in about 100 MB. */
#define HELD_MAX 2000000U
#define POSTINGS_PER_SLICE 16000U

/* Lets a waiting writer take the lock. */
#define PAUSE_US 1000

struct build {
	struct fast_db *db;
	struct ldb_val catalogue;
	struct fast_table keys;
	uint32_t position;	      /* in the listing */
	const struct fast_item *next; /* key to read */
	uint64_t read;
	uint64_t entries;
	struct fast_batch held;
	size_t posted; /* of those held */
};

static int create(struct build *b)
{
	struct fast_stamp stamp;

	if (fast_backend_stamp(&b->db->backend, &stamp) != LDB_SUCCESS) {
		return EIO;
	}
	return fast_files_create(b->db, b->catalogue, &stamp);
}

static int begin(struct fast_db *db, struct fast_update **update)
{
	/* Under the catalogue, so that closing the store ends the update. */
	return fast_update_begin(db->store.catalogue, &db->store, &db->backend,
				 &db->ctx->syntaxes, update);
}

/*
 * Reading an entry through stock slows down as a tdb file grows, so an online
 * build leaves each one in the cache, while there is free room.
 */
static void add_entry(struct fast_update *update, const struct ldb_message *msg)
{
	const struct fast_store *store = update->store;
	const struct fast_cache_key key = {.epoch = store->epoch,
					   .id = update->meta.last_id + 1};
	uint8_t record[FAST_CACHE_MAX_RECORD];

	fast_update_entry(update, NULL, msg);
	if (update->held != NULL && store->cache != NULL &&
	    update->meta.last_id == key.id) {
		fast_cache_put(store->cache, &key, true, record,
			       fast_entry_record_write(record, sizeof(record),
						       msg, store->catalogue));
	}
}

static int add_entries(struct build *b, struct fast_update *update,
		       uint64_t nanoseconds)
{
	uint64_t end = fast_clock(CLOCK_MONOTONIC) + nanoseconds;

	for (; b->next != NULL && fast_clock(CLOCK_MONOTONIC) < end;
	     b->next = b->next->next) {
		struct ldb_message *msg = NULL;
		int ret = fast_backend_read_key(
			update, &b->db->backend,
			fast_val(b->next->key, b->next->key_len), &msg);

		if (ret != LDB_SUCCESS && ret != LDB_ERR_NO_SUCH_OBJECT) {
			return EIO;
		}
		add_entry(update, msg);
		talloc_free(msg);
		b->read++;
	}
	b->entries = update->meta.entries;
	return 0;
}

static int finish_slice(struct fast_update *update, int ret)
{
	if (ret != 0) {
		talloc_free(update);
		return ret;
	}
	return fast_update_commit(update);
}

static int start(struct build *b)
{
	b->catalogue = fast_policy_catalogue(b->db, b->db, NULL, NULL);
	return b->catalogue.data == NULL ? EIO : 0;
}

static int end(struct build *b, int ret)
{
	fast_table_free(&b->keys);
	fast_batch_free(&b->held);
	talloc_free(b->catalogue.data);
	return ret;
}

/* Leaves an update open on a store that holds every entry. */
static int build_locked(struct fast_db *db, struct fast_update **update)
{
	struct build b = {.db = db};
	int ret = start(&b);

	if (ret == 0 &&
	    fast_backend_list_all(&db->backend, &b.keys) != LDB_SUCCESS) {
		ret = EIO;
	}
	ret = ret != 0 ? ret : create(&b);
	if (ret != 0) {
		return end(&b, ret);
	}
	for (b.next = b.keys.first; ret == 0 && b.next != NULL;) {
		ret = begin(db, update);
		if (ret == 0) {
			ret = add_entries(&b, *update, LOCKED_SLICE);
			ret = finish_slice(*update, ret);
		}
	}
	ret = ret != 0 ? ret : begin(db, update);
	if (ret == 0) {
		(*update)->meta.complete = true;
	} else {
		*update = NULL;
		fast_files_discard(db);
	}
	return end(&b, ret);
}

int fast_build_for_writer(struct fast_db *db, struct fast_update **update)
{
	int ret = build_locked(db, update);

	if (ret == 0) {
		fast_files_publish(db);
	}
	return ret;
}

int fast_build_for_reader(struct fast_db *db)
{
	struct fast_update *update = NULL;
	int ret = build_locked(db, &update);

	/*
	 * Published only when it is whole. A writer takes the store's lock and
	 * then waits for our read lock, so we must never wait for the store's.
	 */
	ret = ret != 0 ? ret : fast_update_commit(update);
	if (ret == 0) {
		fast_files_publish(db);
	}
	return ret;
}

static int create_step(struct build *b)
{
	int ret = create(b);

	/* The catalogue was made before the lock, and syntaxes can have
	 * changed. */
	if (ret == 0 && !fast_catalogue_fits(b->db->store.catalogue,
					     &b->db->ctx->syntaxes)) {
		fast_files_discard(b->db);
		ret = ESTALE;
	}
	if (ret == 0) {
		fast_files_publish(b->db);
	}
	return ret;
}

static int list_step(struct build *b)
{
	int ret = fast_backend_list(&b->db->backend, &b->position, &b->keys);

	return ret == LDB_SUCCESS ? 0 : EIO;
}

/* Opens an update, unless the file was written without ldb-fast. */
static int begin_slice(struct fast_db *db, struct fast_update **update)
{
	struct fast_stamp stamp;
	int ret = 0;

	if (fast_backend_stamp(&db->backend, &stamp) != LDB_SUCCESS) {
		return EIO;
	}
	if (fast_db_slot(db)->epoch != db->store.epoch) {
		return ESTALE;
	}
	ret = begin(db, update);
	if (ret == 0 &&
	    memcmp(&stamp, &(*update)->meta.stamp, sizeof(stamp)) != 0) {
		ret = finish_slice(*update, ESTALE);
	}
	return ret;
}

static int read_step(struct build *b)
{
	struct fast_update *update = NULL;
	int ret = begin_slice(b->db, &update);

	if (ret != 0) {
		return ret;
	}
	update->held = &b->held;
	ret = add_entries(b, update, ONLINE_SLICE);
	return finish_slice(update, b->held.failed ? ENOMEM : ret);
}

static int post_step(struct build *b)
{
	const size_t end =
		FAST_MIN(b->posted + POSTINGS_PER_SLICE, b->held.count);
	struct fast_update *update = NULL;
	int ret = begin_slice(b->db, &update);

	if (ret != 0) {
		return ret;
	}
	for (; b->posted < end; b->posted++) {
		const struct fast_posting *p = &b->held.postings[b->posted];

		fast_batch_add(&update->batch, fast_val(p->key, p->len), p->id,
			       p->change);
	}
	return finish_slice(update, 0);
}

static int release_step(struct build *b)
{
	struct fast_update *update = NULL;
	int ret = begin_slice(b->db, &update);

	if (ret != 0) {
		return ret;
	}
	fast_update_release(update, &b->held);
	update->meta.complete = b->next == NULL;
	b->entries = update->meta.entries;
	return finish_slice(update, 0);
}

/* An empty transaction: it keeps writers out, and leaves the file alone. */
static int under_lock(int (*step)(struct build *), struct build *b)
{
	struct ldb_module *stock = b->db->backend.module;
	const struct ldb_module_ops *ops = ldb_module_get_ops(stock);
	int ret = ops->start_transaction(stock);

	if (ret != LDB_SUCCESS) {
		return ret == LDB_ERR_UNWILLING_TO_PERFORM ? EROFS : EIO;
	}
	ret = step(b);
	ops->del_transaction(stock);
	usleep(PAUSE_US);
	return ret;
}

static int post_held(struct build *b)
{
	int ret = 0;

	fast_batch_settle(&b->held);
	for (b->posted = 0; ret == 0 && b->posted < b->held.count;) {
		ret = under_lock(post_step, b);
	}
	ret = ret != 0 ? ret : under_lock(release_step, b);
	fast_batch_free(&b->held);
	return ret;
}

static int fill_online(struct build *b, const struct ldb_fast_call *call)
{
	const struct fast_backend *backend = &b->db->backend;
	int ret = 0;

	while (ret == 0 && b->position != FAST_LIST_END) {
		ret = backend->tdb != NULL ? under_lock(list_step, b)
					   : list_step(b);
	}
	b->next = b->keys.first;
	for (bool last = false; ret == 0 && !last;) {
		ret = under_lock(read_step, b);
		last = b->next == NULL;
		if (ret == 0 && (last || b->held.count > HELD_MAX)) {
			ret = post_held(b);
		}
		if (ret == 0 && call->progress != NULL &&
		    !call->progress(
			    call->private_data, backend->path, b->entries,
			    last ? 1
				 : (double)b->read / (double)b->keys.count)) {
			ret = ECANCELED;
		}
	}
	return ret;
}

int fast_build_online(struct fast_db *db, const struct ldb_fast_call *call,
		      uint64_t *entries)
{
	struct build b = {.db = db};
	int ret = start(&b);

	ret = ret != 0 ? ret : under_lock(create_step, &b);
	if (ret != 0) {
		return end(&b, ret);
	}
	ret = fill_online(&b, call);
	if (ret != 0) {
		fast_files_discard(db);
	}
	*entries = b.entries;
	return end(&b, ret);
}
