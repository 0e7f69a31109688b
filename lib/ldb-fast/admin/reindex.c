/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Builds a database's stores while it is in use. */
#include "ldb-fast/admin/verbs.h"

#include <errno.h>
#include <unistd.h>

#include "ldb-fast/maintain/build.h"
#include "ldb-fast/maintain/publish.h"
#include "ldb-fast/session/lock.h"
#include "ldb-fast/maintain/repair.h"
#include "ldb-fast/folder/stores.h"

/* Builds that a process without ldb-fast may make stale before we give up. */
#define TRIES 3

/* Of a plain file's contexts, only the command's is given its smb.conf. */
static bool follows_settings(const struct fast_file *file)
{
	const struct fast_session *session = file->session;
	bool known = session->stack.is_dc
			     ? fast_session_has_own_settings(session)
			     : session->observer;

	return !known || file->store.catalogue->fingerprints.settings ==
				 fast_session_index_choices(session);
}

static bool is_current(struct fast_admin *admin, struct fast_file *file,
		       uint64_t *entries)
{
	bool current = false;

	if (fast_admin_lock(admin)) {
		current = fast_admin_state(file) == FAST_STATE_CURRENT &&
			  follows_settings(file);
		*entries = file->snapshot.meta.entries;
		fast_admin_unlock(admin);
	}
	return current;
}

static const char *advice_on(int error)
{
	switch (error) {
	case MDB_MAP_FULL:
		return "raise ldb_fast:store limit";
	case FAST_ENV_UNMAPPABLE:
		return "raise ulimit -v, or lower ldb_fast:store limit";
	case EIO:
		return "check that ldbsearch can read it";
	case EROFS:
		return "make the database writable and try again";
	default:
		return "check that folder and try again";
	}
}

/* The session forgets a folder that is removed under it. */
static const char *folder_of(const struct fast_session *session)
{
	return session->folder.memory != NULL ? session->folder.memory
					      : "the index folder";
}

static int build(struct fast_admin *admin, struct fast_file *file,
		 uint64_t *entries)
{
	const struct fast_progress progress = {admin->call->progress,
					       admin->call->private_data};
	int ret = ESTALE;

	for (int i = 0; i < TRIES && ret == ESTALE && !admin->failed; i++) {
		ret = file->session->folder.map == NULL
			      ? ENOENT
			      : fast_build_online(file, &progress, entries);
	}
	return ret;
}

static bool may_have_cache(struct fast_file *file)
{
	return !file->left_to_stock &&
	       fast_store_open(file) == FAST_STATE_CURRENT &&
	       fast_env_cache_sizes(file->store.env).most > 0;
}

/*
 * The indexes may be larger than expected, and they come before the caches. A
 * cache lasts as long as its store, so to free one is to build that again.
 */
static int build_in_room(struct fast_admin *admin, struct fast_file *file,
			 uint64_t *entries)
{
	int ret = build(admin, file, entries);

	if (ret != ENOSPC) {
		return ret;
	}
	for (struct fast_file *other = fast_files_with_stores(admin->session);
	     other != NULL; other = other->next) {
		other->without_cache = true;
		if (other != file && may_have_cache(other)) {
			ret = build(admin, other, entries);
			if (ret != 0) {
				return ret;
			}
		}
	}
	return build(admin, file, entries);
}

static void reindex_file(struct fast_admin *admin, struct fast_file *file)
{
	const uint64_t started = fast_clock(CLOCK_MONOTONIC);
	struct fast_json *json = &admin->json;
	uint64_t entries = 0;
	bool rebuild = !is_current(admin, file, &entries) ||
		       admin->call->argument == NULL;
	int ret = rebuild ? build_in_room(admin, file, &entries) : 0;
	char seconds[32];

	if (ret != 0 && fast_admin_was_disabled(admin)) {
		return;
	}
	if (ret == ENOSPC) {
		fast_sizes_note_build(admin->session, false);
		fast_admin_refuse(admin, fast_sizes_advice(admin->mem_ctx,
							   admin->session));
	} else if (ret != 0 && ret != ESTALE) {
		fast_admin_fail(admin,
				"%s: could not build its index in %s (%s); %s",
				file->backend.path, folder_of(admin->session),
				ret == FAST_ENV_UNMAPPABLE ? "no address space"
							   : mdb_strerror(ret),
				advice_on(ret));
	}
	(void)snprintf(
		seconds, sizeof(seconds), "%llue-6",
		(unsigned long long)(fast_clock(CLOCK_MONOTONIC) - started) /
			1000);
	fast_json_open(json, NULL, '{');
	fast_json_string(json, "path", file->backend.path);
	fast_json_number(json, "entries", entries);
	fast_json_bool(json, "rebuilt", rebuild);
	fast_json_raw(json, "seconds", seconds);
	if (ret == ESTALE) {
		fast_json_string(json, "state",
				 fast_state_name(FAST_STATE_STALE));
	}
	fast_json_close(json, '}');
}

void fast_admin_reindex(struct fast_admin *admin)
{
	struct fast_session *session = admin->session;
	int lock = -1;

	if (!fast_session_is_ready(session)) {
		fast_admin_fail(admin,
				"%s: has a module stack that ldb-fast does "
				"not know; run: ldb-fast disable",
				session->path);
		return;
	}
	lock = fast_repair_lock(session, true);
	if (lock < 0) {
		const int error = errno;

		if (!fast_admin_was_disabled(admin)) {
			fast_admin_fail(admin, "%s: %s; %s", folder_of(session),
					strerror(error), advice_on(error));
		}
		return;
	}
	fast_json_open(&admin->json, "partitions", '[');
	for (struct fast_file *file = fast_files_with_stores(admin->session);
	     file != NULL && !admin->failed; file = file->next) {
		if (file->left_to_stock) {
			/* It may have a store from before BIND came. */
			fast_store_withdraw(file);
			fast_store_free_old(file);
		} else {
			reindex_file(admin, file);
		}
	}
	fast_json_close(&admin->json, ']');
	if (!admin->failed) {
		fast_sizes_note_build(session, true);
		fast_repair_clear_log(session);
	}
	close(lock);
}
