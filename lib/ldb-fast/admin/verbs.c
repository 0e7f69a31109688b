/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/admin/verbs.h"

#include <stdarg.h>

#include "ldb-fast/maintain/upkeep.h"
#include "ldb-fast/process/marker.h"

void fast_admin_refuse(struct fast_admin *admin, char *line)
{
	if (!admin->failed) {
		admin->error = line;
	}
	admin->failed = true;
}

void fast_admin_fail(struct fast_admin *admin, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	fast_admin_refuse(admin,
			  talloc_vasprintf(admin->mem_ctx, format, arguments));
	va_end(arguments);
}

bool fast_admin_was_disabled(struct fast_admin *admin)
{
	const struct fast_session *session = admin->session;
	const struct fast_control_map *map = session->folder.map;

	if ((session->forced || fast_marker_exists(session->path)) &&
	    (map == NULL || map->control->switched != FAST_OFF_DISABLED)) {
		return false;
	}
	fast_admin_fail(admin,
			"%s: ldb-fast was disabled meanwhile; to switch it on, "
			"run: ldb-fast enable -H %s",
			session->path, session->path);
	return true;
}

bool fast_admin_lock(struct fast_admin *admin)
{
	struct fast_session *session = admin->session;
	int ret = LDB_SUCCESS;

	if (fast_lock_depth(session->lock) == 0) {
		fast_upkeep_refresh(session, true);
	}
	ret = ldb_next_read_lock(session->stack.gate);
	if (ret != LDB_SUCCESS) {
		fast_admin_fail(admin, "%s: could not be locked: %s",
				admin->session->path, ldb_strerror(ret));
	}
	return ret == LDB_SUCCESS;
}

void fast_admin_unlock(struct fast_admin *admin)
{
	ldb_next_read_unlock(admin->session->stack.gate);
}

enum fast_state fast_admin_state(struct fast_file *file)
{
	if (file->session->folder.map == NULL) {
		return FAST_STATE_MISSING;
	}
	if (file->left_to_stock) {
		return FAST_STATE_STOCK;
	}
	fast_lock_acquire(file->session->lock);
	return fast_upkeep_examine(file);
}
