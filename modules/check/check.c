/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Verify mode, shadow mode and the sampled check.
 *
 * This module lies just above the gate. A check comes before the caller's
 * search, under the same read lock, and sends copies of the request down. It
 * sends the caller nothing and moves no cursor, so the search is then served
 * like any other: by stock, if the check switched ldb-fast off.
 */
#include "modules/modules.h"

#include "ldb-fast/check/budget.h"
#include "ldb-fast/request/carrier.h"
#include "ldb-fast/stats/shape.h"
#include "modules/check/saving.h"

#define SHADOW_SAMPLE 10

/* The caller's own search, after its check. */
struct checked {
	struct fast_session *session;
	struct ldb_request *req;
	struct fast_checking checking;
};

/* One search in this many is checked, or with 0 none. */
static uint64_t sample_rate(const struct fast_session *session)
{
	const uint64_t one_in = session->settings->check_sample;

	if (session->mode == FAST_MODE_VERIFY) {
		return 1;
	}
	return session->mode == FAST_MODE_SHADOW && one_in == 0 ? SHADOW_SAMPLE
								: one_in;
}

/* The root DSE holds the time of day. */
static bool is_comparable(const struct ldb_request *req)
{
	struct ldb_dn *base = req->op.search.base;
	struct fast_controls controls;

	fast_controls_read(req->controls, &controls);
	return (controls.present & FAST_CONTROLS_FOLLOWING) == 0 &&
	       !ldb_dn_is_special(base) && req->op.search.tree != NULL &&
	       !(req->op.search.scope == LDB_SCOPE_BASE &&
		 ldb_dn_is_null(base));
}

/* Counts the search towards the sample. In a transaction, stock answers. */
static bool is_due(struct fast_session *session, const struct ldb_request *req)
{
	const uint64_t one_in = sample_rate(session);
	bool is_new = false;

	if (one_in == 0 || fast_lock_depth(session->lock) != 1 ||
	    fast_session_is_writing(session) || session->trace != NULL ||
	    !fast_session_is_on(session) || !fast_session_is_ready(session) ||
	    !is_comparable(req)) {
		return false;
	}
	is_new = fast_saving_begin(session, req);
	return session->folder.map->control->sampled++ % one_in == 0 || is_new;
}

static void report(struct fast_check *check, const char *difference)
{
	struct fast_session *session = check->session;
	const char *shape = fast_shape_text(check, check->search.tree, false);
	const char *text = shape != NULL ? shape : "a search";

	if (session->mode == FAST_MODE_VERIFY) {
		(void)fprintf(stderr, "ldb-fast: MISMATCH in %s for %s: %s\n",
			      session->path, text, difference);
	} else {
		ldb_debug(session->ldb, LDB_DEBUG_FATAL,
			  "ldb-fast: MISMATCH in %s for %s: %s", session->path,
			  text, difference);
	}
	fast_session_note_mismatch(session);
}

/* Counts and logs the outcome, and leaves req alone. */
static void check_search(struct fast_session *session, struct ldb_request *req)
{
	const uint64_t started = fast_clock(CLOCK_THREAD_CPUTIME_ID);
	struct fast_check *check = talloc_zero(req, struct fast_check);
	const char *difference = NULL;

	if (check == NULL) {
		return;
	}
	check->session = session;
	check->req = req;
	check->search = req->op.search;
	fast_controls_read(req->controls, &check->controls);
	if (fast_check_read_paging(check)) {
		difference = fast_check_run(check);
	}
	if (difference != NULL) {
		report(check, difference);
	}
	fast_saving_measure(check, started);
	talloc_free(check);
}

static int on_reply(struct ldb_request *down, struct ldb_reply *ares)
{
	struct checked *c = down->context;

	fast_saving_note_reply(c->session, ares);
	return fast_forward_reply(c->req, ares);
}

static int check_and_pass_on(struct fast_session *session,
			     struct ldb_request *req)
{
	struct checked *c = talloc_zero(req, struct checked);
	struct ldb_request *down = NULL;

	if (c != NULL) {
		c->session = session;
		c->req = req;
		c->checking.started = fast_clock(CLOCK_MONOTONIC);
		down = fast_copy_search(c, session->ldb, req, req->controls, c,
					on_reply);
	}
	if (down == NULL || !fast_check_attach(down, &c->checking)) {
		return ldb_next_request(session->stack.check, req);
	}
	check_search(session, req);
	return ldb_next_request(session->stack.check, down);
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_session *session = ldb_module_get_private(module);
	const struct fast_request *request = fast_request_of(session);
	int ret = LDB_SUCCESS;

	/* Stock reads each hop of a nested-group term with such a search. */
	if (fast_request_is_late(request) && ldb_req_is_untrusted(req)) {
		request->copy->deadline = FAST_DEADLINE_REFUSED;
		return LDB_ERR_TIME_LIMIT_EXCEEDED;
	}
	if (request != NULL || !is_due(session, req)) {
		return ldb_next_request(module, req);
	}
	ret = fast_lock_renew(session->lock, session->stack.gate);
	return ret != LDB_SUCCESS ? ret : check_and_pass_on(session, req);
}

const struct ldb_module_ops fast_check_ops = {
	.name = "fast_check",
	.init_context = fast_saving_init,
	.search = on_search,
	.read_lock = fast_saving_read_lock,
	.read_unlock = fast_saving_read_unlock,
};
