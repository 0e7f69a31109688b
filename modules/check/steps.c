/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The steps of one check: our answer, stock's, and single entries. */
#include "modules/check/steps.h"

/* Processor time for each of the three steps, in nanoseconds. */
#define STEP 25000000U

/* Stock can't be stopped while it gathers entries to sort. */
#define WHOLE_MAX 200

/* No check may reach Samba's module, which would open a view for it. */
static bool read_view(struct fast_check *check)
{
	struct ldb_control *const *of = check->controls.of;
	const struct ldb_vlv_req_control *view = talloc_get_type(
		of[FAST_CONTROL_VLV]->data, struct ldb_vlv_req_control);

	if (view == NULL || of[FAST_CONTROL_PAGED] != NULL ||
	    fast_sort_key(of[FAST_CONTROL_SORT]) == NULL) {
		return false;
	}
	/* Otherwise we have a part only in the sorted search that opens it. */
	if (!fast_can(check->session, FAST_CAN_VIEW)) {
		return view->ctxid_len == 0;
	}
	check->paging = FAST_WINDOW;
	return true;
}

bool fast_check_read_paging(struct fast_check *check)
{
	const struct ldb_control *control =
		check->controls.of[FAST_CONTROL_PAGED];
	const struct ldb_paged_control *paged = NULL;

	if (check->controls.of[FAST_CONTROL_VLV] != NULL) {
		return read_view(check);
	}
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
	if (!check->session->stack.is_known ||
	    check->paging == FAST_LATER_PAGE ||
	    fast_asks_for_range(check->search.attrs)) {
		return NULL;
	}
	return fast_sort_key(check->controls.of[FAST_CONTROL_SORT]);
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
	    check->controls.of[FAST_CONTROL_ASQ] != NULL) {
		return NULL;
	}
	/* Under FAST_ON_STOCK, our module reads entries as Samba's do. */
	stock = fast_check_ask(check, &check->search, FAST_ON_STOCK,
			       check->paging >= FAST_LATER_PAGE
				       ? FAST_AS_ASKED
				       : FAST_NO_PAGING);
	if (stock == NULL || stock->incomplete) {
		return NULL;
	}
	/* A page may ask for tokenGroups, which only a base search can. */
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
		difference = fast_check_answers(check, stock);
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

const char *fast_check_run(struct fast_check *check)
{
	const struct ldb_server_sort_control *key = sort_key(check);
	const char *difference = NULL;

	if (key != NULL && !ask_for(check, key->attributeName)) {
		return NULL;
	}
	start_step(check);
	check->ours = fast_check_ask_ours(check);
	if (check->ours == NULL || check->tally.answered == 0) {
		return NULL;
	}
	difference = compare(check);
	if (difference == NULL && key != NULL) {
		difference = fast_check_sort(check, key);
	}
	return difference;
}
