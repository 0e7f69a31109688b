/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Which searches are checked, and the steps of a check: see check.h. */
#include "modules/gate/check.h"

#include "ldb-fast/check/compare.h"
#include "ldb-fast/session/file.h"
#include "ldb-fast/stats/shape.h"

#define SHADOW_SAMPLE 10

/* Processor time for each of the three steps, in nanoseconds. */
#define STEP 25000000U

/* Stock can't be stopped while it gathers entries to sort. */
#define WHOLE_MAX 200

/* The root DSE holds the time of day. */
static bool is_comparable(struct ldb_request *req)
{
	struct ldb_dn *base = req->op.search.base;

	return fast_is_repeatable(req, true) && !ldb_dn_is_special(base) &&
	       req->op.search.tree != NULL &&
	       !(req->op.search.scope == LDB_SCOPE_BASE &&
		 ldb_dn_is_null(base));
}

uint64_t fast_check_sample_rate(const struct fast_session *session)
{
	const uint64_t one_in = session->settings->check_sample;

	if (session->mode == FAST_MODE_VERIFY) {
		return 1;
	}
	return session->mode == FAST_MODE_SHADOW && one_in == 0 ? SHADOW_SAMPLE
								: one_in;
}

bool fast_check_is_due(struct fast_session *session, struct ldb_request *req)
{
	const uint64_t one_in = fast_check_sample_rate(session);

	return one_in != 0 && session->trace == NULL &&
	       fast_session_is_on(session) && fast_session_is_ready(session) &&
	       is_comparable(req) &&
	       session->folder.map->control->sampled++ % one_in == 0;
}

/* False for a request that only Samba's paging module can take. */
static bool read_paging(struct fast_check *check)
{
	const struct ldb_control *control = ldb_request_get_control(
		check->req, LDB_CONTROL_PAGED_RESULTS_OID);
	const struct ldb_paged_control *paged = NULL;

	if (control == NULL) {
		return true;
	}
	paged = talloc_get_type(control->data, struct ldb_paged_control);
	if (paged == NULL || paged->size == 0) {
		return false;
	}
	if (paged->cookie_len != 0 &&
	    check->session->mode == FAST_MODE_SHADOW) {
		return false;
	}
	if (!fast_can(check->session, FAST_CAN_PAGE)) {
		return paged->cookie_len == 0;
	}
	check->page_size = (size_t)paged->size;
	check->paging =
		paged->cookie_len == 0 ? FAST_FIRST_PAGE : FAST_LATER_PAGE;
	return true;
}

/*
 * The key by which a known stack sorts the answer, or NULL. A later page keeps
 * the order of its listing, and a range hides the value that was sorted on.
 */
static const struct ldb_server_sort_control *
sort_key(const struct fast_check *check)
{
	const struct ldb_control *control = ldb_request_get_control(
		check->req, LDB_CONTROL_SERVER_SORT_OID);

	if (!check->session->stack.is_known ||
	    check->paging == FAST_LATER_PAGE ||
	    fast_asks_for_range(check->search.attrs)) {
		return NULL;
	}
	return fast_sort_key(control);
}

static bool ask_for(struct fast_check *check, const char *name)
{
	const char *const *attrs = check->search.attrs;

	if (attrs == NULL || ldb_attr_in_list(attrs, name)) {
		return true;
	}
	check->search.attrs = ldb_attr_list_copy_add(check, attrs, name);
	return check->search.attrs != NULL;
}

static void start_step(struct fast_check *check)
{
	if (check->session->mode != FAST_MODE_VERIFY) {
		check->deadline = fast_clock(CLOCK_THREAD_CPUTIME_ID) + STEP;
	}
}

/* Stock's whole answer, or NULL if it costs too much or proves nothing. */
static const struct fast_replies *ask_stock(struct fast_check *check)
{
	const struct fast_replies *ours = check->ours;
	const struct fast_replies *stock = NULL;

	if (ours->incomplete ||
	    (check->deadline != 0 && ours->count > WHOLE_MAX)) {
		return NULL;
	}
	/* Samba 4.17 aborts at a member that the caller can't see. */
	if (ours->error != LDB_SUCCESS &&
	    ldb_request_get_control(check->req, LDB_CONTROL_ASQ_OID) != NULL) {
		return NULL;
	}
	/* Under FAST_ON_STOCK, our module reads a page as Samba's does. */
	stock = fast_check_ask(check, &check->search, FAST_ON_STOCK,
			       check->paging == FAST_LATER_PAGE
				       ? FAST_AS_ASKED
				       : FAST_NO_PAGING);
	if (stock == NULL || stock->incomplete) {
		return NULL;
	}
	/* A page may ask for what only a base search can, such as tokenGroups.
	 */
	if (stock->error != ours->error && stock->error != LDB_SUCCESS &&
	    (check->tally.walked_chain || check->paging == FAST_FIRST_PAGE)) {
		return NULL;
	}
	return stock;
}

