/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The top module. It makes each caller's search one request (session/request.h)
 * and runs its tries, has it checked when that is due, and times it. It also
 * times transactions, and notices `enable` and `disable`.
 *
 * Why a second try is safe. It is made only while the caller has had no reply,
 * so the caller sees one try's replies and no other's. The first try leaves no
 * trace: a search that keeps state in Samba's modules is never repeated, the
 * search options that the partition module clears are put back, and no verdict
 * or cached entry is kept from an invalidated lock. The lock is then released
 * and taken again through the whole stack, so that Samba's modules load the new
 * state, its schema included, as they would for a new request. That is done
 * only between tries, when nothing of the first is left on the C stack, which
 * is why the unlocked try is waited for here. The tries are in a fixed order
 * and none is made twice, so the loop ends.
 */
#include "modules/modules.h"

#include "ldb-fast/maintain/upkeep.h"
#include "ldb-fast/request/controls.h"
#include "ldb-fast/request/forward.h"
#include "ldb-fast/request/replies.h"
#include "ldb-fast/util/assert.h"
#include "modules/gate/check.h"
#include "modules/gate/mark.h"
#include "modules/gate/report.h"

/* A longer answer is worth a real lock, and is not held back. */
#define HELD_MAX 64

/* A request, and the caller's side of it. It is a talloc child of req. */
struct passage {
	struct fast_request request;
	struct fast_session *session;
	struct ldb_request *req;
	struct fast_options options;
	struct fast_replies *held; /* the unlocked try's */
	bool replied; /* the caller has had an entry or a referral */
	bool checked; /* against stock, before its first try */
	uint64_t entries;
	uint64_t started; /* 0 unless it is being timed */
	struct fast_trial trial;
};

static int destroy(struct passage *p)
{
	fast_request_end(&p->request);
	return 0;
}

/* Call it before the last reply, in which the caller may search again. */
static void end(struct passage *p)
{
	fast_note_saving(p->session, p->req, &p->trial, p->entries);
	if (p->started != 0) {
		fast_report_search(
			p->session, p->req, &p->request.tally, p->entries,
			fast_clock(CLOCK_MONOTONIC) - p->started, p->checked);
	}
	fast_request_end(&p->request);
}

/* After a try that ended in this result, moves on to the next if one is due. */
static bool choose_next_try(struct passage *p, int result)
{
	struct fast_request *request = &p->request;

	if (request->try == FAST_TRY_UNLOCKED &&
	    !fast_lock_is_valid(p->session->lock)) {
		/* That made entries unreadable, so to give up meant nothing. */
		request->outcome = FAST_ANSWERED;
		request->try = FAST_TRY_LOCKED;
	} else if (request->try != FAST_TRY_STOCK && !p->replied &&
		   request->outcome != FAST_ANSWERED &&
		   result == LDB_ERR_OPERATIONS_ERROR &&
		   fast_is_repeatable(p->req, request->tally.paged)) {
		request->try = FAST_TRY_STOCK;
	} else {
		return false;
	}
	request->tally = (struct fast_tally){0};
	p->entries = 0;
	fast_options_restore(&p->options);
	ldb_reset_err_string(p->session->ldb);
	return true;
}

/* Keeps a reply of the unlocked try, until the lock is real or the try ends. */
static int hold(struct passage *p, struct ldb_request *down,
		struct ldb_reply *ares)
{
	struct fast_lock *lock = p->session->lock;
	int ret = LDB_SUCCESS;

	if (fast_reply_is_last(ares)) {
		return fast_replies_add(p->held, down, ares);
	}
	if (p->held->count == HELD_MAX) {
		fast_lock_acquire(lock);
	}
	if (!fast_lock_is_valid(lock)) {
		return ldb_request_done(down, LDB_ERR_BUSY);
	}
	if (fast_replies_add(p->held, down, ares) != LDB_SUCCESS) {
		return fast_give_up(p->session, FAST_FALLBACK_MEMORY);
	}
	if (fast_lock_state(lock) == FAST_LOCK_DEFERRED) {
		return LDB_SUCCESS;
	}
	p->replied = true;
	ret = fast_replies_flush(p->held, p->req);
	FAST_ASSERT(ret != FAST_REPLIES_FREED); /* see may_go_unlocked() */
	if (ret != LDB_SUCCESS) {
		p->request.down = NULL;
		return ldb_request_done(down, ret);
	}
	return LDB_SUCCESS;
}

