/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/answer/deliver.h"

#include <tevent.h>

#include "ldb-fast/inject/wrong.h"
#include "ldb-fast/snapshot/message.h"
#include "ldb-fast/request/carrier.h"
#include "modules/answer/judge.h"
#include "modules/answer/outcome.h"

/* Results of send_all() that are no ldb code. */
#define ABANDONED (-1)
#define UNREADABLE (-2)

#define CACHE_LINE 64

struct delivery {
	struct ldb_module *module;
	struct fast_search *search;
	uint64_t serial;
	bool *freed;
};

static int destroy(struct delivery *d)
{
	if (d->freed != NULL) {
		*d->freed = true;
	}
	fast_search_free(d->search);
	return 0;
}

static void tell_upper(const struct fast_search *search,
		       const struct ldb_message *msg,
		       const struct fast_row *row)
{
	for (struct fast_pblock *up = search->pb.upper; up != NULL;
	     up = up->upper) {
		up->sent_message = msg;
		up->sent_row = row;
	}
}

/* Leaves the marks that the redaction callback would have. */
static void mark(const struct fast_plan *plan, const struct fast_hit *hit,
		 struct ldb_message *msg)
{
	for (unsigned i = 0; i < msg->num_elements; i++) {
		struct ldb_message_element *el = &msg->elements[i];
		uint64_t bit = fast_plan_bit(plan, fast_name(el->name));

		if (bit != 0) {
			el->flags |= LDB_FLAG_INTERNAL_ACCESS_CHECKED;
		}
		if ((bit & hit->hidden) != 0) {
			fast_mark_inaccessible(el);
		}
	}
}

static bool is_wrong(const struct fast_plan *plan, const char *how)
{
	return fast_inject_wrong(how) && plan->scope->kind != LDB_SCOPE_BASE &&
	       plan->hit_count > 1;
}

static struct ldb_message *build(struct delivery *d,
				 const struct fast_plan *plan,
				 const struct fast_hit *hit)
{
	const struct fast_pblock *pb = &d->search->pb;
	const struct fast_builder *builder = pb->builder;
	struct fast_entry *entry = pb->entry;
	struct ldb_message *msg = NULL;

	fast_entry_select(entry, &hit->row);
	msg = builder != NULL ? builder->build(d, entry, builder)
			      : fast_entry_message(d, entry, NULL);
	if (msg != NULL && builder == NULL) {
		fast_message_keep(msg, pb->req->op.search.attrs);
	}
	if (msg != NULL && plan->checked_count > 0) {
		mark(plan, hit, msg);
	}
	if (is_wrong(plan, "value") && msg != NULL && msg->num_elements > 0) {
		msg->num_elements--;
	}
	return msg;
}

/* A reply may have ended the lock, or begun a transaction. */
static bool is_readable(const struct delivery *d)
{
	return d->search->snapshot->serial == d->serial &&
	       !d->search->snapshot->backend->writing;
}

/* Sorted hits lie all over memory, so the next two are fetched ahead. */
static void expect(const struct fast_search *search, const struct fast_hit *hit)
{
	if (hit == NULL) {
		return;
	}
	fast_entry_expect(search->pb.entry, &hit->row);
	for (size_t at = 0; hit->next != NULL && at < sizeof(*hit);
	     at += CACHE_LINE) {
		__builtin_prefetch((const char *)hit->next + at);
	}
}

/* Where the indexes only narrow, the hits are no more than candidates. */
static int send_judged(struct delivery *d, const bool *freed)
{
	struct fast_search *search = d->search;
	const struct fast_plan *plan = search->pb.plan;
	struct ldb_request *req = search->pb.req;

	for (const struct fast_hit *hit = plan->hits; hit; hit = hit->next) {
		struct ldb_message *msg = NULL;
		int ret = LDB_SUCCESS;

		if (!is_readable(d)) {
			return UNREADABLE;
		}
		if (fast_search_is_late(search)) {
			return LDB_ERR_TIME_LIMIT_EXCEEDED;
		}
		ret = fast_judge_by_stock(d, d->module, plan, &hit->row, &msg);
		/* The in-chain rule met a hop that the caller can't see. */
		if (ret == LDB_ERR_NO_SUCH_OBJECT && search->has_chain) {
			ldb_reset_err_string(search->session->ldb);
		} else if (ret == LDB_ERR_NO_SUCH_OBJECT) {
			return UNREADABLE;
		} else if (ret == LDB_ERR_TIME_LIMIT_EXCEEDED) {
			return ret;
		} else if (ret != LDB_SUCCESS) {
			/* As ldb_kv_search_full() ends on a failed match. */
			return LDB_ERR_OPERATIONS_ERROR;
		}
		if (msg == NULL) {
			continue;
		}
		search->returned++;
		ret = ldb_module_send_entry(req, msg, NULL);
		if (*freed || ret != LDB_SUCCESS) {
			return ABANDONED;
		}
	}
	return plan->result;
}

