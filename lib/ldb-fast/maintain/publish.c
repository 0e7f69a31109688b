/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/maintain/publish.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "ldb-fast/maintain/cache_counts.h"
#include "ldb-fast/session/stores.h"

/* A removed store or cache. Freeing this frees its space. */
struct retired {
	struct fast_env *env;
	struct fast_cache *cache;
};

static int reclaim(struct retired *old)
{
	if (old->env != NULL) {
		fast_env_reclaim(old->env);
		fast_env_close(old->env, true);
	}
	fast_cache_release(old->cache);
	fast_cache_close(old->cache);
	return 0;
}

/* Without memory, the space is freed when the file's last user closes it. */
static struct retired *add_retired(struct fast_file *file)
{
	struct retired *old = NULL;

	if (file->retired == NULL) {
		file->retired = talloc_new(file);
	}
	if (file->retired != NULL) {
		old = talloc_zero(file->retired, struct retired);
	}
	if (old != NULL) {
		talloc_set_destructor(old, reclaim);
	}
	return old;
}

/* A store that may be damaged is not opened, since that could crash. */
static void retire_store(struct fast_file *file, uint64_t epoch)
{
	const struct fast_slot *slot = fast_file_slot(file);
	const struct fast_env_options options = {
		.owner = &file->session->owner,
		.limit = (size_t)file->session->settings->store_limit,
	};
	struct retired *old = NULL;
	char *path = NULL;

	if (epoch == 0 || slot->damaged == epoch ||
	    slot->boot != fast_boot_id()) {
		return;
	}
	old = add_retired(file);
	path = old == NULL ? NULL : fast_store_path(old, file, epoch);
	if (path != NULL && fast_env_open(path, &options, &old->env) == 0) {
		fast_env_stop(old->env, FAST_ENV_RETIRED);
	}
}

static void retire_cache(struct fast_file *file, const char *name)
{
	struct retired *old = add_retired(file);
	char *path = NULL;
	struct stat st;

	if (old != NULL) {
		path = talloc_asprintf(old, "%s/%s",
				       fast_cache_folder(file->session), name);
	}
	if (path != NULL && lstat(path, &st) == 0) {
		fast_cache_open(path, (size_t)st.st_size, &file->session->owner,
				&old->cache);
		fast_cache_counts_take(file, old->cache, path);
	}
}

/* Removes the files of one epoch, or with others set, of all the rest. */
static void remove_files(struct fast_file *file, const char *prefix,
			 bool caches, uint64_t epoch, bool others)
{
	DIR *dir = opendir(caches ? fast_cache_folder(file->session)
				  : file->session->folder.directory);
	size_t len = strlen(prefix);
	char hex[17];

	if (dir == NULL) {
		return;
	}
	(void)snprintf(hex, sizeof(hex), FAST_HEX, epoch);
	for (struct dirent *d = readdir(dir); d != NULL; d = readdir(dir)) {
		if (strncmp(d->d_name, prefix, len) != 0 ||
		    (strncmp(d->d_name + len, hex, 16) == 0) == others) {
			continue;
		}
		if (caches) {
			retire_cache(file, d->d_name);
		}
		unlinkat(dirfd(dir), d->d_name, 0);
	}
	closedir(dir);
}

static void remove_all(struct fast_file *file, uint64_t epoch, bool others)
{
	char prefix[FAST_CACHE_PREFIX_MAX];

	(void)snprintf(prefix, sizeof(prefix), FAST_HEX "-", file->name);
	remove_files(file, prefix, false, epoch, others);
	fast_cache_prefix(file, prefix);
	remove_files(file, prefix, true, epoch, others);
}

void fast_store_publish(struct fast_file *file)
{
	struct fast_slot *slot = fast_file_slot(file);

	/* In this order, an old epoch is never seen with the new boot. */
	retire_store(file, atomic_exchange(&slot->epoch, file->store.epoch));
	slot->boot = fast_boot_id();
	remove_all(file, file->store.epoch, true);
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
	struct fast_slot *slot = fast_file_slot(file);

	if (slot != NULL) {
		retire_store(file, atomic_exchange(&slot->epoch, 0));
		remove_all(file, 0, true);
	}
}

void fast_store_discard(struct fast_file *file)
{
	uint64_t epoch = file->store.epoch;

	retire_store(file, epoch);
	remove_all(file, epoch, false);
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
	ret = fast_txn_begin(file->store.env, true, &txn);
	if (ret != 0) {
		return ret;
	}
	fast_meta_put(txn, &meta);
	fast_record_put(txn, FAST_RECORD_CATALOGUE, catalogue);
	fast_postings_create(txn);
	return fast_txn_commit(txn);
}

int fast_store_create(struct fast_file *file, struct ldb_val catalogue,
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
