/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Runs one search of a check. */
#include "modules/gate/check.h"

#include "ldb-fast/check/budget.h"

/* Stock reads a page one entry at a time. */
#define PAGE_MAX 64

static bool is(const struct ldb_control *control, const char *oid)
{
	return control->oid != NULL && strcmp(control->oid, oid) == 0;
}

static bool is_wanted(const struct ldb_control *control,
		      enum fast_manner manner)
{
	if (is(control, LDB_CONTROL_PAGED_RESULTS_OID)) {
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
	if (is(copy, LDB_CONTROL_PAGED_RESULTS_OID)) {
		ok = resize_page(check, copy);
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
	struct fast_replies *replies = req->context;
	const struct fast_check *check = talloc_parent(replies);
	const struct fast_request *request = fast_request_of(check->session);

	/* A first entry is worth having late, unless a refusal has marred it.
	 */
	if (!fast_reply_is_last(ares) && fast_request_is_late(request) &&
	    (replies->count > 0 ||
	     request->deadline == FAST_DEADLINE_REFUSED)) {
		replies->incomplete = true;
		return ldb_request_done(req, LDB_ERR_TIME_LIMIT_EXCEEDED);
	}
	return fast_replies_add(replies, req, ares);
}

/* As a request of its own, with one try. */
static void run(struct fast_check *check, struct fast_replies *replies,
		struct ldb_request *req, enum fast_side side)
{
	struct fast_session *session = check->session;
	struct fast_request request = {
		.try = side == FAST_ON_STOCK ? FAST_TRY_STOCK : FAST_TRY_LOCKED,
		.is_check = true,
		.page_size = check->page_size,
		.deadline = check->deadline,
	};

	if (!fast_request_begin(&request, session, req)) {
		replies->incomplete = true;
		return;
	}
	fast_replies_wait(replies, session->stack.gate, req);
	replies->incomplete |= request.deadline == FAST_DEADLINE_REFUSED;
	if (replies->error != LDB_SUCCESS) {
		replies->incomplete |=
			replies->error == LDB_ERR_TIME_LIMIT_EXCEEDED ||
			fast_request_is_late(&request);
		/* A known failure is no wrong answer, but tests must see it. */
		replies->incomplete |= request.outcome != FAST_ANSWERED &&
				       session->mode != FAST_MODE_VERIFY;
	}
	if (check->ours == NULL) {
		check->tally = request.tally;
	}
	fast_request_end(&request);
	ldb_reset_err_string(session->ldb);
}

struct fast_replies *fast_check_ask(struct fast_check *check,
				    const struct ldb_search *search,
				    enum fast_side side,
				    enum fast_manner manner)
{
	struct fast_replies *replies = talloc_zero(check, struct fast_replies);
	struct ldb_request *req = NULL;

	if (replies != NULL) {
		req = fast_copy_search(replies, check->session->ldb, check->req,
				       NULL, replies, on_reply);
	}
	if (req == NULL) {
		return NULL;
	}
	req->op.search.base = search->base;
	req->op.search.scope = search->scope;
	req->op.search.tree = search->tree;
	req->op.search.attrs = search->attrs;
	if (!fast_copy_filter(req) || !copy_controls(check, req, manner)) {
		return NULL;
	}
	if (manner == FAST_AS_HOP) {
		ldb_req_mark_untrusted(req);
	}
	run(check, replies, req, side);
	/* With any timer of a search that was cut short. */
	talloc_free(req);
	return replies;
}

enum fast_answer fast_check_ask_entry(struct fast_check *check,
				      const struct ldb_search *search,
				      enum fast_side side,
				      enum fast_manner manner,
				      const struct ldb_message **msg)
{
	const struct fast_request limit = {.deadline = check->deadline};
	const struct fast_replies *replies = NULL;
	struct ldb_search one = *search;

	one.scope = LDB_SCOPE_BASE;
	if (one.base != NULL && one.tree != NULL &&
	    !fast_request_is_late(&limit)) {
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

/* Stock reads each hop of a nested-group term with an untrusted search. */
int fast_check_pass(struct fast_session *session, struct ldb_request *req)
{
	struct fast_request *request = fast_request_of(session);

	if (ldb_req_is_untrusted(req) && fast_request_is_late(request)) {
		request->deadline = FAST_DEADLINE_REFUSED;
		return LDB_ERR_TIME_LIMIT_EXCEEDED;
	}
	return ldb_next_request(session->stack.gate, req);
}
