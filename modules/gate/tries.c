/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The one place where a search is tried again.
 *
 * Why that is safe. A try that is given up leaves no trace: a search that keeps
 * state in Samba's modules is never repeated, the search options that the
 * partition module clears are put back, and no verdict or cached entry is kept
 * from an invalidated lock.
 *
 * After an invalidated lock or a failure, the caller has had no reply, so it
 * sees one try's replies and no other's. The lock is released and taken again
 * only between tries, when nothing of the first is left on the C stack, which
 * is why the unlocked try is waited for here.
 *
 * The backend refuses a bypass before it sends anything. But ASQ makes one
 * search for each link, so the caller may have had the first entries. The next
 * try reads the same state in the same order, and leaves those out.
 *
 * The tries are in a fixed order and none is made twice, so the loop ends.
 */
#include "modules/gate/tries.h"

#include "ldb-fast/maintain/upkeep.h"
#include "ldb-fast/request/carrier.h"
#include "ldb-fast/request/forward.h"
#include "ldb-fast/request/replies.h"
#include "ldb-fast/util/assert.h"
#include "modules/gate/classify.h"
#include "modules/gate/report.h"

/* A longer answer is worth a real lock, and is not held back. */
#define HELD_MAX 64

/* A request, and the caller's side of it. It is a talloc child of req. */
struct tries {
	struct fast_request request;
	struct fast_session *session;
	struct fast_class class;
	struct ldb_request *req;
	struct ldb_control **controls; /* req's, with the gate's carrier */
	struct ldb_search_options_control options; /* as they were given */
	uint64_t started;			   /* 0 unless it is timed */
	uint64_t sent; /* entries and referrals that the caller has had */

	/* Of the present try. */
	struct ldb_request *down;  /* NULL once it has ended */
	struct fast_replies *held; /* if it is unlocked */
	uint64_t replies;
	uint64_t entries;
	bool is_starting; /* start_locked_try() has yet to return */
};

static int destroy(struct tries *t)
{
	fast_request_end(&t->request);
	return 0;
}

/* Call it before the last reply, in which the caller may search again. */
static void end(struct tries *t)
{
	if (t->started != 0) {
		fast_report_search(t->session, t->req, &t->request.tally,
				   t->entries,
				   fast_clock(CLOCK_MONOTONIC) - t->started,
				   t->class.checking != NULL);
	}
	fast_request_end(&t->request);
}

/* The try to make after one that ended in this result, or else that one. */
static enum fast_try next_try(const struct tries *t, int result)
{
	const struct fast_request *request = &t->request;

	if (request->try == FAST_TRY_UNLOCKED &&
	    !fast_lock_is_valid(t->session->lock)) {
		return FAST_TRY_LOCKED;
	}
	if (request->tally.bypassed &&
	    result == LDB_ERR_UNSUPPORTED_CRITICAL_EXTENSION) {
		return FAST_TRY_NO_BYPASS;
	}
	/* A check must not take stock's answer for ours. */
	if (request->outcome != FAST_ANSWERED &&
	    result == LDB_ERR_OPERATIONS_ERROR && t->sent == 0 &&
	    request->copy == NULL && fast_request_can_retry(request)) {
		return FAST_TRY_STOCK;
	}
	return request->try;
}

/* Moves on to the next try, if one is due. */
static bool choose_next_try(struct tries *t, int result)
{
	struct fast_request *request = &t->request;
	const enum fast_try next = next_try(t, result);

	if (next == request->try) {
		return false;
	}
	/*
	 * The lock was lost, and entries could not be read. So a failure says
	 * nothing about this search.
	 */
	if (next == FAST_TRY_LOCKED) {
		request->outcome = FAST_ANSWERED;
	}
	request->try = next;
	request->tally = (struct fast_tally){0};
	t->replies = t->entries = 0;
	if (t->class.options != NULL) {
		*t->class.options = t->options;
	}
	return true;
}

/* Keeps a reply of the unlocked try, until the lock is real or the try ends. */
static int hold(struct tries *t, struct ldb_request *down,
		struct ldb_reply *ares)
{
	struct fast_lock *lock = t->session->lock;
	int ret = LDB_SUCCESS;

	if (fast_reply_is_last(ares)) {
		return fast_replies_add(t->held, down, ares);
	}
	if (t->held->count == HELD_MAX) {
		fast_lock_acquire(lock);
	}
	if (!fast_lock_is_valid(lock)) {
		return ldb_request_done(down, LDB_ERR_BUSY);
	}
	if (fast_replies_add(t->held, down, ares) != LDB_SUCCESS) {
		return fast_give_up(t->session, FAST_FALLBACK_MEMORY);
	}
	if (fast_lock_state(lock) == FAST_LOCK_DEFERRED) {
		return LDB_SUCCESS;
	}
	t->sent += t->held->count;
	ret = fast_replies_flush(t->held, t->req);
	FAST_ASSERT(ret != FAST_REPLIES_FREED); /* the caller only collects */
	if (ret != LDB_SUCCESS) {
		t->down = NULL;
		return ldb_request_done(down, ret);
	}
	return LDB_SUCCESS;
}

static int run_tries(struct tries *t);

static int on_last_reply(struct tries *t, struct ldb_reply *ares)
{
	t->down = NULL;
	if (ares == NULL || !choose_next_try(t, ares->error)) {
		end(t);
		return fast_forward_reply(t->req, ares);
	}
	/* If that try fails, it has completed the request. */
	if (!t->is_starting) {
		run_tries(t);
	}
	return LDB_ERR_OPERATIONS_ERROR;
}

