/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Runs one search of a check. */
#include "modules/check/steps.h"

#include "ldb-fast/check/budget.h"
#include "ldb-fast/request/carrier.h"

/* Stock reads a page one entry at a time. */
#define PAGE_MAX 64

struct asking {
	struct fast_checking checking;
	struct fast_replies *replies;
	uint64_t first_reply_at;
};

static bool is(const struct ldb_control *control, const char *oid)
{
	return control->oid != NULL && strcmp(control->oid, oid) == 0;
}

static bool is_wanted(const struct ldb_control *control,
		      enum fast_manner manner)
{
	if (is(control, LDB_CONTROL_PAGED_RESULTS_OID) ||
	    is(control, LDB_CONTROL_VLV_REQ_OID)) {
		return manner == FAST_AS_ASKED;
	}
	if (is(control, LDB_CONTROL_ASQ_OID)) {
		return manner == FAST_AS_ASKED || manner == FAST_NO_PAGING;
	}
	return manner != FAST_AS_HOP;
}

static bool resize_page(const struct fast_check *check,
			struct ldb_control *control)
{
	const struct ldb_paged_control *given = control->data;
	struct ldb_paged_control *own =
		talloc(control, struct ldb_paged_control);

	if (own == NULL) {
		return false;
	}
	*own = *given;
	if (check->paging == FAST_FIRST_PAGE) {
		own->size = INT32_MAX;
	} else if (check->deadline != 0 && (unsigned)own->size > PAGE_MAX) {
		own->size = PAGE_MAX;
	}
	control->data = own;
	return true;
}

static bool open_new_view(struct ldb_control *control)
{
	struct ldb_vlv_req_control *own =
		talloc(control, struct ldb_vlv_req_control);

	if (own != NULL) {
		*own = *(const struct ldb_vlv_req_control *)control->data;
		own->ctxid_len = 0;
	}
	control->data = own;
	return own != NULL;
}

static bool copy_options(struct ldb_control *control)
{
	const struct ldb_search_options_control *given = talloc_get_type(
		control->data, struct ldb_search_options_control);
	struct ldb_search_options_control *own = NULL;

	if (given == NULL) {
		return true;
	}
	own = talloc(control, struct ldb_search_options_control);
	if (own != NULL) {
		*own = *given;
	}
	control->data = own;
	return own != NULL;
}

/* Modules note in a control that they have dealt with it. */
static struct ldb_control *copy_control(TALLOC_CTX *mem_ctx,
					const struct fast_check *check,
					const struct ldb_control *control)
{
	struct ldb_control *copy = talloc(mem_ctx, struct ldb_control);
	bool ok = true;

	if (copy == NULL) {
		return NULL;
	}
	*copy = *control;
	if (control == check->controls.of[FAST_CONTROL_PAGED]) {
		ok = resize_page(check, copy);
	} else if (control == check->controls.of[FAST_CONTROL_VLV]) {
		ok = open_new_view(copy);
	} else if (is(copy, LDB_CONTROL_SEARCH_OPTIONS_OID)) {
		ok = copy_options(copy);
	}
	return ok ? copy : NULL;
}

static bool copy_controls(const struct fast_check *check,
			  struct ldb_request *req, enum fast_manner manner)
{
	struct ldb_control **given = check->req->controls;
	unsigned count = 0;

	if (given == NULL) {
		return true;
	}
	while (given[count] != NULL) {
		count++;
	}
	req->controls = talloc_zero_array(req, struct ldb_control *, count + 1);
	for (count = 0; req->controls != NULL && *given != NULL; given++) {
		if (!is_wanted(*given, manner)) {
			continue;
		}
		req->controls[count] = copy_control(req, check, *given);
		if (req->controls[count++] == NULL) {
			return false;
		}
	}
	return req->controls != NULL;
}

static int on_reply(struct ldb_request *req, struct ldb_reply *ares)
{
	struct asking *a = req->context;
	const uint64_t deadline = a->checking.deadline;

	/*
	 * One entry is accepted even after the deadline, so that there is
	 * something to compare. But it may be wrong if a search that was made
	 * for it has been refused.
	 */
	if (!fast_reply_is_last(ares) && fast_deadline_has_passed(deadline) &&
	    (a->replies->count > 0 || deadline == FAST_DEADLINE_REFUSED)) {
		a->replies->incomplete = true;
		return ldb_request_done(req, LDB_ERR_TIME_LIMIT_EXCEEDED);
	}
	if (a->first_reply_at == 0) {
		a->first_reply_at = fast_clock(CLOCK_THREAD_CPUTIME_ID);
	}
	return fast_replies_add(a->replies, req, ares);
}

