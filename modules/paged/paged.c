/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Paged results, in place of Samba's module and with all of its behaviour. The
 * first request lists the GUIDs of what matches, and each page then reads them.
 * An answer that does not fill the first page is sent at once, with no list.
 * Virtual list views share the cursors: see view.h.
 *
 * While ldb-fast is off or in shadow mode, Samba's module takes new searches.
 * Each module finishes the cursors that it opened, known by their cookies.
 */
#include "modules/modules.h"

#include "ldb-fast/request/carrier.h"
#include "ldb-fast/request/forward.h"
#include "modules/paged/fetch.h"
#include "modules/paged/view.h"

#define AT_ONCE_MAX 1000U

/* NULL when out of memory. */
static struct ldb_control **response_for(const struct fast_paging *p, bool more)
{
	const struct fast_cursor *cursor = p->cursor;
	struct ldb_paged_control *paged =
		talloc_zero(p->req, struct ldb_paged_control);

	if (paged != NULL && more) {
		paged->size = (int)cursor->guids.count;
		paged->cookie = talloc_strdup(paged, cursor->cookie);
		paged->cookie_len = (int)strlen(cursor->cookie) + 1;
	}
	if (paged == NULL || (more && paged->cookie == NULL)) {
		return NULL;
	}
	return fast_cursor_response(p->req, cursor,
				    LDB_CONTROL_PAGED_RESULTS_OID, paged);
}

/* A page that was filled has a cookie, even if nothing is left. */
static int send_page(struct fast_paging *p, struct ldb_extended *response)
{
	struct fast_cursor *cursor = p->cursor;
	const size_t start = cursor->position;
	const size_t left = cursor->guids.count - start;
	/* Made first, since an entry that has been sent can't be taken back. */
	struct ldb_control **controls = response_for(p, left >= p->size);
	int ret = controls == NULL
			  ? fast_give_up(p->session, FAST_FALLBACK_MEMORY)
			  : fast_paging_fetch(p, FAST_MIN(left, p->size));

	if (ret == LDB_SUCCESS) {
		ret = fast_cursor_send_referrals(cursor, p->req);
		p->refused = ret != LDB_SUCCESS;
	}
	if (p->refused) {
		return ret;
	}
	if (ret != LDB_SUCCESS) {
		TALLOC_FREE(controls);
	} else if (!fast_is_checking(p->session) &&
		   fast_lock_is_valid(p->session->lock)) {
		fast_cursor_keep(cursor);
	}
	if (ret != LDB_SUCCESS && fast_has_given_up(p->session)) {
		/* The gate may ask for this page again. */
		cursor->position = start;
	}
	return ldb_module_done(p->req, controls, response, ret);
}

static bool ask_for_guids(struct ldb_request *down)
{
	struct ldb_extended_dn_control *form = NULL;

	if (ldb_request_get_control(down, LDB_CONTROL_EXTENDED_DN_OID)) {
		return true;
	}
	form = talloc_zero(down, struct ldb_extended_dn_control);
	if (form == NULL) {
		return false;
	}
	form->type = 1;
	return ldb_request_add_control(down, LDB_CONTROL_EXTENDED_DN_OID, true,
				       form) == LDB_SUCCESS;
}

static int list(struct fast_paging *p)
{
	static const char *const no_attrs[] = {NULL};
	struct ldb_request *down = fast_paging_list(p);

	if (down == NULL || !ask_for_guids(down)) {
		return fast_give_up(p->session, FAST_FALLBACK_MEMORY);
	}
	down->op.search.attrs = no_attrs;
	if (fast_store_may_answer(p->session)) {
		fast_paging_offer(p, down, false);
	}
	return ldb_next_request(p->session->stack.paged_results, down);
}

/*
 * Whether one search gives these attributes as a page would. A page reads each
 * entry by a base search, and an empty page reads none.
 */
static bool reads_alike_at_once(const char *const *attrs)
{
	for (size_t i = 0; attrs != NULL && attrs[i] != NULL; i++) {
		const struct fast_recipe *recipe = fast_recipe_find(attrs[i]);

		if (recipe != NULL && recipe->base_only) {
			return false;
		}
	}
	return !fast_asks_for_range(attrs) &&
	       !fast_asks_samba_to_construct(attrs);
}

