/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/maintain/upkeep.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "ldb-fast/maintain/build.h"
#include "ldb-fast/maintain/crashes.h"
#include "ldb-fast/maintain/publish.h"
#include "ldb-fast/maintain/repair.h"
#include "ldb-fast/maintain/shortage.h"
#include "ldb-fast/samba/schema.h"
#include "ldb-fast/folder/folder.h"
#include "ldb-fast/pin/pin.h"
#include "ldb-fast/folder/stores.h"

#define REFRESH_WHILE_ON 250000000U
#define REFRESH_WHILE_OFF 20000000U
#define COMMIT_WINDOW 2000000000U
#define COMMIT_WAIT_STEP_US 100

void fast_upkeep_start(struct fast_session *session)
{
	fast_crashes_notice(session);
	session->folder.next_refresh =
		fast_clock(CLOCK_MONOTONIC_COARSE) + REFRESH_WHILE_ON;
}

/* Closes a store that was replaced, so that its memory is freed. */
static void tidy(struct fast_file *file)
{
	const struct fast_slot *slot = NULL;

	if (file->store.env == NULL) {
		return;
	}
	slot = fast_file_slot(file);
	if (fast_cache_broken(file->store.cache)) {
		fast_registry_retire(file->cache_handle);
		fast_store_close(file);
	} else if (slot == NULL || slot->epoch != file->store.epoch) {
		fast_store_close(file);
	} else if (fast_env_is_gone(file->store.env)) {
		/* Removed: processes that start later could not open it. */
		fast_store_withdraw(file);
		fast_store_close(file);
	} else if (file->cache_handle == NULL && file->opened_as != geteuid()) {
		/* The cache may have been out of that user's reach. */
		fast_store_attach_cache(file);
	}
}

void fast_upkeep_refresh(struct fast_session *session, bool now)
{
	const uint64_t time = fast_clock(CLOCK_MONOTONIC_COARSE);
	struct fast_folder *folder = &session->folder;

	/* First, since a mapped file may have been cut short. */
	fast_registry_check();
	if (session->fork_generation != fast_fork_generation()) {
		fast_folder_leave(session);
		return;
	}
	fast_session_follow_enable(session);
	if (!now && time < folder->next_refresh &&
	    (folder->map == NULL ||
	     folder->map->control->switched != FAST_OFF_DISABLED)) {
		return;
	}
	if (folder->map == NULL || fast_folder_is_lost(session)) {
		fast_folder_leave(session);
		if (fast_folder_find(session)) {
			fast_folder_enter(session);
		}
	}
	fast_crashes_notice(session);
	for (struct fast_file *file = session->files; file != NULL;
	     file = file->next) {
		tidy(file);
	}
	folder->next_refresh = time + (folder->map != NULL ? REFRESH_WHILE_ON
							   : REFRESH_WHILE_OFF);
}

void fast_upkeep_contain(struct fast_file *file, enum fast_state state)
{
	struct fast_slot *slot = fast_file_slot(file);

	if (slot == NULL || slot->epoch != file->examined_epoch) {
		return;
	}
	if (state == FAST_STATE_DAMAGED) {
		slot->damaged = file->examined_epoch;
	} else if (state == FAST_STATE_OTHER_SCHEMA) {
		fast_store_withdraw(file);
	}
}

/* When smb.conf gives a new size, the cache of the old size is removed. */
static void note_cache_size(const struct fast_file *file)
{
	const uint64_t size = fast_cache_size(file);
	const uint64_t old =
		atomic_exchange(&fast_file_slot(file)->cache_size, size);

	if (old != size && old != 0) {
		char *path = fast_cache_path(NULL, file, old);

		if (path != NULL) {
			unlink(path);
		}
		talloc_free(path);
	}
}

static void apply_settings(struct fast_file *file)
{
	struct fast_session *session = file->session;
	const struct fast_settings *settings = session->settings;

	file->newly_opened = false;
	if (file->store.catalogue == NULL || fast_file_slot(file) == NULL) {
		return;
	}
	if ((settings->skipped & FAST_ENTRY_CACHE) == 0 &&
	    !session->cache_size_is_option) {
		note_cache_size(file);
	}
	if (session->stack.is_dc &&
	    file->store.catalogue->fingerprints.settings !=
		    fast_session_index_choices(session)) {
		fast_repair_request_once(session);
	}
}

/* A repair can't mend a context whose own handlers are out of date. */
static bool has_current_handlers(struct ldb_context *ldb)
{
	return ldb_schema_attribute_by_name(ldb, "cn") ==
	       fast_dsdb_attribute(ldb, fast_dsdb_schema(ldb), "cn");
}

static void announce(const struct fast_file *file, struct fast_slot *slot,
		     enum fast_state state)
{
	const struct fast_session *session = file->session;
	const uint64_t old = atomic_exchange(&slot->state, state);

	slot->since = (uint64_t)time(NULL);
	if (old != state && !session->forced &&
	    (old != FAST_STATE_UNKNOWN || state != FAST_STATE_CURRENT)) {
		ldb_debug(session->ldb, LDB_DEBUG_FATAL,
			  "ldb-fast: %s: index is %s: %s", file->backend.path,
			  fast_state_name(state),
			  fast_shortage_explain(file, state));
	}
}

