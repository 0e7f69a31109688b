/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/maintain/publish.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "ldb-fast/session/stores.h"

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
	(void)snprintf(hex, sizeof(hex), FAST_HEX, epoch);
	for (struct dirent *d = readdir(dir); d != NULL; d = readdir(dir)) {
		if (strncmp(d->d_name, prefix, len) == 0 &&
		    (strncmp(d->d_name + len, hex, 16) != 0) == others) {
			unlinkat(dirfd(dir), d->d_name, 0);
		}
	}
	closedir(dir);
}

static void remove_all(const struct fast_file *file, uint64_t epoch,
		       bool others)
{
	char prefix[FAST_CACHE_PREFIX_MAX];

	(void)snprintf(prefix, sizeof(prefix), FAST_HEX "-", file->name);
	remove_files(file->session->folder.directory, prefix, epoch, others);
	fast_cache_prefix(file, prefix);
	remove_files(fast_cache_folder(file->session), prefix, epoch, others);
}

void fast_store_publish(struct fast_file *file)
{
	struct fast_slot *slot = fast_file_slot(file);

	/* In this order, an old epoch is never seen with the new boot. */
	slot->epoch = file->store.epoch;
	slot->boot = fast_boot_id();
	remove_all(file, file->store.epoch, true);
}

int fast_store_keep_old(struct fast_file *file)
{
	const struct fast_slot *slot = fast_file_slot(file);
	char *path =
		slot == NULL ? NULL : fast_store_path(file, file, slot->epoch);
	int descriptor =
		path == NULL ? -1 : open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	talloc_free(path);
	return descriptor;
}

void fast_store_free_old(int descriptor)
{
	fast_registry_sweep();
	if (descriptor >= 0) {
		close(descriptor);
	}
}

void fast_store_withdraw(struct fast_file *file)
{
	struct fast_slot *slot = fast_file_slot(file);

	if (slot != NULL) {
		slot->epoch = 0;
		remove_all(file, 0, true);
	}
}

void fast_store_discard(struct fast_file *file)
{
	uint64_t epoch = file->store.epoch;

	remove_all(file, epoch, false);
	atomic_compare_exchange_strong(&fast_file_slot(file)->epoch, &epoch, 0);
	fast_store_close(file);
}

static int write_empty(struct fast_file *file, struct ldb_val catalogue,
		       const struct fast_stamp *stamp)
{
	const struct fast_meta meta = {
		.format = FAST_FORMAT,
		.epoch = file->store.epoch,
		.stamp = *stamp,
		.modified = fast_backend_modified(&file->backend),
	};
	struct fast_txn *txn = NULL;
	int ret = fast_txn_begin(file->store.env, true, &txn);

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