/* A check asks for one large page, but must go the way that its caller goes. */
static size_t callers_size(const struct fast_paging *p)
{
	return fast_is_checking(p->session)
		       ? fast_request_of(p->session)->copy->page_size
		       : p->size;
}

static int begin(struct fast_paging *p)
{
	struct ldb_request *down = NULL;

	if (p->size == 0) {
		return LDB_ERR_OPERATIONS_ERROR;
	}
	p->cursor = fast_cursor_open(p, p->session->cursors, p->req, false);
	if (p->cursor == NULL) {
		return fast_give_up(p->session, FAST_FALLBACK_MEMORY);
	}
	if (fast_can(p->session, FAST_CAN_SKIP_IDLE) &&
	    fast_may_bypass(p->session, p->req) &&
	    !ldb_dn_is_special(p->req->op.search.base) &&
	    reads_alike_at_once(p->req->op.search.attrs)) {
		down = fast_paging_list(p);
	}
	if (down != NULL && fast_paging_offer(p, down, true)) {
		p->listing.send_below = FAST_MIN(callers_size(p), AT_ONCE_MAX);
		return fast_bypass(p->session->stack.rootdse, down);
	}
	return list(p);
}

static int resume(struct fast_paging *p, const struct ldb_paged_control *paged)
{
	int ret = fast_cursor_resume(p->session->cursors, p->req, paged,
				     &p->cursor);

	if (ret == LDB_SUCCESS && fast_is_checking(p->session)) {
		p->cursor = talloc_memdup(p, p->cursor, sizeof(*p->cursor));
		if (p->cursor == NULL) {
			return fast_give_up(p->session, FAST_FALLBACK_MEMORY);
		}
		p->cursor->referrals = NULL;
	}
	if (ret == LDB_ERR_OPERATIONS_ERROR) {
		return fast_give_up(p->session, FAST_FALLBACK_MEMORY);
	}
	if (ret != LDB_SUCCESS) {
		return ret;
	}
	return p->size == 0 ? ldb_module_done(p->req, NULL, NULL, LDB_SUCCESS)
			    : send_page(p, NULL);
}

/* No check may reach Samba's module, since it would open or move a cursor. */
static bool is_ours(struct fast_session *session,
		    const struct ldb_paged_control *paged)
{
	if (fast_is_checking(session)) {
		return true;
	}
	return paged->cookie_len == 0 ? fast_session_serves(session)
				      : fast_cookie_is_ours(paged);
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_session *session = ldb_module_get_private(module);
	struct ldb_control *control =
		ldb_request_get_control(req, LDB_CONTROL_PAGED_RESULTS_OID);
	const struct ldb_paged_control *paged =
		control == NULL ? NULL
				: talloc_get_type(control->data,
						  struct ldb_paged_control);
	struct ldb_control *view =
		ldb_request_get_control(req, LDB_CONTROL_VLV_REQ_OID);
	struct fast_paging asked = {.session = session, .req = req};
	struct fast_request *request = NULL;
	struct fast_paging *p = NULL;

	/* Samba's modules refuse a bad control, and the two together. */
	if (view != NULL ? control != NULL || !fast_view_is_ours(&asked, view)
			 : paged == NULL || !is_ours(session, paged)) {
		return ldb_next_request(module, req);
	}
	/* The gate may try again: only a try that succeeds moves a cursor. */
	request = fast_request_carried(req);
	if (request != NULL) {
		request->tally.owns_cursor = true;
	}
	if (session->cursors == NULL) {
		session->cursors = talloc_zero(session, struct fast_cursors);
	}
	p = talloc_memdup(req, &asked, sizeof(asked));
	if (p == NULL || session->cursors == NULL) {
		return fast_give_up(session, FAST_FALLBACK_MEMORY);
	}
	if (view != NULL) {
		return fast_view_search(p);
	}
	p->control = control;
	p->send = send_page;
	p->size = paged->size < 0 ? INT32_MAX : (size_t)paged->size;
	return paged->cookie_len == 0 ? begin(p) : resume(p, paged);
}

const struct ldb_module_ops fast_paged_ops = {
	.name = "fast_paged",
	.search = on_search,
};
