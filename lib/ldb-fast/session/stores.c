/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/session/stores.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "ldb-fast/session/process.h"

/* A new store's map is this much more than twice its database. */
#define MAP_MARGIN (UINT64_C(128) << 20)

struct cache_handle {
	struct fast_handle handle;
	struct fast_cache *cache;
};

struct cache_options {
	size_t size;
	const struct fast_owner *owner;
};

char *fast_store_path(TALLOC_CTX *mem_ctx, const struct fast_file *file,
		      uint64_t epoch)
{
	return talloc_asprintf(mem_ctx, "%s/" FAST_HEX "-" FAST_HEX ".store",
			       file->session->folder.directory, file->name,
			       epoch);
}

const char *fast_cache_folder(const struct fast_session *session)
{
	if (session->settings->shm_directory != NULL) {
		return session->settings->shm_directory;
	}
	return session->stack.is_dc && !session->forced
		       ? "/dev/shm"
		       : session->folder.directory;
}

void fast_cache_prefix(const struct fast_file *file,
		       char name[FAST_CACHE_PREFIX_MAX])
{
	const char *folder = file->session->folder.directory;

	(void)snprintf(name, FAST_CACHE_PREFIX_MAX,
		       "ldb-fast-" FAST_HEX "-" FAST_HEX "-",
		       fast_hash(folder, strlen(folder), 0), file->name);
}

char *fast_cache_path(TALLOC_CTX *mem_ctx, const struct fast_file *file,
		      uint64_t size)
{
	char prefix[FAST_CACHE_PREFIX_MAX];

	fast_cache_prefix(file, prefix);
	return talloc_asprintf(mem_ctx, "%s/%s" FAST_HEX "-%" PRIu64,
			       fast_cache_folder(file->session), prefix,
			       file->store.epoch, size);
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

/* A program with another smb.conf knows neither the cache nor the indexes. */
bool fast_store_follows_settings(const struct fast_file *file)
{
	const struct fast_session *session = file->session;

	return !session->stack.is_dc || session->forced ||
	       fast_session_has_own_settings(session);
}

/* Going without a cache is never an error. */
void fast_store_attach_cache(struct fast_file *file)
{
	const struct fast_settings *settings = file->session->settings;
	struct cache_options options = {.size = settings->cache_size,
					.owner = &file->session->owner};
	char *path = NULL;

	file->opened_as = geteuid();
	file->newly_opened = fast_store_follows_settings(file);
	if (!file->newly_opened ||
	    (settings->skipped & FAST_ENTRY_CACHE) != 0) {
		return;
	}
	path = fast_cache_path(NULL, file, options.size);
	if (path != NULL && fast_registry_get(path, open_cache, &options,
					      &file->cache_handle) == 0) {
		file->store.cache =
			((struct cache_handle *)file->cache_handle)->cache;
	}
	talloc_free(path);
}

void fast_store_close(struct fast_file *file)
{
	const struct fast_slot *slot = fast_file_slot(file);
	bool obsolete = slot == NULL || slot->epoch != file->store.epoch ||
			file->session->folder.map->control->switched !=
				FAST_SWITCHED_ON;

	fast_snapshot_end(&file->snapshot);
	file->state = FAST_STATE_UNKNOWN;
	talloc_free(file->store.updates);
	fast_registry_put(file->cache_handle, obsolete);
	fast_env_close(file->store.env, obsolete);
	file->cache_handle = NULL;
	file->store = (struct fast_store){0};
}

size_t fast_store_map_size(const struct fast_file *file)
{
	const uint64_t size = MAP_MARGIN + 2 * fast_file_size(file);

	return (size_t)FAST_MIN(size << file->map_doublings,
				file->session->settings->store_limit);
}

int fast_store_open_env(struct fast_file *file, uint64_t epoch, bool create)
{
	const struct fast_env_options options = {
		.owner = &file->session->owner,
		.limit = create ? fast_store_map_size(file)
				: (size_t)file->session->settings->store_limit,
		.create = create,
	};
	char *path = fast_store_path(file, file, epoch);
	int ret = ENOMEM;

	file->store.epoch = epoch;
	file->examined_epoch = epoch;
	if (path != NULL) {
		ret = fast_env_open(path, &options, &file->store.env);
	}
	talloc_free(path);
	return ret;
}

int fast_store_finish_opening(struct fast_file *file)
{
	int ret = fast_process_catalogue(&file->store);

	if (ret == 0) {
		fast_store_attach_cache(file);
	}
	return ret;
}

enum fast_state fast_store_open(struct fast_file *file)
{
	const struct fast_slot *slot = fast_file_slot(file);
	uint64_t epoch = slot == NULL ? 0 : slot->epoch;
	enum fast_state state = FAST_STATE_MISSING;
	int ret = 0;

	if (file->store.env != NULL && file->store.epoch != epoch) {
		fast_store_close(file);
	}
	file->examined_epoch = epoch;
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
	if (file->store.env != NULL) {
		return FAST_STATE_CURRENT;
	}
	ret = fast_store_open_env(file, epoch, false);
	if (ret == 0) {
		ret = fast_store_finish_opening(file);
	}
	if (ret == 0) {
		return FAST_STATE_CURRENT;
	}
	if (ret != ENOENT) {
		file->error = ret;
		state = fast_state_of_error(ret);
	}
	fast_store_close(file);
	return state;
}