static int run_tries(struct passage *p);

static int on_reply(struct ldb_request *down, struct ldb_reply *ares)
{
	struct passage *p = down->context;

	/* Some of Samba's modules complete a request that has failed, again. */
	if (down != p->request.down) {
		int status = ldb_request_get_status(down);

		return status != LDB_SUCCESS ? status
					     : LDB_ERR_OPERATIONS_ERROR;
	}
	p->entries +=
		!fast_reply_is_last(ares) && ares->type == LDB_REPLY_ENTRY;
	if (p->request.try == FAST_TRY_UNLOCKED) {
		return hold(p, down, ares);
	}
	if (!fast_reply_is_last(ares)) {
		p->replied = true;
		return fast_forward_reply(p->req, ares);
	}
	p->request.down = NULL;
	if (ares != NULL && choose_next_try(p, ares->error)) {
		/* If that try fails, it has completed the request. */
		run_tries(p);
		return LDB_ERR_OPERATIONS_ERROR;
	}
	end(p);
	return fast_forward_reply(p->req, ares);
}

/* Locking afresh lets Samba's modules see the new state, a schema included. */
static int lock_for_real(struct fast_session *session)
{
	int ret = LDB_SUCCESS;

	if (fast_lock_acquire(session->lock) ||
	    fast_lock_depth(session->lock) != 1) {
		return LDB_SUCCESS;
	}
	ldb_next_read_unlock(session->stack.gate);
	ret = ldb_next_read_lock(session->stack.gate);
	if (ret != LDB_SUCCESS) {
		fast_lock_lose(session->lock);
	}
	return ret;
}

/* Its replies come to on_reply(), perhaps before this returns. */
static int start_locked_try(struct passage *p)
{
	struct fast_request *request = &p->request;
	const enum fast_try try = request->try;
	int ret = LDB_SUCCESS;

	request->down = fast_copy_search(p, p->session->ldb, p->req,
					 p->req->controls, p, on_reply);
	if (request->down == NULL) {
		fast_request_end(request);
		return ldb_next_request(p->session->stack.gate, p->req);
	}
	ret = ldb_next_request(p->session->stack.gate, request->down);
	if (ret == LDB_SUCCESS) {
		return ret;
	}
	/* This try's error is void once the next has begun. */
	if (request->try != try) {
		return LDB_SUCCESS;
	}
	fast_request_end(request);
	return ret;
}

/* True if that completed the request. Otherwise the next try is chosen. */
static bool run_unlocked_try(struct passage *p)
{
	struct fast_request *request = &p->request;
	struct fast_replies *held = talloc_zero(p, struct fast_replies);

	request->down =
		held == NULL ? NULL
			     : fast_copy_search(held, p->session->ldb, p->req,
						p->req->controls, p, on_reply);
	if (request->down == NULL) {
		request->try = FAST_TRY_LOCKED;
		return false;
	}
	p->held = held;
	fast_replies_wait(held, p->session->stack.gate, request->down);
	if (choose_next_try(p, held->error)) {
		TALLOC_FREE(p->held);
		return false;
	}
	fast_count(p->session, FAST_UNLOCKED_SEARCHES,
		   fast_lock_state(p->session->lock) == FAST_LOCK_DEFERRED);
	end(p);
	if (request->down != NULL) {
		fast_replies_finish(held, p->req);
	} else {
		/* The caller refused a reply. */
		ldb_module_done(p->req, NULL, NULL, held->error);
	}
	return true;
}

static int run_tries(struct passage *p)
{
	struct fast_request *request = &p->request;

	for (;;) {
		if (request->try != FAST_TRY_UNLOCKED) {
			int ret = lock_for_real(p->session);

			if (ret != LDB_SUCCESS) {
				fast_request_end(request);
				return ret;
			}
		}
		if (request->try != FAST_TRY_STOCK) {
			fast_request_hold_schema(request);
			fast_upkeep_before_search(p->session);
		}
		if (request->try != FAST_TRY_UNLOCKED) {
			return start_locked_try(p);
		}
		if (run_unlocked_try(p)) {
			return LDB_SUCCESS;
		}
	}
}

