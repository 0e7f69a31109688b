/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/maintain/build.h"

#include <errno.h>
#include <unistd.h>

#include "ldb-fast/maintain/publish.h"
#include "ldb-fast/folder/stores.h"
#include "ldb-fast/maintain/policy.h"
#include "ldb-fast/store/entry_record.h"
#include "ldb-fast/stock/walk.h"
#include "ldb-fast/store/held.h"

/* A slice works for this many nanoseconds, and then commits. */
#define SLICE 20000000U

/* Postings are sorted this many at a time, and held in this much memory. */
#ifdef LDB_FAST_TESTING
#define RUN_POSTINGS 5000U
#define HELD_BYTES ((size_t)256 << 10)
#else
#define RUN_POSTINGS 200000U
#define HELD_BYTES ((size_t)256 << 20)
#endif

/* Between two looks at the clock. */
#define POSTINGS_AT_A_TIME 1024U

/* Of the progress shown. The rest is for adding the postings. */
#define READ_SHARE 0.95

/* Lets a waiting writer take the lock. */
#define PAUSE_US 1000

struct build {
	struct fast_file *file;
	const struct fast_progress *progress; /* NULL under the caller's lock */
	struct fast_walk walk;
	uint64_t entries;
	struct fast_held held;
	struct fast_arena arena;
	struct fast_ids orphans; /* while their postings are being removed */

	/* Of the slice under way. */
	struct fast_update *update;
	uint64_t deadline;
};

typedef int (*step_fn)(struct build *b);

static bool is_online(const struct build *b)
{
	return b->progress != NULL;
}

static bool has_time(const struct build *b)
{
	return fast_clock(CLOCK_MONOTONIC) < b->deadline &&
	       b->update->txn->error == 0;
}

static void fill_cache(const struct fast_store *store,
		       const struct fast_cache_key *key,
		       const struct ldb_message *msg)
{
	uint8_t bytes[FAST_CACHE_MAX_RECORD];
	const size_t size = fast_entry_record_write(bytes, sizeof(bytes), msg,
						    store->catalogue);

	fast_cache_put(store->cache, key, true, bytes, size);
}

/*
 * Reading an entry through stock slows down as a tdb file grows, so an online
 * build leaves each one in the cache, while there is free room.
 */
static bool add_entry(void *data, struct ldb_message *msg)
{
	const struct build *b = data;
	struct fast_update *update = b->update;
	const struct fast_store *store = update->store;
	const struct fast_cache_key key = {.epoch = store->epoch,
					   .id = update->meta.last_id + 1};
	const char *fold = ldb_dn_get_casefold(msg->dn);

	if (fold == NULL) {
		return false;
	}
	fast_update_entry(update, fast_text(fold), NULL, msg);
	if (is_online(b) && store->cache != NULL &&
	    update->meta.last_id == key.id) {
		fill_cache(store, &key, msg);
	}
	return true;
}

static int read_step(struct build *b)
{
	while (!fast_walk_at_end(&b->walk) && has_time(b)) {
		if (fast_walk_step(&b->walk, add_entry, b) != LDB_SUCCESS) {
			return EIO;
		}
	}
	return b->held.batch.failed ? ENOMEM : 0;
}

static int post_step(struct build *b)
{
	while (!fast_held_at_end(&b->held) && has_time(b)) {
		fast_held_take(&b->held, POSTINGS_AT_A_TIME,
			       b->orphans.count > 0 ? &b->orphans : NULL,
			       &b->update->batch);
		fast_postings_apply(b->update->txn, &b->update->batch);
	}
	return 0;
}

static int release_step(struct build *b)
{
	fast_update_release(b->update, &b->arena, &b->orphans);
	return 0;
}

static int complete_step(struct build *b)
{
	b->update->meta.complete = true;
	return 0;
}

static int begin(struct fast_file *file, struct fast_update **update)
{
	return fast_update_begin(&file->store, &file->backend,
				 &file->session->syntaxes, update);
}

/* Opens an update, unless the file was written without ldb-fast. */
static int begin_online(struct fast_file *file, struct fast_update **update)
{
	struct fast_stamp stamp;
	int ret = 0;

	if (fast_backend_stamp(&file->backend, &stamp) != LDB_SUCCESS) {
		return EIO;
	}
	if (fast_file_slot(file)->epoch != file->store.epoch) {
		return ESTALE;
	}
	ret = begin(file, update);
	if (ret == 0 &&
	    memcmp(&stamp, &(*update)->meta.stamp, sizeof(stamp)) != 0) {
		TALLOC_FREE(*update);
		ret = ESTALE;
	}
	return ret;
}

static int lock(const struct build *b, bool reading)
{
	int ret = is_online(b) ? fast_backend_hold(&b->file->backend, reading)
			       : LDB_SUCCESS;

	if (ret == LDB_SUCCESS) {
		return 0;
	}
	return ret == LDB_ERR_UNWILLING_TO_PERFORM ? EROFS : EIO;
}

static void unlock(const struct build *b)
{
	if (is_online(b)) {
		fast_backend_release(&b->file->backend);
		usleep(PAUSE_US);
	}
}

static int report(const struct build *b, double fraction)
{
	const struct fast_progress *progress = b->progress;
	bool go_on = false;

	if (!is_online(b) || progress->report == NULL) {
		return 0;
	}
	go_on = progress->report(progress->private_data, b->file->backend.path,
				 b->entries, fraction);
	return go_on ? 0 : ECANCELED;
}

