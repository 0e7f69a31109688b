/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/search/search.h"

#include "ldb-fast/db/view.h"
#include "ldb-fast/search/link.h"
#include "ldb-fast/search/trace.h"

#define BUDGET_BASE 1000000U
#define BUDGET_PER_ENTRY 64U

bool fast_search_is_late(const struct fast_search *search)
{
	const struct ldb_request *req = search->pb->req;

	if (fast_tally_is_late(&search->db->ctx->tally)) {
		return true;
	}
	return req->timeout > 0 && time(NULL) >= req->starttime + req->timeout;
}

static void read_controls(struct fast_search *search)
{
	struct ldb_control **controls = search->pb->req->controls;

	for (size_t i = 0; controls != NULL && controls[i] != NULL; i++) {
		const struct ldb_control *control = controls[i];
		const struct fast_link *link = fast_link_in(control);

		if (link != NULL) {
			search->pb->upper = link->pb;
			search->ours_only = control->critical != 0;
		} else if (control->critical != 0) {
			fast_search_refuse(search, FAST_FALLBACK_CONTROL,
					   control->oid);
		}
	}
}

static enum fast_fallback admit(const struct fast_search *search)
{
	const struct ldb_request *req = search->pb->req;
	struct fast_context *ctx = search->db->ctx;

	/* What stock makes of these depends on its own plan. */
	if (req->starttime == 0 || req->timeout <= 0 ||
	    req->op.search.tree == NULL || fast_search_is_late(search)) {
		return FAST_NOT_OURS;
	}
	if (!fast_context_is_on(ctx)) {
		return FAST_FALLBACK_OFF;
	}
	if (ctx->suspended) {
		return ctx->mode == FAST_MODE_SHADOW ? FAST_FALLBACK_OFF
						     : FAST_NOT_OURS;
	}
	if (ctx->lock.given_up != FAST_ANSWERED) {
		return ctx->lock.given_up;
	}
	return fast_view_begin(search->db);
}

static struct fast_search *start(struct fast_db *db, struct ldb_request *req)
{
	struct fast_search *search = fast_block_get(sizeof(*search));
	struct fast_context *ctx = db->ctx;

	if (search == NULL) {
		return NULL;
	}
	*search = (struct fast_search){
		.db = db,
		.pb = fast_pblock_new(req),
	};
	if (search->pb == NULL ||
	    !fast_pblock_set_trace(search->pb, ctx->trace)) {
		fast_search_free(search);
		return NULL;
	}
	if (ctx->trace != NULL) {
		search->started = fast_clock(CLOCK_MONOTONIC);
	}
	search->reason = admit(search);
	read_controls(search);
	search->budget = BUDGET_BASE + BUDGET_PER_ENTRY * db->view.meta.entries;
	return search;
}

struct fast_search *fast_search_take(struct fast_db *db,
				     struct ldb_request *req)
{
	struct fast_search *search = db->search;

	if (search != NULL) {
		db->search = NULL;
		return search;
	}
	if (db->ctx->shared == NULL || !fast_db_has_store(db) ||
	    ldb_dn_is_special(req->op.search.base) ||
	    (req->op.search.scope == LDB_SCOPE_BASE &&
	     ldb_dn_is_null(req->op.search.base))) {
		return NULL;
	}
	return start(db, req);
}

int fast_search_pass(struct ldb_module *module, struct ldb_request *req,
		     struct fast_search *search)
{
	if (search != NULL) {
		search->db->search = search;
	}
	return ldb_next_request(module, req);
}

void fast_search_account(struct fast_search *search)
{
	struct fast_context *ctx = search->db->ctx;
	bool base = search->pb->req->op.search.scope == LDB_SCOPE_BASE;

	/* A refused search of this kind comes again, the stock way. */
	if (search->reason == FAST_NOT_OURS || ctx->lock.spoiled ||
	    (search->reason != FAST_ANSWERED && search->ours_only)) {
		return;
	}
	if (search->reason == FAST_ANSWERED) {
		fast_count(ctx,
			   base ? FAST_BASE_SEARCHES : FAST_SCOPED_SEARCHES, 1);
		fast_count(ctx, FAST_ENTRIES_READ, search->entries_read);
		fast_count(ctx, FAST_ENTRIES_RETURNED, search->returned);
		ctx->tally.answered++;
		ctx->tally.entries_read += search->entries_read;
	} else if (ctx->shared != NULL) {
		ctx->shared->control->fallbacks[search->reason] +=
			!ctx->observer;
		ctx->tally.fallback = search->reason;
	}
	if (ctx->trace != NULL &&
	    fast_pblock_get_trace(search->pb) == ctx->trace) {
		fast_trace_add(ctx->trace, search);
	}
}

void fast_search_free(struct fast_search *search)
{
	if (search != NULL) {
		fast_table_free(&search->terms);
		fast_arena_free(&search->arena);
		fast_pblock_free(search->pb);
		fast_block_put(search, sizeof(*search));
	}
}

void *fast_search_alloc(struct fast_search *search, size_t size)
{
	void *memory = fast_arena_zero(&search->arena, size);

	if (memory == NULL) {
		fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
	}
	return memory;
}

void fast_search_check_store(struct fast_search *search)
{
	enum fast_fallback reason = fast_view_check(search->db);

	if (reason != FAST_ANSWERED) {
		search->reason = reason;
	}
}