static int on_reply(struct ldb_request *down, struct ldb_reply *ares)
{
	struct tries *t = down->context;

	/* Some of Samba's modules complete a request that has failed, again. */
	if (down != t->down) {
		int status = ldb_request_get_status(down);

		return status != LDB_SUCCESS ? status
					     : LDB_ERR_OPERATIONS_ERROR;
	}
	t->entries +=
		!fast_reply_is_last(ares) && ares->type == LDB_REPLY_ENTRY;
	if (t->request.try == FAST_TRY_UNLOCKED) {
		return hold(t, down, ares);
	}
	if (fast_reply_is_last(ares)) {
		return on_last_reply(t, ares);
	}
	if (++t->replies <= t->sent) {
		talloc_free(ares);
		return LDB_SUCCESS;
	}
	t->sent++;
	return fast_forward_reply(t->req, ares);
}

/* Its replies come to on_reply(), perhaps before this returns. */
static int start_locked_try(struct tries *t)
{
	int ret = LDB_SUCCESS;

	t->down = fast_copy_search(t, t->session->ldb, t->req, t->controls, t,
				   on_reply);
	if (t->down == NULL) {
		t->request.copy = NULL; /* which has not run */
		fast_request_end(&t->request);
		/* Stock would send again what an earlier try has sent. */
		return t->sent > 0 ? ldb_oom(t->session->ldb)
				   : fast_pass_on(t->session, t->req);
	}
	t->is_starting = true;
	ret = ldb_next_request(t->session->stack.gate, t->down);
	t->is_starting = false;
	return ret;
}

/* Completes the request, unless it chooses another try. */
static void run_unlocked_try(struct tries *t)
{
	struct fast_replies *held = talloc_zero(t, struct fast_replies);

	t->down = held == NULL ? NULL
			       : fast_copy_search(held, t->session->ldb, t->req,
						  t->controls, t, on_reply);
	if (t->down == NULL) {
		t->request.try = FAST_TRY_LOCKED;
		return;
	}
	t->held = held;
	fast_replies_wait(held, t->session->stack.gate, t->down);
	if (choose_next_try(t, held->error)) {
		TALLOC_FREE(t->held);
		return;
	}
	fast_count(t->session, FAST_UNLOCKED_SEARCHES,
		   fast_lock_state(t->session->lock) == FAST_LOCK_DEFERRED);
	end(t);
	if (t->down != NULL) {
		fast_replies_finish(held, t->req);
	} else {
		/* The caller refused a reply. */
		ldb_module_done(t->req, NULL, NULL, held->error);
	}
}

static int run_try(struct tries *t)
{
	struct fast_session *session = t->session;
	const enum fast_try try = t->request.try;
	int ret = LDB_SUCCESS;

	if (try != FAST_TRY_UNLOCKED) {
		ret = fast_lock_renew(session->lock, session->stack.gate);
	}
	if (ret != LDB_SUCCESS) {
		return ret;
	}
	if (try != FAST_TRY_STOCK) {
		fast_request_hold_schema(&t->request);
		fast_upkeep_before_search(session);
	}
	if (try != FAST_TRY_UNLOCKED) {
		return start_locked_try(t);
	}
	run_unlocked_try(t);
	return LDB_SUCCESS;
}

static int run_tries(struct tries *t)
{
	for (;;) {
		const enum fast_try try = t->request.try;
		int ret = LDB_SUCCESS;

		if (try != t->class.first_try) {
			ldb_reset_err_string(t->session->ldb);
		}
		ret = run_try(t);
		/* This try's error is void if another has been chosen. */
		if (t->request.try != try) {
			continue;
		}
		if (ret != LDB_SUCCESS) {
			fast_request_end(&t->request);
		}
		return ret;
	}
}

static bool add_carrier(struct tries *t)
{
	struct fast_carrier *carrier =
		fast_carrier_new(t, t->req, t->req->controls, false);

	if (carrier == NULL) {
		return false;
	}
	t->controls = carrier->controls;
	carrier->pb.request = &t->request;
	return true;
}

int fast_tries_start(struct fast_session *session, struct ldb_request *req)
{
	struct tries *t = talloc(req, struct tries);
	struct fast_checking *checking = NULL;

	if (t == NULL) {
		return fast_pass_on(session, req);
	}
	*t = (struct tries){
		.session = session,
		.class = fast_classify(session, req),
		.req = req,
		.controls = req->controls,
	};
	if (t->class.is_carried && !add_carrier(t)) {
		return fast_pass_on(session, req);
	}
	if (t->class.options != NULL) {
		t->options = *t->class.options;
	}
	checking = t->class.checking;
	if (checking != NULL && checking->is_copy) {
		t->request.copy = checking;
	} else if (fast_search_is_reported(session, req)) {
		t->started = checking != NULL ? checking->started
					      : fast_clock(CLOCK_MONOTONIC);
	}
	t->request.try = t->class.first_try;
	t->request.uses_default_callback =
		t->request.copy != NULL || fast_uses_default_callback(req);
	t->request.has_parts = t->class.has_parts;
	t->request.is_repeatable = t->class.is_repeatable;
	fast_request_begin(&t->request, session);
	talloc_set_destructor(t, destroy);
	return run_tries(t);
}

int fast_pass_on(struct fast_session *session, struct ldb_request *req)
{
	const struct fast_checking *checking = fast_checking_of(req);
	int ret = LDB_SUCCESS;

	/* Without a request, it could open or move a cursor. */
	if (checking != NULL && checking->is_copy) {
		return LDB_ERR_OPERATIONS_ERROR;
	}
	ret = fast_lock_renew(session->lock, session->stack.gate);
	return ret != LDB_SUCCESS ? ret
				  : ldb_next_request(session->stack.gate, req);
}
