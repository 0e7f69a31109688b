/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/maintain/shortage.h"

#define RECENT 300 /* seconds */

static struct fast_shortage *shortage_of(const struct fast_file *file)
{
	struct fast_slot *slot = fast_file_slot(file);

	return slot == NULL ? NULL : &slot->shortage;
}

static bool is_recent(const struct fast_shortage *shortage)
{
	return (uint32_t)time(NULL) - shortage->time < RECENT;
}

void fast_shortage_report(struct fast_file *file, bool missed_write)
{
	const int error = file->error;
	const char *cause = fast_shortage_cause(error);
	struct fast_shortage *shortage =
		cause == NULL ? NULL : shortage_of(file);

	file->error = 0;
	if (shortage == NULL || file->session->observer) {
		return;
	}
	if (missed_write) {
		shortage->epoch = file->examined_epoch;
	}
	if (atomic_exchange(&shortage->error, error) == error &&
	    is_recent(shortage)) {
		return;
	}
	shortage->time = (uint32_t)time(NULL);
	if (!file->session->forced) {
		ldb_debug(file->session->ldb, LDB_DEBUG_FATAL,
			  "ldb-fast: %s: index could not be used: %s",
			  file->backend.path, cause);
	}
}

const char *fast_shortage_recent(const struct fast_file *file)
{
	const struct fast_shortage *shortage = shortage_of(file);
	const int error = shortage == NULL ? 0 : shortage->error;

	/* These are the store's own, so its state tells whether they hold. */
	if (error == 0 || error == MDB_MAP_FULL || error == ENOSPC ||
	    !is_recent(shortage)) {
		return NULL;
	}
	return fast_shortage_cause(error);
}

const char *fast_shortage_explain(const struct fast_file *file,
				  enum fast_state state)
{
	const struct fast_shortage *shortage = shortage_of(file);
	const char *cause = NULL;

	if (state == FAST_STATE_UNKNOWN) {
		cause = fast_shortage_cause(file->error);
	} else if ((state == FAST_STATE_STALE ||
		    state == FAST_STATE_OVERSIZED) &&
		   shortage != NULL &&
		   shortage->epoch == file->examined_epoch) {
		cause = fast_shortage_cause(shortage->error);
	}
	return cause != NULL ? cause : fast_state_cause(state);
}
