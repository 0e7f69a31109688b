/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* What status says of settings that are wrong, or that can't work here. */
#include "ldb-fast/admin/verbs.h"

#include <inttypes.h>
#include <libgen.h>

#include "ldb-fast/cache/key.h"
#include "ldb-fast/maintain/policy.h"
#include "ldb-fast/shm/tmpfs.h"

/* Not even a new domain's indexes fit in less. */
#define STORE_LIMIT_MIN (UINT64_C(1) << 20)

static void add_error(struct fast_admin *admin, const char *text)
{
	admin->failed |= text == NULL;
	fast_json_string(&admin->json, NULL, text);
}

static void add_refused_values(struct fast_admin *admin)
{
	char *lines =
		talloc_strdup(admin->mem_ctx, admin->session->settings->errors);
	char *rest = NULL;

	for (char *line = lines == NULL ? NULL : strtok_r(lines, "\n", &rest);
	     line != NULL; line = strtok_r(NULL, "\n", &rest)) {
		add_error(admin, line);
	}
}

static void add_too_small(struct fast_admin *admin, const char *name,
			  uint64_t size, const char *effect)
{
	add_error(admin,
		  talloc_asprintf(admin->mem_ctx,
				  "ldb_fast:%s: %" PRIu64 " bytes is too "
				  "small, so %s (a size takes K, M or G)",
				  name, size, effect));
}

static bool is_folder(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && S_ISDIR(st.st_mode);
}

static void check_shm_directory(struct fast_admin *admin, const char *path)
{
	const struct fast_session *session = admin->session;
	const char *used = session->folder.tmpfs;

	if (used == NULL || strcmp(path, used) == 0) {
		return;
	}
	add_error(admin,
		  talloc_asprintf(
			  admin->mem_ctx,
			  fast_tmpfs_is_fit(path, &session->owner)
				  ? "ldb_fast:shm directory: is %s, but %s is "
				    "in use; run: ldb-fast enable"
				  : "ldb_fast:shm directory: %s is not a tmpfs "
				    "folder of the database's owner or with "
				    "mode 1777, on a path that no other user "
				    "can change, so %s is used",
			  path, used));
}

static void check_slow_log(struct fast_admin *admin, const char *path)
{
	char *copy = talloc_strdup(admin->mem_ctx, path);

	if (copy == NULL) {
		admin->failed = true;
	} else if (is_folder(path)) {
		add_error(admin, talloc_asprintf(admin->mem_ctx,
						 "ldb_fast:slow log: %s is a "
						 "folder, so nothing is logged",
						 path));
	} else {
		const char *folder = dirname(copy);

		if (!is_folder(folder)) {
			add_error(admin,
				  talloc_asprintf(
					  admin->mem_ctx,
					  "ldb_fast:slow log: there is no "
					  "folder %s, so nothing is logged",
					  folder));
		}
	}
}

static void add_unworkable_values(struct fast_admin *admin)
{
	const struct fast_settings *s = admin->session->settings;

	if (s->cache_size != 0 && s->cache_size < FAST_CACHE_MIN_SIZE) {
		add_too_small(admin, "cache size", s->cache_size,
			      "there is no cache");
	}
	if (s->store_limit < STORE_LIMIT_MIN) {
		add_too_small(admin, "store limit", s->store_limit,
			      "indexes will not fit");
	}
	check_shm_directory(admin, s->shm_directory != NULL
					   ? s->shm_directory
					   : FAST_TMPFS_DEFAULT);
	if (s->slow_log != NULL) {
		check_slow_log(admin, s->slow_log);
	}
}

static void add_refusal(void *json, const char *attribute, const char *reason)
{
	fast_json_open(json, NULL, '{');
	fast_json_string(json, "attribute", attribute);
	fast_json_string(json, "reason", reason);
	fast_json_close(json, '}');
}

void fast_admin_settings(struct fast_admin *admin)
{
	const struct fast_settings *settings = admin->session->settings;
	struct fast_json *json = &admin->json;

	fast_json_open(json, "setting_errors", '[');
	add_refused_values(admin);
	add_unworkable_values(admin);
	fast_json_close(json, ']');
	fast_json_open(json, "refused_indexes", '[');
	if ((settings->index || settings->infix_index || settings->no_index) &&
	    fast_session_is_ready(admin->session)) {
		fast_policy_catalogue(admin->mem_ctx,
				      fast_files_with_stores(admin->session),
				      add_refusal, json);
	}
	fast_json_close(json, ']');
}
