/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The top module. It notices `enable` and `disable`, times searches, and runs
 * a search again if its deferred lock was spoiled (see db/lock.h), or if
 * ldb-fast gave up on it before the caller had a reply.
 */
#include "modules/gate/gate.h"

#include "ldb-fast/db/lock.h"
#include "ldb-fast/stats/slowlog.h"
#include "modules/gate/check.h"
#include "modules/modules.h"

/* A longer answer is worth a real lock, and is not held back. */
#define HELD_MAX 64

void fast_run_report(const struct fast_run *run)
{
	struct fast_context *ctx = run->ctx;
	const struct fast_settings *settings = ctx->settings;
	const struct ldb_search *asked = &run->req->op.search;
	const struct fast_tally *tally = &ctx->tally;
	struct fast_search_report report;
	char *path = NULL;

	if (run->started == 0 || ctx->shared == NULL) {
		return;
	}
	report = (struct fast_search_report){
		.tree = asked->tree,
		.base = asked->base,
		.scope = asked->scope,
		.nanoseconds = fast_clock(CLOCK_MONOTONIC) - run->started,
		.entries_read = tally->entries_read,
		.entries_returned = run->entries,
		.fallback = tally->fallback,
		.unindexed =
			tally->unindexed[0] == '\0' ? NULL : tally->unindexed,
	};
	if (settings->top) {
		fast_top_record(ctx->shared->top, &report);
	}
	if (settings->slow_ms == 0 ||
	    report.nanoseconds / 1000000 < settings->slow_ms) {
		return;
	}
	path = settings->slow_log != NULL
		       ? talloc_strdup(run, settings->slow_log)
		       : talloc_asprintf(run, "%s/slow.log", ctx->directory);
	if (path != NULL) {
		fast_slowlog_write(path, &ctx->owner, &report,
				   fast_fallback_name(tally->fallback),
				   settings->slow_values);
	}
}

/* Whether we made the search fail, and stock can still answer it. */
static bool has_way_back(const struct fast_run *run, int error)
{
	return error == LDB_ERR_OPERATIONS_ERROR &&
	       run->ctx->lock.given_up != FAST_ANSWERED && !run->replied &&
	       !run->again &&
	       fast_is_repeatable(run->req, run->ctx->tally.paged);
}

static void start_afresh(struct fast_run *run)
{
	struct fast_context *ctx = run->ctx;

	run->entries = 0;
	run->again = ctx->lock.given_up != FAST_ANSWERED;
	fast_options_restore(&run->options);
	ctx->tally = (struct fast_tally){0};
	ldb_reset_err_string(ctx->ldb);
}

static int stream(struct fast_run *run);

static int on_streamed(struct ldb_request *down, struct ldb_reply *ares)
{
	struct fast_run *run = down->context;
	FAST_INSIDE(run->ctx->watch, "gate_streamed");

	/* Some of Samba's modules complete a request that has failed, again. */
	if (down != run->down) {
		return LDB_ERR_OPERATIONS_ERROR;
	}
	if (!fast_reply_is_last(ares)) {
		run->entries += ares->type == LDB_REPLY_ENTRY;
		run->replied = true;
		return fast_request_forward(run->req, ares);
	}
	run->down = NULL;
	if (ares != NULL && has_way_back(run, ares->error)) {
		/* If the second try fails, it has completed the request. */
		start_afresh(run);
		stream(run);
		return LDB_ERR_OPERATIONS_ERROR;
	}
	fast_run_report(run);
	return fast_request_forward(run->req, ares);
}

static int stream(struct fast_run *run)
{
	struct ldb_request *req = run->req;
	const bool again = run->again;
	int ret = LDB_SUCCESS;

	run->down = fast_request_like(run, run->ctx->ldb, req, req->controls,
				      run, on_streamed);
	ret = ldb_next_request(run->ctx->gate,
			       run->down != NULL ? run->down : req);
	/* The first try's error is void once a second has begun. */
	return ret != LDB_SUCCESS && run->again != again ? LDB_SUCCESS : ret;
}

static int on_held(struct ldb_request *down, struct ldb_reply *ares)
{
	struct fast_run *run = down->context;
	struct fast_replies *held = run->held;
	struct fast_lock *lock = &run->ctx->lock;
	int ret = LDB_SUCCESS;
	FAST_INSIDE(run->ctx->watch, "gate_held");

	/* After a refusal, some of Samba's modules complete the request. */
	if (held == NULL) {
		return ldb_request_get_status(down);
	}
	if (fast_reply_is_last(ares)) {
		return fast_replies_add(held, down, ares);
	}
	run->entries += ares->type == LDB_REPLY_ENTRY;
	if (held->count == HELD_MAX) {
		fast_lock_settle(run->ctx);
	}
	if (lock->spoiled) {
		return ldb_request_done(down, LDB_ERR_BUSY);
	}
	if (fast_replies_add(held, down, ares) != LDB_SUCCESS) {
		return fast_give_up(run->ctx, FAST_FALLBACK_MEMORY);
	}
	run->replied |= !lock->deferred;
	if (!lock->deferred) {
		ret = fast_replies_flush(held, run->req);
	}
	if (ret != LDB_SUCCESS) {
		run->held = NULL;
		return ldb_request_done(down, ret);
	}
	return LDB_SUCCESS;
}

