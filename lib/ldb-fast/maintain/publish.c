/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/maintain/publish.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "ldb-fast/folder/stores.h"

/* A removed store, and the parent of its caches. Freeing it frees its memory.
 */
struct retired {
	struct fast_env *env;
	bool in_use; /* so its last user frees it: see fast_store_leave() */
};

struct retired_cache {
	const struct retired *store;
	struct fast_cache *cache;
};

static int reclaim_store(struct retired *old)
{
	if (old->env != NULL) {
		old->in_use = !fast_env_reclaim(old->env);
		fast_env_close(old->env, true);
	}
	return 0;
}

/* A reader that touched a freed page of a full tmpfs would die of SIGBUS. */
static int reclaim_cache(struct retired_cache *old)
{
	if (!old->store->in_use) {
		fast_cache_release(old->cache);
	}
	fast_cache_close(old->cache);
	return 0;
}

/* If this returns NULL, the memory is freed as the last user closes the file.
 */
static struct retired *retire_store(struct fast_file *file, uint64_t epoch)
{
	const struct fast_env_options options = {
		.owner = &file->session->owner,
		.limit = (size_t)file->session->settings->store_limit,
	};
	struct retired *old = NULL;
	char *path = NULL;

	if (file->retired == NULL) {
		file->retired = talloc_new(file);
	}
	if (file->retired != NULL) {
		old = talloc_zero(file->retired, struct retired);
	}
	if (old == NULL) {
		return NULL;
	}
	talloc_set_destructor(old, reclaim_store);
	/* A store that may be damaged is not opened, since that could crash. */
	if (epoch != 0 && fast_file_slot(file)->damaged != epoch) {
		path = fast_store_path(old, file, epoch);
	}
	if (path != NULL && fast_env_open(path, &options, &old->env) == 0) {
		fast_env_stop(old->env, FAST_ENV_RETIRED);
	}
	return old;
}

static void retire_cache(struct fast_file *file, struct retired *store,
			 const char *name)
{
	struct retired_cache *old = talloc_zero(store, struct retired_cache);
	struct fast_slot *slot = fast_file_slot(file);
	char *path = NULL;
	struct stat st;

	if (old != NULL) {
		old->store = store;
		talloc_set_destructor(old, reclaim_cache);
		path = talloc_asprintf(old, "%s/%s",
				       file->session->folder.memory, name);
	}
	if (path != NULL && lstat(path, &st) == 0) {
		fast_cache_open(path, (size_t)st.st_size, &file->session->owner,
				&old->cache);
	}
	if (old != NULL && slot != NULL) {
		fast_cache_move_counts(old->cache, slot->cache_counts);
	}
}

/* Removes the files of one epoch, or with others set, of all the rest. */
static void remove_files(struct fast_file *file, struct retired *old,
			 uint64_t epoch, bool others)
{
	DIR *dir = opendir(file->session->folder.memory);
	const size_t name_length = sizeof("0123456789abcdef");
	char start[64];

	if (dir == NULL) {
		return;
	}
	(void)snprintf(start, sizeof(start), FAST_HEX "-" FAST_HEX, file->name,
		       epoch);
	for (struct dirent *d = readdir(dir); d != NULL; d = readdir(dir)) {
		if (strncmp(d->d_name, start, name_length) != 0 ||
		    fast_starts_with(d->d_name, start) == others) {
			continue;
		}
		if (old != NULL && strstr(d->d_name, ".cache") != NULL) {
			retire_cache(file, old, d->d_name);
		}
		unlinkat(dirfd(dir), d->d_name, 0);
	}
	closedir(dir);
}

/* Makes an epoch, or none, the current one. */
static void replace(struct fast_file *file, uint64_t epoch)
{
	struct fast_slot *slot = fast_file_slot(file);
	struct retired *old =
		retire_store(file, atomic_exchange(&slot->epoch, epoch));

	remove_files(file, old, epoch, true);
}

void fast_store_publish(struct fast_file *file)
{
	replace(file, file->store.epoch);
}

void fast_store_free_old(struct fast_file *file)
{
	if (file->retired != NULL) {
		TALLOC_FREE(file->retired);
	}
}

void fast_store_leave(struct fast_file *file)
{
	if (file->store.env != NULL && fast_env_reclaim(file->store.env)) {
		fast_cache_release(file->store.cache);
	}
}

void fast_store_withdraw(struct fast_file *file)
{
	if (fast_file_slot(file) != NULL) {
		replace(file, 0);
	}
}

void fast_store_discard(struct fast_file *file)
{
	uint64_t epoch = file->store.epoch;

	remove_files(file, retire_store(file, epoch), epoch, false);
	atomic_compare_exchange_strong(&fast_file_slot(file)->epoch, &epoch, 0);
	fast_store_close(file);
}

static int write_empty(struct fast_file *file, struct ldb_val catalogue,
		       const struct fast_stamp *stamp)
{
	struct fast_meta meta = {
		.format = FAST_FORMAT,
		.epoch = file->store.epoch,
		.stamp = *stamp,
		.modified = fast_backend_modified(&file->backend),
	};
	struct fast_txn *txn = NULL;
	bool checks_base = false;
	int ret = 0;

	if (fast_backend_checks_base(&file->backend, &checks_base) !=
	    LDB_SUCCESS) {
		return EIO;
	}
	meta.check_base = checks_base;
	if (getrandom(meta.secret, sizeof(meta.secret), 0) !=
	    sizeof(meta.secret)) {
		return EAGAIN;
	}
	ret = fast_txn_begin(file->store.env, true, &txn);
	if (ret != 0) {
		return ret;
	}
	fast_meta_put(txn, &meta);
	fast_record_put(txn, FAST_RECORD_CATALOGUE, catalogue);
	fast_record_put(txn, FAST_RECORD_VERSIONS, fast_text(""));
	fast_postings_create(txn);
	return fast_txn_commit(txn);
}

static int create(struct fast_file *file, struct ldb_val catalogue,
		  const struct fast_stamp *stamp)
{
	uint64_t epoch = 0;
	int ret = 0;

	if (fast_file_slot(file) == NULL) {
		return EMFILE;
	}
	if (getrandom(&epoch, sizeof(epoch), 0) != sizeof(epoch)) {
		return EAGAIN;
	}
	fast_store_close(file);
	ret = fast_store_open_env(file, epoch | 1, true);
	if (ret == 0) {
		ret = write_empty(file, catalogue, stamp);
	}
	if (ret == 0) {
		ret = fast_store_finish_opening(file);
	}
	if (ret != 0) {
		fast_store_discard(file);
	}
	return ret;
}

int fast_store_create(struct fast_file *file, struct ldb_val catalogue,
		      const struct fast_stamp *stamp)
{
	int ret = create(file, catalogue, stamp);

	/* The store that this one replaces may have taken all the room. */
	if (ret == ENOSPC) {
		fast_store_withdraw(file);
		fast_store_free_old(file);
		ret = create(file, catalogue, stamp);
	}
	return ret;
}
