/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/db/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "ldb-fast/db/repair.h"
#include "ldb-fast/db/view.h"

#define HEX "%016" PRIx64
#define NAME_MAX_LEN 96

struct cache_handle {
	struct fast_handle handle;
	struct fast_cache *cache;
};

struct cache_options {
	size_t size;
	const struct fast_owner *owner;
};

char *fast_files_store_path(TALLOC_CTX *mem_ctx, const struct fast_db *db,
			    uint64_t epoch)
{
	return talloc_asprintf(mem_ctx, "%s/" HEX "-" HEX ".store",
			       db->ctx->directory, db->name, epoch);
}

static const char *cache_folder(const struct fast_context *ctx)
{
	if (ctx->settings->shm_directory != NULL) {
		return ctx->settings->shm_directory;
	}
	return ctx->is_dc && !ctx->forced ? "/dev/shm" : ctx->directory;
}

static void cache_prefix(const struct fast_db *db, char name[NAME_MAX_LEN])
{
	const char *folder = db->ctx->directory;

	(void)snprintf(name, NAME_MAX_LEN, "ldb-fast-" HEX "-" HEX "-",
		       fast_hash(folder, strlen(folder), 0), db->name);
}

static char *cache_path(const struct fast_db *db, uint64_t size)
{
	char prefix[NAME_MAX_LEN];

	cache_prefix(db, prefix);
	return talloc_asprintf(NULL, "%s/%s" HEX "-%" PRIu64,
			       cache_folder(db->ctx), prefix, db->store.epoch,
			       size);
}

static void close_cache(struct fast_handle *handle)
{
	fast_cache_close(((struct cache_handle *)handle)->cache);
	free(handle);
}

static void check_cache(struct fast_handle *handle)
{
	fast_cache_check(((struct cache_handle *)handle)->cache);
}

static int open_cache(const char *path, const void *argument,
		      struct fast_handle **out)
{
	const struct cache_options *options = argument;
	struct cache_handle *h = calloc(1, sizeof(*h));
	int ret = ENOMEM;

	if (h != NULL) {
		ret = fast_cache_open(path, options->size, options->owner,
				      &h->cache);
	}
	if (ret == ERANGE && unlink(path) == 0) {
		ret = fast_cache_open(path, options->size, options->owner,
				      &h->cache);
	}
	if (ret != 0) {
		free(h);
		return ret;
	}
	h->handle.close = close_cache;
	h->handle.check = check_cache;
	*out = &h->handle;
	return 0;
}

/* When smb.conf gives a new size, the cache of the old size is removed. */
static void note_cache_size(const struct fast_db *db, uint64_t size)
{
	uint64_t old = atomic_exchange(&fast_db_slot(db)->cache_size, size);

	if (old != size && old != 0) {
		char *path = cache_path(db, old);

		if (path != NULL) {
			unlink(path);
		}
		talloc_free(path);
	}
}

/* Going without a cache is never an error. */
static void attach_cache(struct fast_db *db)
{
	const struct fast_settings *settings = db->ctx->settings;
	struct cache_options options = {.size = settings->cache_size,
					.owner = &db->ctx->owner};
	char *path = NULL;

	if ((settings->skipped & FAST_ENTRY_CACHE) != 0) {
		return;
	}
	if (!db->ctx->cache_size_is_option) {
		note_cache_size(db, options.size);
	}
	path = cache_path(db, options.size);
	if (path != NULL && fast_registry_get(path, open_cache, &options,
					      &db->cache_handle) == 0) {
		db->store.cache =
			((struct cache_handle *)db->cache_handle)->cache;
	}
	talloc_free(path);
}