void fast_upkeep_report(struct fast_file *file, enum fast_state state)
{
	struct fast_session *session = file->session;
	struct fast_slot *slot = fast_file_slot(file);

	session->folder.mark.lacked_store |=
		state != FAST_STATE_CURRENT && state != FAST_STATE_UNKNOWN;
	fast_upkeep_contain(file, state);
	if (file->newly_opened) {
		apply_settings(file);
	}
	if (state == FAST_STATE_FOREIGN && session->stack.is_dc &&
	    has_current_handlers(session->ldb)) {
		fast_repair_request(session);
	}
	/* The last two say something of this process, not of the store. */
	if (slot == NULL || session->observer || state == FAST_STATE_UNKNOWN ||
	    state == FAST_STATE_FOREIGN) {
		return;
	}
	if (slot->state != state) {
		announce(file, slot, state);
	}
	if (state != FAST_STATE_CURRENT) {
		fast_repair_request(session);
	}
}

static bool is_recent(uint64_t time)
{
	return fast_clock(CLOCK_MONOTONIC_COARSE) - time < COMMIT_WINDOW;
}

static bool is_gone(uint64_t writer)
{
	return writer > INT32_MAX ||
	       (kill((pid_t)writer, 0) != 0 && errno == ESRCH);
}

/*
 * A writer commits the store just after stock, and an mdb reader's snapshot
 * can be older than the store's. Neither means that the store is stale.
 *
 * The writer needs no lock of ours to finish, though a busy machine may keep it
 * waiting. That is still far better than a scan by stock, which would also hold
 * up the next commit for as long as it took.
 */
static enum fast_state outlast_writer(struct fast_file *file)
{
	const struct fast_slot *slot = fast_file_slot(file);
	const uint64_t start = fast_clock(CLOCK_MONOTONIC_COARSE);
	enum fast_state state = FAST_STATE_STALE;
	uint64_t held = file->stamp.sequence;

	if (!is_recent(slot->commit_time)) {
		return state;
	}
	while (is_recent(start)) {
		uint64_t writer = slot->committing;

		state = fast_pin_afresh(file);
		if (state != FAST_STATE_STALE) {
			return state;
		}
		if (file->backend.tdb == NULL &&
		    file->snapshot.meta.stamp.sequence > held) {
			return FAST_STATE_UNKNOWN;
		}
		if (writer == 0) {
			return state;
		}
		/* A store that is ahead has a writer who waits for our lock. */
		if (file->snapshot.meta.stamp.sequence >= held ||
		    is_gone(writer)) {
			break;
		}
		usleep(COMMIT_WAIT_STEP_US);
	}
	return FAST_STATE_UNKNOWN;
}

enum fast_state fast_upkeep_examine(struct fast_file *file)
{
	const struct fast_session *session = file->session;
	enum fast_state state = file->state;

	if (fast_pin_obstacle(file) != FAST_ANSWERED) {
		return FAST_STATE_UNKNOWN;
	}
	if (state == FAST_STATE_UNKNOWN) {
		state = fast_pin_afresh(file);
	}
	if (state == FAST_STATE_STALE) {
		state = outlast_writer(file);
	}
	if (session->forced && !session->observer &&
	    state != FAST_STATE_CURRENT && state != FAST_STATE_UNKNOWN &&
	    fast_build_for_reader(file) == 0) {
		state = fast_pin_afresh(file);
	}
	file->state = state;
	return state;
}

void fast_upkeep_before_search(struct fast_session *session)
{
	if (!fast_session_is_on(session)) {
		return;
	}
	for (struct fast_file *file = fast_files_with_stores(session);
	     file != NULL; file = file->next) {
		const struct fast_slot *slot = fast_file_slot(file);

		if (session->forced ||
		    (slot != NULL && slot->committing != 0)) {
			fast_upkeep_examine(file);
		}
	}
}

static enum fast_state finding_of(struct fast_file *file)
{
	const struct fast_txn *txn = file->snapshot.txn;

	if (txn != NULL) {
		return txn->error == 0 ? FAST_STATE_CURRENT
				       : fast_state_of_error(txn->error);
	}
	/* A writer may have been between its two commits. */
	return file->state == FAST_STATE_STALE ? fast_upkeep_examine(file)
					       : file->state;
}

void fast_upkeep_before_unlock(struct fast_session *session)
{
	for (struct fast_file *file = session->files; file != NULL;
	     file = file->next) {
		const bool pinned = file->snapshot.txn != NULL;

		if (file->state != FAST_STATE_UNKNOWN) {
			fast_upkeep_report(file, finding_of(file));
		}
		fast_snapshot_end(&file->snapshot);
		file->state = FAST_STATE_UNKNOWN;
		if (pinned) {
			fast_store_leave(file);
		}
		/* A transaction reports its own, when it knows the outcome. */
		if (file->error != 0 && file->sync == NULL) {
			fast_shortage_report(file, false);
		}
		fast_store_free_old(file);
	}
}
