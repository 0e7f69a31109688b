/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/request/forward.h"

#include <tevent.h>

#include "ldb-fast/request/carrier.h"
#include "ldb-fast/session/file.h"

bool fast_store_may_answer(struct fast_session *session)
{
	return !fast_session_is_writing(session) &&
	       fast_session_serves(session) &&
	       fast_lock_is_valid(session->lock) &&
	       fast_lock_depth(session->lock) > 0;
}

bool fast_may_skip_modules(struct fast_session *session)
{
	if (!fast_session_is_writing(session)) {
		return fast_store_may_answer(session);
	}
	return fast_can(session, FAST_CAN_SKIP_IN_TRANSACTION) &&
	       fast_session_serves(session) && !session->files->has_written;
}

bool fast_may_bypass(struct fast_session *session,
		     const struct ldb_request *req)
{
	const struct fast_carrier *carrier = fast_carrier_of(req);
	const struct fast_request *request = fast_request_carried(req);

	if (carrier == NULL || !fast_store_may_answer(session)) {
		return false;
	}
	/* It has bypassed a module already, or is a page's batch. */
	if (carrier->control.critical) {
		return true;
	}
	return request != NULL && request->try < FAST_TRY_NO_BYPASS &&
	       fast_request_can_retry(request);
}

int fast_bypass(struct ldb_module *module, struct ldb_request *down)
{
	struct fast_request *request = fast_request_carried(down);

	if (request != NULL) {
		request->tally.bypassed = true;
	}
	return ldb_next_request(module, down);
}

bool fast_is_discarded(const struct fast_session *session,
		       const struct ldb_request *req)
{
	const struct fast_request *request =
		fast_lock_is_valid(session->lock) ? NULL
						  : fast_request_carried(req);

	return request != NULL && request->try == FAST_TRY_UNLOCKED;
}

bool fast_copy_filter(struct ldb_request *req)
{
	req->op.search.tree =
		ldb_parse_tree_copy_shallow(req, req->op.search.tree);
	return req->op.search.tree != NULL;
}

struct ldb_request *
fast_copy_search(TALLOC_CTX *mem_ctx, struct ldb_context *ldb,
		 struct ldb_request *req, struct ldb_control **controls,
		 void *context, ldb_request_callback_t callback)
{
	const struct ldb_search *s = &req->op.search;
	struct ldb_request *down = NULL;

	ldb_build_search_req_ex(&down, ldb, mem_ctx, s->base, s->scope, s->tree,
				s->attrs, controls, context, callback, req);
	return down;
}

int fast_forward_reply(struct ldb_request *req, struct ldb_reply *ares)
{
	if (ares == NULL) {
		return ldb_module_done(req, NULL, NULL,
				       LDB_ERR_OPERATIONS_ERROR);
	}
	if (fast_reply_is_last(ares)) {
		return ldb_module_done(req, ares->controls, ares->response,
				       ares->error);
	}
	return req->callback(req, ares);
}

struct failure {
	struct ldb_request *req;
	int error;
};

static void fail(struct tevent_context *ev, struct tevent_timer *timer,
		 struct timeval now, void *data)
{
	const struct failure *failure = data;

	ldb_module_done(failure->req, NULL, NULL, failure->error);
}

int fast_fail_later(struct ldb_request *req, int error)
{
	struct tevent_context *ev = ldb_handle_get_event_context(req->handle);
	struct failure *failure = talloc(req, struct failure);

	if (failure == NULL ||
	    tevent_add_timer(ev, failure, (struct timeval){0}, fail, failure) ==
		    NULL) {
		return LDB_ERR_OPERATIONS_ERROR;
	}
	*failure = (struct failure){req, error};
	return LDB_SUCCESS;
}

/*
 * libldb's lock_search() makes its copy a talloc child of the caller's request,
 * and has no public way back to that.
 */
const struct ldb_request *fast_original_of(const struct ldb_request *req)
{
	return talloc_get_type(talloc_parent(req), struct ldb_request);
}

bool fast_uses_default_callback(const struct ldb_request *req)
{
	const struct ldb_request *original = fast_original_of(req);

	return original != NULL &&
	       original->callback == ldb_search_default_callback;
}
