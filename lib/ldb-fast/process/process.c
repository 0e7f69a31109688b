/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/process/process.h"

#include <errno.h>
#include <pthread.h>

#define IDLE_SETTINGS_MAX 8

/* The talloc parent of its settings. */
struct kept_settings {
	struct kept_settings *older;
	uint64_t hash; /* of their text */
	unsigned users;
	const struct fast_settings *settings;
};

static struct fast_process {
	pthread_mutex_t mutex;
	struct kept_settings *settings;
} process = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void drop_idle_settings(void)
{
	struct kept_settings **at = &process.settings;
	unsigned idle = 0;

	while (*at != NULL) {
		struct kept_settings *kept = *at;

		if (kept->users == 0 && ++idle > IDLE_SETTINGS_MAX) {
			*at = kept->older;
			talloc_free(kept);
		} else {
			at = &kept->older;
		}
	}
}

static struct kept_settings *add_settings(fast_setting_fn get, void *source,
					  uint64_t hash)
{
	struct kept_settings *kept = talloc_zero(NULL, struct kept_settings);

	if (kept == NULL) {
		return NULL;
	}
	kept->settings = fast_settings_read(kept, get, source);
	if (kept->settings == NULL) {
		talloc_free(kept);
		return NULL;
	}
	drop_idle_settings();
	kept->hash = hash;
	kept->older = process.settings;
	process.settings = kept;
	return kept;
}

const struct fast_settings *fast_process_settings(fast_setting_fn get,
						  void *source)
{
	const uint64_t hash = fast_settings_text_hash(get, source);
	struct kept_settings *kept = NULL;

	pthread_mutex_lock(&process.mutex);
	kept = process.settings;
	while (kept != NULL && kept->hash != hash) {
		kept = kept->older;
	}
	if (kept == NULL) {
		kept = add_settings(get, source, hash);
	}
	if (kept != NULL) {
		kept->users++;
	}
	pthread_mutex_unlock(&process.mutex);
	return kept == NULL ? NULL : kept->settings;
}

void fast_process_put_settings(const struct fast_settings *settings)
{
	struct kept_settings *kept = NULL;

	pthread_mutex_lock(&process.mutex);
	kept = talloc_parent(settings);
	kept->users--;
	pthread_mutex_unlock(&process.mutex);
}

uint64_t fast_process_settings_hash(const struct fast_settings *settings)
{
	const struct kept_settings *kept = talloc_parent(settings);

	return kept->hash | 1;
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

int fast_process_catalogue(struct fast_store *store)
{
	struct fast_catalogue **kept = fast_env_catalogue(store->env);
	int ret = 0;

	pthread_mutex_lock(&process.mutex);
	if (*kept == NULL) {
		ret = parse_catalogue(store->env, kept);
	}
	store->catalogue = *kept;
	pthread_mutex_unlock(&process.mutex);
	return ret;
}
