/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/session/file.h"

static const struct {
	const char *name;
	const char *cause;
} states[] = {
	[FAST_STATE_UNKNOWN] = {"stale", "it could not be read"},
	[FAST_STATE_CURRENT] = {"current", "searches take the fast path"},
	[FAST_STATE_STALE] = {"stale", "the database was written without "
				       "ldb-fast"},
	[FAST_STATE_MISSING] = {"missing",
				"it is not built yet, as after a reboot"},
	[FAST_STATE_BUILDING] = {"building", "stock answers until it is done"},
	[FAST_STATE_DAMAGED] =
		{"damaged",
		 "it failed a check, or a process died while using it"},
	[FAST_STATE_OUTDATED] = {"outdated", "the format changed"},
	[FAST_STATE_FOREIGN] = {"foreign", "this program matches differently"},
	[FAST_STATE_OTHER_SCHEMA] = {"outdated", "the schema changed"},
	[FAST_STATE_OVERSIZED] =
		{"stale",
		 "it outgrew half the database, or the room that it has"},
	[FAST_STATE_STOCK] = {"stock", "BIND writes it, as another user"},
};

const char *fast_state_name(enum fast_state state)
{
	return states[state].name;
}

const char *fast_state_cause(enum fast_state state)
{
	return states[state].cause;
}

const char *fast_shortage_cause(int error)
{
	switch (error) {
	case FAST_ENV_UNMAPPABLE:
		return "a process had no address space to map it; raise ulimit "
		       "-v";
	case MDB_READERS_FULL:
		return "its reader slots were all taken; run fewer processes";
	case MDB_MAP_FULL:
		return "it filled its map; if a rebuild fails, raise "
		       "ldb_fast:store limit";
	case EMFILE:
		return "a process had too many open files; raise ulimit -n";
	case ENOSPC:
		return "its tmpfs was too full; free some space there";
	default:
		return NULL;
	}
}

uint64_t fast_file_size(const struct fast_file *file)
{
	struct stat st;

	return stat(file->backend.path, &st) == 0 ? (uint64_t)st.st_size : 0;
}

enum fast_state fast_state_of_error(int error)
{
	if (error == FAST_ENV_OVERSIZED) {
		return FAST_STATE_OVERSIZED;
	}
	if (error == MDB_VERSION_MISMATCH) {
		return FAST_STATE_OUTDATED;
	}
	return fast_env_is_damage(error) ? FAST_STATE_DAMAGED
					 : FAST_STATE_UNKNOWN;
}

bool fast_session_is_ready(struct fast_session *session)
{
	if (session->stack.incomplete || session->stack.starting) {
		return false;
	}
	if (!session->stack.is_dc) {
		/* Partitions under any other stack are left to stock. */
		return session->files != NULL && session->files->next == NULL;
	}
	/* Only the schema gives a link a handler of its own. */
	if (!session->stack.has_schema) {
		session->stack.has_schema =
			ldb_get_schema_basedn(session->ldb) != NULL &&
			ldb_schema_attribute_by_name(session->ldb, "member")
					->name != NULL;
	}
	return session->schema_file != NULL && session->stack.has_schema;
}

struct fast_slot *fast_file_slot(const struct fast_file *file)
{
	const struct fast_control_map *map = file->session->folder.map;

	return map == NULL ? NULL : fast_control_slot(map->control, file->name);
}

/* A transaction sees the last committed state, until its first write. */
static int64_t committed_count(const struct fast_file *file)
{
	if (!file->backend.writing) {
		return fast_backend_change_count(&file->backend);
	}
	return file->has_written ? FAST_NO_CHANGE_COUNT
				 : fast_backend_count_at_start(&file->backend);
}

const struct fast_stamp *fast_file_stamp(struct fast_file *file)
{
	struct fast_lock *lock = file->session->lock;
	int64_t count = FAST_NO_CHANGE_COUNT;

	if (file->stamped_count != FAST_NO_CHANGE_COUNT &&
	    file->stamped_count == committed_count(file)) {
		return &file->stamp;
	}
	file->stamped_count = FAST_NO_CHANGE_COUNT;
	if (!fast_lock_acquire(lock)) {
		return NULL;
	}
	/* Under any other lock, a commit may come before the count is read. */
	if (fast_lock_state(lock) == FAST_LOCK_HELD || file->backend.writing) {
		count = committed_count(file);
	}
	if (fast_backend_stamp(&file->backend, &file->stamp) != LDB_SUCCESS) {
		return NULL;
	}
	file->stamped_count = count;
	return &file->stamp;
}
