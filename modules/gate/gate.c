/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Makes each caller's search one request (session/request.h), classifies it,
 * runs its tries and times it. It also times transactions, and notices `enable`
 * and `disable`.
 */
#include "modules/modules.h"

#include "ldb-fast/maintain/upkeep.h"
#include "modules/gate/mark.h"
#include "modules/gate/report.h"
#include "modules/gate/tries.h"

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_session *session = ldb_module_get_private(module);

	if (!fast_session_is_writing(session)) {
		fast_mark_name(session, req);
	}
	/* A search that is made during another is a part of that request. */
	if (fast_request_of(session) != NULL ||
	    fast_lock_depth(session->lock) != 1) {
		return ldb_next_request(module, req);
	}
	if (session->folder.map == NULL || fast_session_is_writing(session)) {
		return fast_pass_on(session, req);
	}
	return fast_tries_start(session, req);
}

static int on_lock(struct ldb_module *module)
{
	struct fast_session *session = ldb_module_get_private(module);

	if (fast_lock_depth(session->lock) == 0 &&
	    !fast_session_is_writing(session)) {
		fast_upkeep_refresh(session, false);
		fast_mark_begin(session);
		if (fast_can(session, FAST_CAN_DEFER_LOCK) &&
		    !session->stack.incomplete &&
		    fast_session_serves(session)) {
			fast_lock_allow_deferral(session->lock);
		}
	}
	return fast_mark_end(session, ldb_next_read_lock(module));
}

static int on_unlock(struct ldb_module *module)
{
	struct fast_session *session = ldb_module_get_private(module);

	/* Samba's modules have released it already. */
	if (fast_lock_state(session->lock) == FAST_LOCK_LOST) {
		return fast_mark_end(session, fast_lock_release(session->lock));
	}
	return fast_mark_end(session, ldb_next_read_unlock(module));
}

static int on_start(struct ldb_module *module)
{
	struct fast_session *session = ldb_module_get_private(module);
	int ret = LDB_SUCCESS;

	/* A crash takes time to look into, and no other writer should wait. */
	if (fast_lock_depth(session->lock) == 0) {
		fast_upkeep_refresh(session, false);
	}
	ret = fast_report_start(module);
	/* After the lock, so that no build can begin unseen. */
	if (ret == LDB_SUCCESS && fast_lock_depth(session->lock) == 0) {
		fast_upkeep_refresh(session, session->folder.map == NULL);
		fast_mark_begin(session);
	}
	return ret;
}

static int on_write(struct ldb_module *module, struct ldb_request *req)
{
	fast_mark_name(ldb_module_get_private(module), req);
	return fast_report_write(module, req);
}

static int on_commit(struct ldb_module *module)
{
	return fast_mark_end(ldb_module_get_private(module),
			     fast_report_commit(module));
}

static int on_cancel(struct ldb_module *module)
{
	return fast_mark_end(ldb_module_get_private(module),
			     fast_report_cancel(module));
}

const struct ldb_module_ops fast_gate_ops = {
	.name = "fast_gate",
	.search = on_search,
	.add = on_write,
	.modify = on_write,
	.del = on_write,
	.rename = on_write,
	.extended = on_write,
	.start_transaction = on_start,
	.end_transaction = on_commit,
	.del_transaction = on_cancel,
	.read_lock = on_lock,
	.read_unlock = on_unlock,
};
