/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Verify mode, shadow mode and the sampled check: one search, both ways. */
#include "modules/gate/gate.h"

#include "ldb-fast/check/compare.h"

#define SHADOW_SAMPLE 10

/* A cursor can't be read twice, and a notification never ends. */
bool fast_is_repeatable(struct ldb_request *req, bool page_failed)
{
	static const char *const stateful[] = {
		LDB_CONTROL_VLV_REQ_OID,
		LDB_CONTROL_DIRSYNC_OID,
		LDB_CONTROL_DIRSYNC_EX_OID,
		LDB_CONTROL_NOTIFICATION_OID,
	};

	if (!page_failed &&
	    ldb_request_get_control(req, LDB_CONTROL_PAGED_RESULTS_OID)) {
		return false;
	}
	for (size_t i = 0; i < FAST_ARRAY_SIZE(stateful); i++) {
		if (ldb_request_get_control(req, stateful[i]) != NULL) {
			return false;
		}
	}
	return true;
}

/* The root DSE holds the time of day. */
static bool is_comparable(struct ldb_request *req)
{
	struct ldb_dn *base = req->op.search.base;

	return fast_is_repeatable(req, false) && !ldb_dn_is_special(base) &&
	       !(req->op.search.scope == LDB_SCOPE_BASE &&
		 ldb_dn_is_null(base));
}

bool fast_run_is_sampled(struct fast_context *ctx, struct ldb_request *req)
{
	uint64_t one_in = ctx->settings->check_sample;

	if (ctx->mode == FAST_MODE_VERIFY) {
		one_in = 1;
	} else if (ctx->mode == FAST_MODE_SHADOW && one_in == 0) {
		one_in = SHADOW_SAMPLE;
	}
	return one_in != 0 && ctx->trace == NULL && fast_context_is_on(ctx) &&
	       fast_context_is_ready(ctx) && is_comparable(req) &&
	       ctx->shared->control->sampled++ % one_in == 0;
}

/* Modules note in a control that they have dealt with it. */
static struct ldb_control *copy_control(TALLOC_CTX *mem_ctx,
					const struct ldb_control *control)
{
	struct ldb_control *copy = talloc(mem_ctx, struct ldb_control);
	const struct ldb_search_options_control *options = NULL;
	struct ldb_search_options_control *own = NULL;

	if (copy == NULL) {
		return NULL;
	}
	*copy = *control;
	if (control->oid == NULL ||
	    strcmp(control->oid, LDB_CONTROL_SEARCH_OPTIONS_OID) != 0) {
		return copy;
	}
	options = talloc_get_type(control->data,
				  struct ldb_search_options_control);
	if (options != NULL) {
		own = talloc(copy, struct ldb_search_options_control);
		if (own == NULL) {
			return NULL;
		}
		*own = *options;
	}
	copy->data = own;
	return copy;
}

static struct ldb_request *copy_request(struct fast_replies *replies,
					const struct fast_run *run)
{
	struct ldb_control **given = run->req->controls;
	struct ldb_control **controls = NULL;
	unsigned count = 0;

	while (given != NULL && given[count] != NULL) {
		count++;
	}
	controls = talloc_zero_array(replies, struct ldb_control *, count + 1);
	for (unsigned i = 0; controls != NULL && i < count; i++) {
		controls[i] = copy_control(controls, given[i]);
		if (controls[i] == NULL) {
			return NULL;
		}
	}
	return controls == NULL
		       ? NULL
		       : fast_request_like(replies, run->ctx->ldb, run->req,
					   given == NULL ? NULL : controls,
					   replies, fast_replies_callback);
}

static void report(const struct fast_run *run, const char *difference)
{
	struct fast_context *ctx = run->ctx;
	char *shape = fast_shape_text(NULL, run->req->op.search.tree, false);
	const char *text = shape != NULL ? shape : "a search";

	fast_count(ctx, FAST_MISMATCHES, 1);
	if (ctx->mode == FAST_MODE_VERIFY) {
		(void)fprintf(stderr, "ldb-fast: MISMATCH in %s for %s: %s\n",
			      ctx->path, text, difference);
	} else {
		ldb_debug(ctx->ldb, LDB_DEBUG_FATAL,
			  "ldb-fast: MISMATCH in %s for %s: %s", ctx->path,
			  text, difference);
	}
	if (ctx->mode == FAST_MODE_SERVE) {
		fast_context_switch_off(ctx, FAST_OFF_MISMATCH);
	}
	talloc_free(shape);
}

static void run_one_way(struct fast_context *ctx, struct fast_replies *replies,
			struct ldb_request *req, bool on_stock)
{
	bool suspended = ctx->suspended;

	ldb_reset_err_string(ctx->ldb);
	ctx->suspended = on_stock;
	ctx->checking = true;
	fast_replies_wait(replies, ctx->gate, req);
	ctx->checking = false;
	ctx->suspended = suspended;
}

bool fast_run_checked(struct fast_run *run)
{
	struct fast_context *ctx = run->ctx;
	struct fast_replies *ours = talloc_zero(run, struct fast_replies);
	struct fast_replies *stock = talloc_zero(run, struct fast_replies);
	struct ldb_request *first =
		ours == NULL ? NULL : copy_request(ours, run);
	struct ldb_request *second = NULL;
	const char *difference = NULL;

	if (stock != NULL && first != NULL) {
		second = fast_request_like(stock, ctx->ldb, run->req,
					   run->req->controls, stock,
					   fast_replies_callback);
	}
	if (second == NULL) {
		return false;
	}
	run_one_way(ctx, ours, first, false);
	run_one_way(ctx, stock, second, true);
	if (stock->incomplete) {
		/* The search starts again, and its replies are not held. */
		fast_give_up(ctx, FAST_FALLBACK_MEMORY);
		fast_options_restore(&run->options);
		talloc_free(ours);
		talloc_free(stock);
		return false;
	}
	/* A known failure is no wrong answer, but a test run should show it. */
	if (ctx->tally.answered > 0 && !ours->incomplete &&
	    (ctx->lock.given_up == FAST_ANSWERED ||
	     ctx->mode == FAST_MODE_VERIFY)) {
		fast_count(ctx, FAST_CHECKS, 1);
		difference = fast_replies_difference(ours, stock, ours,
						     ctx->tally.walked_chain);
	}
	if (difference != NULL) {
		report(run, difference);
	}
	talloc_free(ours);
	for (size_t i = 0; i < stock->count; i++) {
		run->entries += stock->items[i]->type == LDB_REPLY_ENTRY;
	}
	fast_run_report(run);
	fast_replies_finish(stock, run->req);
	return true;
}