/* Runs a step in an update of its own. */
static int slice(struct build *b, step_fn step)
{
	int ret = lock(b, step == read_step);

	if (ret != 0) {
		return ret;
	}
	ret = is_online(b) ? begin_online(b->file, &b->update)
			   : begin(b->file, &b->update);
	if (ret == 0) {
		b->deadline = fast_clock(CLOCK_MONOTONIC) + SLICE;
		b->update->held = &b->held.batch;
		ret = step(b);
		b->entries = b->update->meta.entries;
	}
	if (ret == 0) {
		ret = fast_update_commit(b->update);
	} else {
		talloc_free(b->update);
	}
	b->update = NULL;
	unlock(b);
	if (ret != 0) {
		return ret;
	}
	return report(b, step == complete_step
				 ? 1
				 : READ_SHARE * fast_walk_progress(&b->walk));
}

/* Adds the held postings, or removes those of the orphans if there are any. */
static int post(struct build *b)
{
	int ret = fast_held_pack(&b->held) ? 0 : ENOMEM;

	fast_held_rewind(&b->held);
	while (ret == 0 && !fast_held_at_end(&b->held)) {
		ret = slice(b, post_step);
	}
	return ret;
}

static int hand_over(struct build *b)
{
	int ret = post(b);

	ret = ret != 0 ? ret : slice(b, release_step);
	if (ret == 0 && b->orphans.count > 0) {
		ret = post(b);
	}
	b->orphans = (struct fast_ids){0};
	fast_arena_free(&b->arena);
	fast_held_free(&b->held);
	return ret;
}

/*
 * Gives the store every entry, but leaves it incomplete. Ids follow the order
 * in which searches return entries, so that a listing reads memory in sequence.
 */
static int fill(struct build *b)
{
	int ret = fast_walk_start(&b->walk, &b->file->backend,
				  FAST_KEY_ORDER) == LDB_SUCCESS
			  ? 0
			  : EIO;

	for (bool last = false; ret == 0 && !last;) {
		ret = slice(b, read_step);
		last = fast_walk_at_end(&b->walk);
		if (ret == 0 && b->held.batch.count > RUN_POSTINGS &&
		    !fast_held_pack(&b->held)) {
			ret = ENOMEM;
		}
		if (ret == 0 && (last || b->held.bytes > HELD_BYTES)) {
			ret = hand_over(b);
		}
	}
	fast_walk_free(&b->walk);
	fast_held_free(&b->held);
	return ret;
}

static int create_empty(struct fast_file *file, struct ldb_val catalogue)
{
	struct fast_stamp stamp;

	if (fast_backend_stamp(&file->backend, &stamp) != LDB_SUCCESS) {
		return EIO;
	}
	return fast_store_create(file, catalogue, &stamp);
}

/* The catalogue was made before the lock, so syntaxes can have changed. */
static int publish_empty(struct fast_file *file)
{
	if (!fast_catalogue_fits(file->store.catalogue,
				 &file->session->syntaxes)) {
		fast_store_discard(file);
		return ESTALE;
	}
	fast_store_publish(file);
	return 0;
}

static int create(struct build *b)
{
	struct fast_file *file = b->file;
	struct ldb_val catalogue =
		fast_policy_catalogue(file, file, NULL, NULL);
	int ret = catalogue.data == NULL ? EIO : lock(b, false);

	if (ret == 0) {
		ret = create_empty(file, catalogue);
		if (ret == 0 && is_online(b)) {
			ret = publish_empty(file);
		}
		unlock(b);
	}
	talloc_free(catalogue.data);
	return ret;
}

/* Whether a build that ended so is worth another try, with a larger map. */
static bool enlarge_map(struct fast_file *file, int error)
{
	if (error != MDB_MAP_FULL ||
	    fast_store_map_size(file) == file->session->settings->store_limit) {
		return false;
	}
	file->map_doublings++;
	return true;
}

static int try_locked(struct fast_file *file, struct fast_update **update)
{
	struct build b = {.file = file};
	int ret = create(&b);

	*update = NULL;
	if (ret != 0) {
		return ret;
	}
	ret = fill(&b);
	ret = ret != 0 ? ret : begin(file, update);
	if (ret == 0) {
		(*update)->meta.complete = true;
	} else {
		fast_store_discard(file);
	}
	return ret;
}

/* Leaves an update open on a store that holds every entry. */
static int build_locked(struct fast_file *file, struct fast_update **update)
{
	int ret = 0;

	do {
		ret = try_locked(file, update);
	} while (enlarge_map(file, ret));
	return ret;
}

int fast_build_for_writer(struct fast_file *file, struct fast_update **update)
{
	int ret = build_locked(file, update);

	if (ret == 0) {
		fast_store_publish(file);
	}
	return ret;
}

int fast_build_for_reader(struct fast_file *file)
{
	struct fast_update *update = NULL;
	int ret = build_locked(file, &update);

	/*
	 * Published only when it is whole. A writer takes the store's lock and
	 * then waits for our read lock, so we must never wait for the store's.
	 */
	ret = ret != 0 ? ret : fast_update_commit(update);
	if (ret == 0) {
		fast_store_publish(file);
	}
	return ret;
}

static int finish_online(struct build *b)
{
	int ret = fill(b);

	ret = ret != 0 ? ret : slice(b, complete_step);
	if (ret != 0) {
		fast_store_discard(b->file);
		/* Maps the file again, for other contexts in this process. */
		if (b->file->backend.tdb != NULL && lock(b, false) == 0) {
			unlock(b);
		}
	}
	return ret;
}

int fast_build_online(struct fast_file *file,
		      const struct fast_progress *progress, uint64_t *entries)
{
	int ret = 0;

	do {
		struct build b = {.file = file, .progress = progress};

		ret = create(&b);
		fast_store_free_old(file);
		ret = ret != 0 ? ret : finish_online(&b);
		fast_store_free_old(file);
		*entries = b.entries;
	} while (enlarge_map(file, ret));
	fast_registry_sweep();
	return ret;
}