/* ldb's own callback and the LDAP server's only keep what they are given. */
static bool may_attempt(struct ldb_request *req)
{
	const struct ldb_request *caller =
		talloc_get_type(talloc_parent(req), struct ldb_request);

	return caller != NULL &&
	       (caller->callback == ldb_search_default_callback ||
		ldb_req_is_untrusted(req)) &&
	       fast_controls_are_plain(req->controls);
}

/* Runs the search under the deferred lock. True if that completed it. */
static bool attempt(struct fast_run *run)
{
	struct fast_context *ctx = run->ctx;
	struct ldb_request *req = run->req;
	struct fast_replies *held = talloc_zero(run, struct fast_replies);
	struct ldb_request *down =
		held == NULL ? NULL
			     : fast_request_like(held, ctx->ldb, req,
						 req->controls, run, on_held);

	if (down == NULL) {
		return false;
	}
	run->held = held;
	ctx->lock.attempt = down;
	fast_replies_wait(held, ctx->gate, down);
	ctx->lock.attempt = NULL;
	if (ctx->lock.spoiled) {
		/* That alone makes entries unreadable, and is no reason for
		 * stock. */
		ctx->lock.given_up = FAST_ANSWERED;
	}
	if (ctx->lock.spoiled || has_way_back(run, held->error)) {
		talloc_free(held);
		start_afresh(run);
		return false;
	}
	fast_count(ctx, FAST_UNLOCKED_SEARCHES, ctx->lock.deferred);
	fast_run_report(run);
	if (run->held != NULL) {
		fast_replies_finish(held, req);
	} else {
		ldb_module_done(req, NULL, NULL, held->error);
	}
	return true;
}

/* Locking afresh lets Samba's modules see the new state, a schema included. */
static int lock_for_real(struct fast_context *ctx)
{
	const enum fast_fallback given_up = ctx->lock.given_up;
	int ret = LDB_SUCCESS;

	if (!fast_lock_settle(ctx) && ctx->lock.depth == 1) {
		ldb_next_read_unlock(ctx->gate);
		ret = ldb_next_read_lock(ctx->gate);
		ctx->lock.lost = ret != LDB_SUCCESS;
		ctx->lock.given_up = ctx->lock.lost ? FAST_ANSWERED : given_up;
	}
	return ret;
}

static struct fast_run *new_run(struct fast_context *ctx,
				struct ldb_request *req)
{
	const struct fast_settings *settings = ctx->settings;
	struct fast_run *run = talloc_zero(req, struct fast_run);

	if (run == NULL) {
		return NULL;
	}
	run->ctx = ctx;
	run->req = req;
	run->options = fast_options_save(req);
	if ((settings->top || settings->slow_ms > 0) && !ctx->observer &&
	    !ldb_dn_is_special(req->op.search.base)) {
		run->started = fast_clock(CLOCK_MONOTONIC);
	}
	ctx->tally = (struct fast_tally){0};
	return run;
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_context *ctx = ldb_module_get_private(module);
	struct fast_run *run = NULL;
	bool sampled = false;
	int ret = LDB_SUCCESS;

	if (ctx->checking) {
		return fast_check_pass(ctx, req);
	}
	if (ctx->lock.depth != 1 || ctx->lock.attempt != NULL) {
		return ldb_next_request(module, req);
	}
	if (ctx->shared != NULL && !ctx->dbs->writing) {
		run = new_run(ctx, req);
	}
	sampled = run != NULL && fast_check_is_due(ctx, req);
	if (run != NULL && !sampled && ctx->lock.deferred &&
	    !ctx->lock.spoiled && may_attempt(req) && attempt(run)) {
		return LDB_SUCCESS;
	}
	ret = lock_for_real(ctx);
	if (ret != LDB_SUCCESS) {
		return ret;
	}
	if (sampled) {
		fast_check(ctx, req);
	}
	return run != NULL ? stream(run) : ldb_next_request(module, req);
}

static int on_lock(struct ldb_module *module)
{
	struct fast_context *ctx = ldb_module_get_private(module);

	if (ctx->lock.depth == 0 && !ctx->dbs->writing) {
		fast_context_refresh(ctx, false);
		ctx->lock.may_defer = ctx->lock.deferrable &&
				      !ctx->incomplete &&
				      fast_context_serves(ctx);
	}
	return ldb_next_read_lock(module);
}

static int on_unlock(struct ldb_module *module)
{
	struct fast_context *ctx = ldb_module_get_private(module);

	if (ctx->lock.lost && ctx->lock.depth == 0) {
		ctx->lock.lost = false;
		return LDB_SUCCESS;
	}
	return ldb_next_read_unlock(module);
}

static int on_start(struct ldb_module *module)
{
	struct fast_context *ctx = ldb_module_get_private(module);
	int ret = ldb_next_start_trans(module);

	/* After the lock, so that no build can begin unseen. */
	if (ret == LDB_SUCCESS && ctx->lock.depth == 0) {
		fast_context_refresh(ctx, ctx->shared == NULL);
	}
	return ret;
}

static int on_init(struct ldb_module *module)
{
	int ret = ldb_next_init(module);

	if (ret == LDB_SUCCESS) {
		fast_stack_arrange(ldb_module_get_private(module));
	}
	return ret;
}

const struct ldb_module_ops fast_gate_ops = {
	.name = "fast_gate",
	.init_context = on_init,
	.search = on_search,
	.start_transaction = on_start,
	.read_lock = on_lock,
	.read_unlock = on_unlock,
};