/* What stock answered for us may depend on its plan, and so on the scope. */
static bool can_be_sampled(const struct fast_check *check)
{
	return check->tally.fallback == FAST_ANSWERED &&
	       (check->ours->error == LDB_SUCCESS || check->ours->incomplete);
}

static const char *compare(struct fast_check *check)
{
	const struct fast_replies *stock = NULL;
	const char *difference = NULL;

	start_step(check);
	stock = ask_stock(check);
	start_step(check);
	if (stock != NULL) {
		difference = fast_replies_difference(check, stock, check->ours,
						     fast_check_hit, check);
	}
	/* At a hidden hop, stock may stop short and yet report success. */
	if (difference == NULL && can_be_sampled(check) &&
	    (stock == NULL || check->tally.walked_chain)) {
		difference = fast_check_sample(check);
	}
	if (stock != NULL || check->tested > 0) {
		fast_count(check->session, FAST_CHECKS, 1);
		fast_count(check->session, FAST_PARTIAL_CHECKS, stock == NULL);
	}
	return difference;
}

static const char *find_difference(struct fast_check *check)
{
	const struct ldb_server_sort_control *key = sort_key(check);
	const char *difference = NULL;
	uint64_t started = 0;

	if (key != NULL && !ask_for(check, key->attributeName)) {
		return NULL;
	}
	start_step(check);
	started = fast_clock(CLOCK_THREAD_CPUTIME_ID);
	check->ours = fast_check_ask(
		check, &check->search, FAST_OUR_WAY,
		check->paging == FAST_UNPAGED ? FAST_NO_PAGING : FAST_AS_ASKED);
	check->our_ns = fast_clock(CLOCK_THREAD_CPUTIME_ID) - started;
	if (check->ours == NULL || check->tally.answered == 0) {
		return NULL;
	}
	difference = compare(check);
	if (difference == NULL && key != NULL) {
		difference = fast_order_difference(check, check->session->ldb,
						   check->ours, key);
	}
	return difference;
}

static void report(struct fast_check *check, const char *difference)
{
	struct fast_session *session = check->session;
	const char *shape = fast_shape_text(check, check->search.tree, false);
	const char *text = shape != NULL ? shape : "a search";

	fast_count(session, FAST_MISMATCHES, 1);
	if (session->mode == FAST_MODE_VERIFY) {
		(void)fprintf(stderr, "ldb-fast: MISMATCH in %s for %s: %s\n",
			      session->path, text, difference);
	} else {
		ldb_debug(session->ldb, LDB_DEBUG_FATAL,
			  "ldb-fast: MISMATCH in %s for %s: %s", session->path,
			  text, difference);
	}
	if (session->mode == FAST_MODE_SERVE) {
		fast_session_switch_off(session, FAST_OFF_MISMATCH);
	}
}

static struct fast_trial describe_trial(const struct fast_check *check)
{
	const struct fast_replies *ours = check->ours;
	struct fast_trial trial = {
		.our_ns = check->our_ns,
		.answered = check->tally.answered > 0,
		.cut_short = ours->incomplete,
	};

	for (size_t i = 0; i < ours->count; i++) {
		trial.entries += ours->items[i]->type == LDB_REPLY_ENTRY;
	}
	return trial;
}

struct fast_trial fast_check(struct fast_session *session,
			     struct ldb_request *req)
{
	/* Not under req, whose callback check/budget.c would take for a
	 * module's. */
	struct fast_check *check = talloc_zero(session, struct fast_check);
	struct fast_trial trial = {0};
	const char *difference = NULL;

	if (check == NULL) {
		return trial;
	}
	check->session = session;
	check->req = req;
	check->search = req->op.search;
	if (read_paging(check)) {
		difference = find_difference(check);
	}
	if (difference != NULL) {
		report(check, difference);
	}
	if (session->mode != FAST_MODE_SHADOW || check->ours == NULL) {
		talloc_free(check);
		return trial;
	}
	trial = describe_trial(check);
	talloc_free(check);
	trial.ended = fast_clock(CLOCK_THREAD_CPUTIME_ID);
	return trial;
}