/* A program with another smb.conf knows neither the cache nor the indexes. */
static void apply_settings(struct fast_db *db)
{
	struct fast_context *ctx = db->ctx;

	db->opened_as = geteuid();
	if (!ctx->is_dc || ctx->forced) {
		attach_cache(db);
	} else if (fast_context_has_own_settings(ctx)) {
		attach_cache(db);
		if (db->store.catalogue->prints.settings !=
		    fast_context_index_choices(ctx)) {
			fast_repair_request_once(ctx);
		}
	}
}

void fast_files_close(struct fast_db *db)
{
	FAST_INSIDE(db->ctx->watch, "close");
	const struct fast_slot *slot = fast_db_slot(db);
	bool obsolete = slot == NULL || slot->epoch != db->store.epoch ||
			db->ctx->shared->control->switched != FAST_SWITCHED_ON;

	fast_view_end(db);
	talloc_free(db->store.catalogue);
	fast_registry_put(db->cache_handle, obsolete);
	fast_env_close(db->store.env, obsolete);
	db->cache_handle = NULL;
	db->store = (struct fast_store){0};
}

void fast_files_tidy(struct fast_db *db)
{
	const struct fast_slot *slot = NULL;

	if (db->store.env == NULL) {
		return;
	}
	slot = fast_db_slot(db);
	if (fast_cache_broken(db->store.cache)) {
		fast_registry_retire(db->cache_handle);
		fast_files_close(db);
	} else if (slot == NULL || slot->epoch != db->store.epoch) {
		fast_files_close(db);
	} else if (fast_env_is_gone(db->store.env)) {
		/* Removed: processes that start later could not open it. */
		fast_files_withdraw(db);
		fast_files_close(db);
	} else if (db->cache_handle == NULL && db->opened_as != geteuid()) {
		/* The cache may have been out of that user's reach. */
		apply_settings(db);
	}
}

static int open_env(struct fast_db *db, uint64_t epoch, bool create)
{
	const struct fast_env_options options = {
		.owner = &db->ctx->owner,
		.limit = db->ctx->settings->store_limit,
		.create = create,
	};
	char *path = fast_files_store_path(db, db, epoch);
	int ret = ENOMEM;

	db->store.epoch = epoch;
	if (path != NULL) {
		ret = fast_env_open(path, &options, &db->store.env);
	}
	talloc_free(path);
	return ret;
}

static int load_catalogue(struct fast_db *db)
{
	struct ldb_val payload = {0};
	struct fast_txn *txn = NULL;
	struct fast_meta meta;
	int ret = fast_txn_begin(db->store.env, false, &txn);

	if (ret != 0) {
		return ret;
	}
	if (fast_meta_get(txn, &meta) &&
	    fast_record_get(txn, FAST_RECORD_CATALOGUE, &payload)) {
		db->store.catalogue = fast_catalogue_parse(db, payload);
	}
	ret = txn->error;
	fast_txn_end(txn);
	return ret == 0 && db->store.catalogue == NULL ? ENOMEM : ret;
}

enum fast_state fast_files_open(struct fast_db *db)
{
	const struct fast_slot *slot = fast_db_slot(db);
	uint64_t epoch = slot == NULL ? 0 : slot->epoch;
	enum fast_state state = FAST_STATE_MISSING;
	int ret = 0;

	if (db->store.env != NULL && db->store.epoch != epoch) {
		fast_files_close(db);
	}
	if (epoch == 0) {
		return slot == NULL ? FAST_STATE_UNKNOWN : FAST_STATE_MISSING;
	}
	/* Commits are not synced, so any page may have been lost. */
	if (slot->boot != fast_boot_id()) {
		return FAST_STATE_STALE;
	}
	if (slot->damaged == epoch) {
		return FAST_STATE_DAMAGED;
	}
	if (db->store.env != NULL) {
		return FAST_STATE_CURRENT;
	}
	ret = open_env(db, epoch, false);
	if (ret == 0) {
		ret = load_catalogue(db);
	}
	if (ret == 0) {
		apply_settings(db);
		return FAST_STATE_CURRENT;
	}
	if (ret != ENOENT) {
		state = fast_db_failed(db, ret);
	}
	fast_files_close(db);
	return state;
}

