/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/paged/view.h"

#include "ldb-fast/request/forward.h"

#define BY_VALUE 1 /* the type of a request for "greater than or equal" */

/* Samba's context ids count up from 1, so ours can be told from them. */
#define OUR_ID 0x80000000U

/* Samba adds a client's numbers as ints, and lets the sum wrap around. */
static int64_t wrapped(int64_t sum)
{
	return (int32_t)(uint32_t)sum;
}

/*
 * The client gives an offset, from 1, into a list of the size that it supposes.
 * That is scaled to the real size as Windows does it: see Samba's
 * vlv_calc_real_offset().
 */
static int find_offset(const struct fast_paging *w, int64_t *target)
{
	const int64_t size = (int64_t)w->cursor->guids.count;
	const int64_t offset = w->asked->match.byOffset.offset;
	const int64_t given = w->asked->match.byOffset.contentCount;
	const int64_t supposed = given != 0 ? given : size;

	if (offset <= 0 && given != 0) {
		return LDB_ERR_OPERATIONS_ERROR;
	}
	if (supposed == 1 && offset != 0 && offset != 1) {
		*target = 0;
	} else if (offset == 0 || offset >= supposed) {
		*target = size - 1;
	} else if (supposed == size) {
		*target = wrapped(offset - 1);
	} else {
		const double part =
			(double)(offset - 1) / (double)(supposed - 1);

		*target = (int64_t)(2 * part * (double)(size - 1) + 1) / 2;
	}
	return LDB_SUCCESS;
}

/* Sets *order to where value lies, in the view's order, from the entry. */
static int compare_with(struct fast_paging *w, const struct ldb_val *value,
			int64_t index, int *order)
{
	struct ldb_context *ldb = w->session->ldb;
	const char *const attrs[] = {w->sort->attributeName, NULL};
	const struct ldb_val *key = NULL;
	struct ldb_message *msg = NULL;
	int ret = LDB_SUCCESS;

	w->cursor->position = (size_t)index;
	ret = fast_paging_peek(w, attrs, &msg);
	if (msg != NULL) {
		key = ldb_msg_find_ldb_val(msg, attrs[0]);
	}
	/* Entries without a value come last. */
	*order = -1;
	if (key != NULL) {
		*order = ldb_schema_attribute_by_name(ldb, attrs[0])
				 ->syntax->comparison_fn(ldb, msg, value, key);
		*order = w->sort->reverse ? -*order : *order;
	}
	talloc_free(msg);
	return ret;
}

/* It looks at the entries that Samba would, since they may have changed. */
static int find_value(struct fast_paging *w, int64_t *target)
{
	const size_t length = (size_t)w->asked->match.gtOrEq.value_len;
	const struct ldb_val value =
		fast_val(talloc_zero_size(w, length + 1), length);
	int64_t last = (int64_t)w->cursor->guids.count - 1;
	int64_t first = 0;
	int64_t equal = -1;

	if (value.data == NULL) {
		return fast_give_up(w->session, FAST_FALLBACK_MEMORY);
	}
	fast_put(value.data, w->asked->match.gtOrEq.value, length);
	while (first <= last) {
		const int64_t middle = (first + last) / 2;
		int order = 0;
		int ret = compare_with(w, &value, middle, &order);

		if (ret != LDB_SUCCESS) {
			return ret;
		}
		equal = order == 0 ? middle : equal;
		if (order > 0) {
			first = middle + 1;
		} else {
			last = middle - 1;
		}
	}
	*target = equal >= 0 ? equal : first;
	return LDB_SUCCESS;
}

static int find_target(struct fast_paging *w, int64_t *target)
{
	if (w->asked->type == BY_VALUE) {
		return find_value(w, target);
	}
	*target = -1;
	return w->cursor->guids.count == 0 ? LDB_SUCCESS
					   : find_offset(w, target);
}

/* An entry that has gone is made up for by one more at the window's end. */
static int send_entries(struct fast_paging *w, int64_t target)
{
	struct fast_cursor *cursor = w->cursor;
	const int64_t size = (int64_t)cursor->guids.count;
	const int64_t first =
		FAST_MAX(wrapped(target - w->asked->beforeCount), 0);
	const int64_t last = wrapped(target + w->asked->afterCount);
	const int64_t wanted = (last < 0 ? size - 1 : last) - first + 1;
	int ret = LDB_SUCCESS;

	cursor->position = (size_t)first;
	cursor->sent = 0;
	while (ret == LDB_SUCCESS && (int64_t)cursor->sent < wanted &&
	       cursor->position < cursor->guids.count) {
		ret = fast_paging_fetch(
			w, FAST_MIN((size_t)wanted - cursor->sent,
				    cursor->guids.count - cursor->position));
	}
	return ret;
}