static int send_all(struct delivery *d, const bool *freed)
{
	struct fast_search *search = d->search;
	const struct fast_plan *plan = search->pb.plan;
	const bool is_listed = plan->listing != NULL &&
			       plan->hit_count >= plan->listing->send_below;

	if (plan->listing != NULL) {
		plan->listing->sent = !is_listed;
	}
	for (const struct fast_hit *hit = plan->hits; hit; hit = hit->next) {
		struct ldb_message *msg = NULL;
		int ret = LDB_SUCCESS;

		if (!is_readable(d)) {
			return UNREADABLE;
		}
		if (fast_search_is_late_at(search, search->returned)) {
			return LDB_ERR_TIME_LIMIT_EXCEEDED;
		}
		if (is_wrong(plan, "missing") && hit->row.id % 2 == 1) {
			continue;
		}
		if (is_listed && hit->has_guid) {
			if (!fast_guids_add(plan->listing->found, hit->guid,
					    hit->row.id)) {
				return fast_give_up(search->session,
						    FAST_FALLBACK_MEMORY);
			}
			search->returned++;
			continue;
		}
		msg = build(d, plan, hit);
		if (msg == NULL) {
			return UNREADABLE;
		}
		expect(search, hit->next);
		tell_upper(search, msg, &hit->row);
		search->returned++;
		ret = ldb_module_send_entry(search->pb.req, msg, NULL);
		if (*freed || ret != LDB_SUCCESS) {
			return ABANDONED;
		}
	}
	if (plan->result == LDB_ERR_NO_SUCH_OBJECT && !plan->scope->has_row) {
		ldb_asprintf_errstring(
			search->session->ldb, "No such Base DN: %s",
			ldb_dn_get_linearized(search->pb.req->op.search.base));
	}
	return plan->result;
}

static void run(struct tevent_context *ev, struct tevent_timer *timer,
		struct timeval now, void *data)
{
	struct delivery *d = data;
	struct fast_search *search = d->search;
	const struct fast_plan *plan = search->pb.plan;
	struct ldb_request *req = search->pb.req;
	struct ldb_module *module = d->module;
	bool freed = false;
	int ret = LDB_SUCCESS;

	d->freed = &freed;
	ldb_request_set_state(req, LDB_ASYNC_PENDING);
	ret = search->only_narrows ? send_judged(d, &freed)
				   : send_all(d, &freed);
	if (freed) {
		return;
	}
	tell_upper(search, NULL, NULL);
	if (ret == UNREADABLE && search->returned == 0) {
		fast_search_refuse(search, FAST_FALLBACK_STORE, NULL);
		d->search = NULL;
		talloc_free(d);
		fast_hand_to_stock(module, req, search);
		return;
	}
	if (ret == UNREADABLE) {
		ret = fast_give_up(search->session, FAST_FALLBACK_STORE);
	}
	if (plan->page != NULL && ret == LDB_SUCCESS) {
		plan->page->taken = plan->candidates.count;
	}
	fast_account(search);
	talloc_free(d);
	if (ret != ABANDONED && ldb_request_get_status(req) == LDB_SUCCESS) {
		ldb_module_done(req, NULL, NULL, ret);
	}
}

bool fast_deliver(struct ldb_module *module, struct fast_search *search)
{
	struct ldb_request *req = search->pb.req;
	struct delivery *d = talloc_zero(req, struct delivery);

	if (d == NULL ||
	    tevent_add_timer(ldb_handle_get_event_context(req->handle), d,
			     (struct timeval){0}, run, d) == NULL) {
		talloc_free(d);
		return false;
	}
	*d = (struct delivery){
		.module = module,
		.search = search,
		.serial = search->snapshot->serial,
	};
	talloc_set_destructor(d, destroy);
	return true;
}