/* Removes the files of one epoch, or with others set, of all the rest. */
static void remove_files(const char *folder, const char *prefix, uint64_t epoch,
			 bool others)
{
	DIR *dir = opendir(folder);
	size_t len = strlen(prefix);
	char hex[17];

	if (dir == NULL) {
		return;
	}
	(void)snprintf(hex, sizeof(hex), HEX, epoch);
	for (struct dirent *d = readdir(dir); d != NULL; d = readdir(dir)) {
		if (strncmp(d->d_name, prefix, len) == 0 &&
		    (strncmp(d->d_name + len, hex, 16) != 0) == others) {
			unlinkat(dirfd(dir), d->d_name, 0);
		}
	}
	closedir(dir);
}

static void remove_all(const struct fast_db *db, uint64_t epoch, bool others)
{
	char prefix[NAME_MAX_LEN];

	(void)snprintf(prefix, sizeof(prefix), HEX "-", db->name);
	remove_files(db->ctx->directory, prefix, epoch, others);
	cache_prefix(db, prefix);
	remove_files(cache_folder(db->ctx), prefix, epoch, others);
}

void fast_files_publish(struct fast_db *db)
{
	struct fast_slot *slot = fast_db_slot(db);

	/* In this order, an old epoch is never seen with the new boot. */
	slot->epoch = db->store.epoch;
	slot->boot = fast_boot_id();
	remove_all(db, db->store.epoch, true);
}

int fast_files_pin(struct fast_db *db)
{
	const struct fast_slot *slot = fast_db_slot(db);
	char *path = slot == NULL ? NULL
				  : fast_files_store_path(db, db, slot->epoch);
	int pin =
		path == NULL ? -1 : open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	talloc_free(path);
	return pin;
}

void fast_files_unpin(int pin)
{
	fast_registry_sweep();
	if (pin >= 0) {
		close(pin);
	}
}

void fast_files_withdraw(struct fast_db *db)
{
	struct fast_slot *slot = fast_db_slot(db);

	if (slot != NULL) {
		slot->epoch = 0;
		remove_all(db, 0, true);
	}
}

void fast_files_discard(struct fast_db *db)
{
	uint64_t epoch = db->store.epoch;

	remove_all(db, epoch, false);
	atomic_compare_exchange_strong(&fast_db_slot(db)->epoch, &epoch, 0);
	fast_files_close(db);
}

static int write_empty(struct fast_db *db, struct ldb_val catalogue,
		       const struct fast_stamp *stamp)
{
	const struct fast_meta meta = {
		.format = FAST_FORMAT,
		.epoch = db->store.epoch,
		.stamp = *stamp,
		.modified = fast_backend_modified(&db->backend),
	};
	struct fast_txn *txn = NULL;
	int ret = fast_txn_begin(db->store.env, true, &txn);

	if (ret != 0) {
		return ret;
	}
	fast_meta_put(txn, &meta);
	fast_record_put(txn, FAST_RECORD_CATALOGUE, catalogue);
	fast_postings_create(txn);
	return fast_txn_commit(txn);
}

int fast_files_create(struct fast_db *db, struct ldb_val catalogue,
		      const struct fast_stamp *stamp)
{
	uint64_t epoch = 0;
	int ret = 0;

	if (fast_db_slot(db) == NULL) {
		return EMFILE;
	}
	if (getrandom(&epoch, sizeof(epoch), 0) != sizeof(epoch)) {
		return EAGAIN;
	}
	fast_files_close(db);
	ret = open_env(db, epoch | 1, true);
	if (ret == 0) {
		ret = write_empty(db, catalogue, stamp);
	}
	if (ret == 0) {
		ret = load_catalogue(db);
	}
	if (ret == 0) {
		apply_settings(db);
	} else {
		fast_files_discard(db);
	}
	return ret;
}