bool fast_check_attach(struct ldb_request *req, struct fast_checking *checking)
{
	struct fast_carrier *carrier =
		fast_carrier_new(req, req, req->controls, false);

	if (carrier == NULL) {
		return false;
	}
	req->controls = carrier->controls;
	carrier->pb.checking = checking;
	return true;
}

/* Whether the search ended for a reason that says nothing about its answer. */
static bool was_cut_short(const struct fast_check *check,
			  const struct fast_checking *checking, int result)
{
	if (!checking->has_run || checking->deadline == FAST_DEADLINE_REFUSED) {
		return true;
	}
	if (result == LDB_SUCCESS) {
		return false;
	}
	/* A known failure is no wrong answer, but tests must see it. */
	return result == LDB_ERR_TIME_LIMIT_EXCEEDED ||
	       fast_deadline_has_passed(checking->deadline) ||
	       (checking->outcome != FAST_ANSWERED &&
		check->session->mode != FAST_MODE_VERIFY);
}

struct fast_replies *fast_check_ask(struct fast_check *check,
				    const struct ldb_search *search,
				    enum fast_side side,
				    enum fast_manner manner)
{
	struct fast_replies *replies = talloc_zero(check, struct fast_replies);
	struct asking a = {
		.checking.is_copy = true,
		.checking.on_stock = side == FAST_ON_STOCK,
		.checking.page_size = check->page_size,
		.checking.deadline = check->deadline,
		.replies = replies,
	};
	struct ldb_request *req = NULL;

	if (replies != NULL) {
		req = fast_copy_search(replies, check->session->ldb, check->req,
				       NULL, &a, on_reply);
	}
	if (req == NULL) {
		return NULL;
	}
	req->op.search.base = search->base;
	req->op.search.scope = search->scope;
	req->op.search.tree = search->tree;
	req->op.search.attrs = search->attrs;
	if (!fast_copy_filter(req) || !copy_controls(check, req, manner) ||
	    !fast_check_attach(req, &a.checking)) {
		return NULL;
	}
	if (manner == FAST_AS_HOP) {
		ldb_req_mark_untrusted(req);
	}
	fast_replies_wait(replies, check->session->stack.check, req);
	/* If it was cut short, this ends its request and its timers. */
	talloc_free(req);
	ldb_reset_err_string(check->session->ldb);
	replies->incomplete |=
		was_cut_short(check, &a.checking, replies->error);
	if (check->ours == NULL) {
		check->tally = a.checking.tally;
	}
	check->first_reply_at = a.first_reply_at;
	check->in_hash_order = a.checking.tally.in_hash_order;
	return replies;
}

struct fast_replies *fast_check_ask_ours(struct fast_check *check)
{
	return fast_check_ask(check, &check->search, FAST_OUR_WAY,
			      check->paging == FAST_UNPAGED ? FAST_NO_PAGING
							    : FAST_AS_ASKED);
}

enum fast_answer fast_check_ask_entry(struct fast_check *check,
				      const struct ldb_search *search,
				      enum fast_side side,
				      enum fast_manner manner,
				      const struct ldb_message **msg)
{
	const struct fast_replies *replies = NULL;
	struct ldb_search one = *search;

	one.scope = LDB_SCOPE_BASE;
	if (one.base != NULL && one.tree != NULL &&
	    !fast_deadline_has_passed(check->deadline)) {
		replies = fast_check_ask(check, &one, side, manner);
	}
	if (replies == NULL || replies->incomplete) {
		return FAST_ENTRY_UNDECIDED;
	}
	if (replies->error != LDB_SUCCESS) {
		return replies->error == LDB_ERR_NO_SUCH_OBJECT
			       ? FAST_ENTRY_NOT_FOUND
			       : FAST_ENTRY_UNDECIDED;
	}
	if (replies->count == 0 || replies->items[0]->type != LDB_REPLY_ENTRY) {
		return FAST_ENTRY_DOES_NOT_MATCH;
	}
	*msg = replies->items[0]->message;
	return FAST_ENTRY_MATCHES;
}

struct ldb_dn *fast_check_base(struct fast_check *check, struct ldb_dn *dn)
{
	const char *name = ldb_dn_get_linearized(dn);

	return name == NULL ? NULL
			    : ldb_dn_new(check, check->session->ldb, name);
}

struct ldb_dn *fast_check_resolve(struct fast_check *check, struct ldb_dn *dn)
{
	static const char *const no_attrs[] = {NULL};
	struct ldb_search search = {.base = dn, .attrs = no_attrs};
	const struct ldb_message *msg = NULL;

	if (dn == NULL || !ldb_dn_has_extended(dn)) {
		return dn;
	}
	search.tree = ldb_parse_tree(check, NULL);
	fast_check_ask_entry(check, &search, FAST_ON_STOCK, FAST_ONE_ENTRY,
			     &msg);
	return msg == NULL ? NULL : msg->dn;
}
