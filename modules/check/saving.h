/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* What ldb-fast would have saved. Outside shadow mode, these time nothing. */
#ifndef LDB_FAST_MODULES_CHECK_SAVING_H
#define LDB_FAST_MODULES_CHECK_SAVING_H

#include "modules/check/steps.h"

/* The check module's operations of these names. */
int fast_saving_init(struct ldb_module *module);
int fast_saving_read_lock(struct ldb_module *module);
int fast_saving_read_unlock(struct ldb_module *module);

/*
 * Names the caller's search that the outermost lock was taken for. True if it
 * should be checked, since nothing is known of its shape yet.
 */
bool fast_saving_begin(struct fast_session *session,
		       const struct ldb_request *req);

/* Times our way, once the check has run. That began at this CPU time. */
void fast_saving_measure(struct fast_check *check, uint64_t check_started);

/* Takes each reply that stock gives to a search that was measured. */
void fast_saving_note_reply(struct fast_session *session,
			    struct ldb_reply *ares);

#endif