/* NULL when out of memory. */
static struct ldb_control **response(const struct fast_paging *w,
				     int64_t target, uint32_t id)
{
	struct ldb_vlv_resp_control *result =
		talloc_zero(w->req, struct ldb_vlv_resp_control);

	if (result == NULL) {
		return NULL;
	}
	result->targetPosition = target < 0 ? 0 : (int)wrapped(target + 1);
	result->contentCount = (int)w->cursor->guids.count;
	result->ctxid_len = sizeof(id);
	result->contextId = talloc_memdup(result, &id, sizeof(id));
	return result->contextId == NULL
		       ? NULL
		       : fast_cursor_response(w->req, w->cursor,
					      LDB_CONTROL_VLV_RESP_OID, result);
}

/* Each window gives the view a new context id, and ends the old one. */
static int send_window(struct fast_paging *w, struct ldb_extended *extended)
{
	struct fast_cursor *cursor = w->cursor;
	const uint32_t id = OUR_ID | ++cursor->list->last_number;
	struct ldb_control **controls = NULL;
	int64_t target = 0;
	int ret = fast_cursor_send_referrals(cursor, w->req);

	w->refused = ret != LDB_SUCCESS;
	if (ret == LDB_SUCCESS) {
		ret = find_target(w, &target);
	}
	if (ret == LDB_SUCCESS) {
		controls = response(w, target, id);
		ret = controls == NULL
			      ? fast_give_up(w->session, FAST_FALLBACK_MEMORY)
			      : send_entries(w, target);
	}
	if (w->refused) {
		return ret;
	}
	if (ret != LDB_SUCCESS) {
		TALLOC_FREE(controls);
	} else if (!fast_is_checking(w->session)) {
		cursor->context_id = id;
		fast_cursor_keep(cursor);
	}
	return ldb_module_done(w->req, controls, extended, ret);
}

/* Samba's module refuses a bad control, and a context id that we lack. */
bool fast_view_is_ours(struct fast_paging *w, struct ldb_control *control)
{
	struct fast_session *session = w->session;
	const struct ldb_control *sort =
		ldb_request_get_control(w->req, LDB_CONTROL_SERVER_SORT_OID);
	struct ldb_server_sort_control *const *keys =
		sort == NULL
			? NULL
			: talloc_get_type(sort->data,
					  struct ldb_server_sort_control *);

	w->control = control;
	w->send = send_window;
	w->asked = talloc_get_type(control->data, struct ldb_vlv_req_control);
	w->sort = keys == NULL ? NULL : keys[0];
	if (w->asked == NULL || w->sort == NULL ||
	    w->sort->attributeName == NULL) {
		return false;
	}
	if (w->asked->ctxid_len == sizeof(uint32_t) &&
	    session->cursors != NULL) {
		w->cursor = fast_cursor_find_view(
			session->cursors, fast_load32(w->asked->contextId));
		return w->cursor != NULL;
	}
	return w->asked->ctxid_len == 0 && fast_can(session, FAST_CAN_VIEW) &&
	       (fast_session_serves(session) || fast_is_checking(session));
}

int fast_view_search(struct fast_paging *w)
{
	static const char *const attrs[] = {"objectGUID", NULL};
	struct ldb_request *down = NULL;

	if (w->cursor != NULL) {
		w->control->critical = 0;
		return send_window(w, NULL);
	}
	w->cursor = fast_cursor_open(w, w->session->cursors, w->req, true);
	down = w->cursor == NULL ? NULL : fast_paging_list(w);
	if (down == NULL) {
		return fast_give_up(w->session, FAST_FALLBACK_MEMORY);
	}
	down->op.search.attrs = attrs;
	w->listing.hides_guids = true;
	/* Samba's sort may remove its key, and with this one, the GUIDs. */
	if (strcasecmp(w->sort->attributeName, attrs[0]) != 0) {
		fast_paging_offer(w, down, false);
	}
	w->control->critical = 0;
	return ldb_next_request(w->session->stack.vlv, down);
}