/* Our module keeps a new cursor only once its try is sure to stand. */
static bool can_be_taken_back(const struct fast_session *session,
			      const struct ldb_control *paging)
{
	const struct ldb_paged_control *paged =
		talloc_get_type(paging->data, struct ldb_paged_control);

	return fast_can(session, FAST_CAN_PAGE) && paged != NULL &&
	       paged->cookie_len == 0;
}

/*
 * ldb's own callback and the LDAP server's only keep what they are given. So
 * does that of dsdb_find_nc_root(), the one caller to ask for the partition.
 */
static bool may_go_unlocked(const struct fast_session *session,
			    struct ldb_request *req)
{
	const struct ldb_request *caller =
		talloc_get_type(talloc_parent(req), struct ldb_request);
	struct fast_controls controls;

	fast_controls_read(req->controls, &controls);
	if (caller == NULL ||
	    !fast_controls_within(&controls,
				  FAST_CONTROLS_DIRECT | FAST_CONTROL(PAGED))) {
		return false;
	}
	if (controls.of[FAST_CONTROL_PAGED] != NULL &&
	    !can_be_taken_back(session, controls.of[FAST_CONTROL_PAGED])) {
		return false;
	}
	return caller->callback == ldb_search_default_callback ||
	       ldb_req_is_untrusted(req) ||
	       (controls.of[FAST_CONTROL_CURRENT_PARTITION] != NULL &&
		req->op.search.scope == LDB_SCOPE_BASE);
}

static enum fast_try first_try(const struct fast_session *session,
			       struct ldb_request *req)
{
	if (session->mode == FAST_MODE_SHADOW) {
		return FAST_TRY_STOCK;
	}
	if (fast_lock_state(session->lock) == FAST_LOCK_DEFERRED &&
	    may_go_unlocked(session, req)) {
		return FAST_TRY_UNLOCKED;
	}
	return FAST_TRY_LOCKED;
}

static struct passage *begin(struct fast_session *session,
			     struct ldb_request *req, uint64_t started)
{
	struct passage *p = talloc_zero(req, struct passage);

	if (p == NULL || !fast_request_begin(&p->request, session, req)) {
		talloc_free(p);
		return NULL;
	}
	talloc_set_destructor(p, destroy);
	p->request.try = first_try(session, req);
	p->session = session;
	p->req = req;
	p->options = fast_options_save(req);
	p->started = started;
	return p;
}

static int pass_on(struct fast_session *session, struct ldb_request *req)
{
	int ret = lock_for_real(session);

	return ret != LDB_SUCCESS ? ret
				  : ldb_next_request(session->stack.gate, req);
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_session *session = ldb_module_get_private(module);
	struct fast_trial trial = {0};
	struct passage *p = NULL;
	uint64_t started = 0;
	bool checked = false;

	if (!fast_session_is_writing(session)) {
		fast_mark_name(session, req);
	}
	if (fast_is_checking(session)) {
		return fast_check_pass(session, req);
	}
	/* A search that is made during another is a part of that request. */
	if (fast_request_of(session) != NULL ||
	    fast_lock_depth(session->lock) != 1) {
		return ldb_next_request(module, req);
	}
	if (session->folder.map == NULL) {
		return pass_on(session, req);
	}
	if (fast_session_is_writing(session)) {
		/* Every other writer waits, so only a small one is checked. */
		if (req->op.search.scope == LDB_SCOPE_BASE &&
		    fast_check_is_due(session, req)) {
			fast_check(session, req);
		}
		return pass_on(session, req);
	}
	if (fast_search_is_reported(session, req)) {
		started = fast_clock(CLOCK_MONOTONIC);
	}
	checked = fast_check_is_due(session, req);
	if (checked) {
		int ret = lock_for_real(session);

		if (ret != LDB_SUCCESS) {
			return ret;
		}
		fast_upkeep_before_search(session);
		trial = fast_check(session, req);
	}
	p = begin(session, req, started);
	if (p == NULL) {
		return pass_on(session, req);
	}
	p->trial = trial;
	p->checked = checked;
	return run_tries(p);
}

static int on_lock(struct ldb_module *module)
{
	struct fast_session *session = ldb_module_get_private(module);

	if (fast_lock_depth(session->lock) == 0 &&
	    !fast_session_is_writing(session)) {
		fast_registry_check();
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

	fast_registry_check();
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
