/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/folder/stores.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "ldb-fast/shm/room.h"

struct cache_handle {
	struct fast_handle handle;
	struct fast_cache *cache;
};

char *fast_store_path(TALLOC_CTX *mem_ctx, const struct fast_file *file,
		      uint64_t epoch)
{
	return talloc_asprintf(mem_ctx, "%s/" FAST_HEX "-" FAST_HEX ".store",
			       file->session->folder.memory, file->name, epoch);
}

char *fast_cache_path(TALLOC_CTX *mem_ctx, const struct fast_file *file,
		      uint64_t size)
{
	return talloc_asprintf(mem_ctx,
			       "%s/" FAST_HEX "-" FAST_HEX "-%" PRIu64 ".cache",
			       file->session->folder.memory, file->name,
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
	const struct fast_file *file = argument;
	const struct fast_owner *owner = &file->session->owner;
	const uint64_t size = fast_cache_size(file);
	struct cache_handle *h = NULL;
	int ret = ENOMEM;

	/* The spare counts twice, so that the other files' stores fit too. */
	if (fast_room_to_map(size +
			     2 * fast_sizes_address_space(file->session))) {
		h = calloc(1, sizeof(*h));
	}
	if (h != NULL) {
		ret = fast_cache_open(path, size, owner, &h->cache);
	}
	if (ret == ERANGE && unlink(path) == 0) {
		ret = fast_cache_open(path, size, owner, &h->cache);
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
	char *path = NULL;

	file->opened_as = geteuid();
	file->newly_opened = fast_store_follows_settings(file);
	if (!file->newly_opened ||
	    (settings->skipped & FAST_ENTRY_CACHE) != 0) {
		return;
	}
	path = fast_cache_path(NULL, file, fast_cache_size(file));
	if (path != NULL && fast_registry_get(path, open_cache, file,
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
	file->closings++;
	fast_registry_put(file->cache_handle, obsolete);
	fast_env_close(file->store.env, obsolete);
	file->cache_handle = NULL;
	file->store = (struct fast_store){0};
}

int fast_store_open_env(struct fast_file *file, uint64_t epoch, bool create)
{
	const struct fast_session *session = file->session;
	struct fast_env_options options = {
		.owner = &session->owner,
		.limit = (size_t)session->settings->store_limit,
		.spare = fast_sizes_address_space(session),
		.create = create,
	};
	char *path = fast_store_path(file, file, epoch);
	int ret = ENOMEM;

	file->store.epoch = epoch;
	file->examined_epoch = epoch;
	if (create) {
		options.limit = fast_store_map_size(file);
		options.cache = fast_sizes_for_cache(file);
	}
	/* Once the folder has been removed, any user can take its name. */
	if (create &&
	    !fast_folder_is_private(session->folder.memory, &session->owner)) {
		ret = ENOENT;
	} else if (path != NULL) {
		ret = fast_env_open(path, &options, &file->store.env);
	}
	talloc_free(path);
	return ret;
}

static int parse_catalogue(struct fast_env *env,
			   struct fast_catalogue **catalogue)
{
	struct ldb_val payload = {0};
	struct fast_txn *txn = NULL;
	struct fast_meta meta;
	int ret = fast_txn_begin(env, false, &txn);

	if (ret != 0) {
		return ret;
	}
	if (fast_meta_get(txn, &meta) &&
	    fast_record_get(txn, FAST_RECORD_CATALOGUE, &payload)) {
		*catalogue = fast_catalogue_parse(NULL, payload);
	}
	ret = txn->error;
	fast_txn_end(txn);
	return ret == 0 && *catalogue == NULL ? ENOMEM : ret;
}

/* The process's connections share an environment, and its parsed catalogue. */
int fast_store_finish_opening(struct fast_file *file)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	struct fast_catalogue **kept = fast_env_catalogue(file->store.env);
	int ret = 0;

	pthread_mutex_lock(&mutex);
	if (*kept == NULL) {
		ret = parse_catalogue(file->store.env, kept);
	}
	file->store.catalogue = *kept;
	pthread_mutex_unlock(&mutex);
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
