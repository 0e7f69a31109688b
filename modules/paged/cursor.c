/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/paged/cursor.h"

#include <stdio.h>

#define COOKIE_PREFIX 'f'

/* As in Samba, a new cursor beyond these ends the one used longest ago. */
#define PAGES_MAX 10
#define VIEWS_MAX 5

static int unlist(struct fast_cursor *cursor)
{
	struct fast_cursor **at = &cursor->list->newest;

	while (*at != NULL && *at != cursor) {
		at = &(*at)->older;
	}
	if (*at != NULL) {
		*at = cursor->older;
	}
	return 0;
}

static void make_newest(struct fast_cursor *cursor)
{
	int room = cursor->is_view ? VIEWS_MAX : PAGES_MAX;
	struct fast_cursor *at = cursor;

	unlist(cursor);
	cursor->older = cursor->list->newest;
	cursor->list->newest = cursor;
	while (at != NULL && (at->is_view != cursor->is_view || room-- > 0)) {
		at = at->older;
	}
	talloc_free(at);
}

/* ASQ chooses the entries, so it is not applied to each of them again. */
static bool is_repeated(const struct fast_cursor *cursor, const char *oid)
{
	return oid != NULL && strcmp(oid, LDB_CONTROL_PAGED_RESULTS_OID) != 0 &&
	       strcmp(oid, LDB_CONTROL_VLV_REQ_OID) != 0 &&
	       strcmp(oid, LDB_CONTROL_ASQ_OID) != 0 &&
	       (strcmp(oid, LDB_CONTROL_SERVER_SORT_OID) != 0 ||
		!cursor->is_view);
}

static bool list_controls(struct fast_cursor *cursor,
			  struct ldb_control **given)
{
	unsigned count = 0;

	while (given[count] != NULL) {
		count++;
	}
	cursor->controls =
		talloc_zero_array(cursor, struct ldb_control *, count + 1);
	count = 0;
	for (; cursor->controls != NULL && *given != NULL; given++) {
		/* Samba's vlv stops at a control that rootdse has blanked. */
		if ((*given)->oid == NULL && cursor->is_view) {
			break;
		}
		if (is_repeated(cursor, (*given)->oid)) {
			cursor->controls[count++] = *given;
		}
	}
	return cursor->controls != NULL;
}

static bool take_attrs(struct fast_cursor *cursor, const char *const *attrs)
{
	cursor->attrs =
		attrs == NULL ? NULL : ldb_attr_list_copy(cursor, attrs);
	for (size_t i = 0; cursor->attrs != NULL && attrs[i] != NULL; i++) {
		cursor->attrs[i] = talloc_strdup(cursor, attrs[i]);
		if (cursor->attrs[i] == NULL) {
			return false;
		}
	}
	return attrs == NULL || cursor->attrs != NULL;
}

struct fast_cursor *fast_cursor_open(TALLOC_CTX *mem_ctx,
				     struct fast_cursors *list,
				     struct ldb_request *req, bool is_view)
{
	struct fast_cursor *cursor = talloc_zero(mem_ctx, struct fast_cursor);

	if (cursor == NULL) {
		return NULL;
	}
	cursor->list = list;
	cursor->is_view = is_view;
	cursor->guids.owner = cursor;
	(void)snprintf(cursor->cookie, sizeof(cursor->cookie), "%c%u",
		       COOKIE_PREFIX, (unsigned)++list->last_number);
	cursor->filter = ldb_filter_from_tree(cursor, req->op.search.tree);
	if (cursor->filter == NULL ||
	    !take_attrs(cursor, req->op.search.attrs) ||
	    !list_controls(cursor, req->controls)) {
		talloc_free(cursor);
		return NULL;
	}
	return cursor;
}

/* The LDAP server runs such a search again, and needs its controls for that. */
static bool is_notification(const struct fast_cursor *cursor)
{
	struct ldb_request req = {.controls = cursor->controls};

	return ldb_request_get_control(&req, LDB_CONTROL_NOTIFICATION_OID) !=
	       NULL;
}

void fast_cursor_keep(struct fast_cursor *cursor)
{
	if (cursor->kept || is_notification(cursor)) {
		return;
	}
	cursor->kept = true;
	for (struct ldb_control **at = cursor->controls; *at != NULL; at++) {
		talloc_steal(cursor, *at);
		talloc_steal(*at, (*at)->data);
	}
	talloc_steal(cursor->list, cursor);
	talloc_set_destructor(cursor, unlist);
	make_newest(cursor);
}

static bool repeats_controls(const struct fast_cursor *cursor,
			     struct ldb_request *req)
{
	size_t count = 0;

	for (; cursor->controls[count] != NULL; count++) {
		if (!ldb_request_get_control(req,
					     cursor->controls[count]->oid)) {
			return false;
		}
	}
	/* One more for the paging control. */
	count++;
	for (struct ldb_control **at = req->controls; *at != NULL; at++) {
		count -= (*at)->oid != NULL &&
			 strcmp((*at)->oid, LDB_CONTROL_ASQ_OID) != 0;
	}
	return count == 0;
}

/* A later page may ask for fewer attributes. */
static bool repeats_attrs(const struct fast_cursor *cursor,
			  const char *const *attrs)
{
	if (attrs == NULL || cursor->attrs == NULL) {
		return attrs == NULL && cursor->attrs == NULL;
	}
	while (*attrs != NULL && ldb_attr_in_list(cursor->attrs, *attrs)) {
		attrs++;
	}
	return *attrs == NULL;
}

bool fast_cookie_is_ours(const struct ldb_paged_control *paged)
{
	return paged->cookie[0] == COOKIE_PREFIX;
}

int fast_cursor_resume(struct fast_cursors *list, struct ldb_request *req,
		       const struct ldb_paged_control *paged,
		       struct fast_cursor **cursor)
{
	struct ldb_val cookie =
		fast_val(paged->cookie,
			 strnlen(paged->cookie, (size_t)paged->cookie_len));
	struct fast_cursor *at = list->newest;
	const char *filter = NULL;

	while (at != NULL &&
	       (at->is_view || !fast_same(fast_text(at->cookie), cookie))) {
		at = at->older;
	}
	if (at == NULL) {
		return LDB_ERR_UNWILLING_TO_PERFORM;
	}
	filter = ldb_filter_from_tree(req, req->op.search.tree);
	if (filter == NULL) {
		return LDB_ERR_OPERATIONS_ERROR;
	}
	if (strcmp(filter, at->filter) != 0 || !repeats_controls(at, req) ||
	    !repeats_attrs(at, req->op.search.attrs)) {
		return LDB_ERR_UNSUPPORTED_CRITICAL_EXTENSION;
	}
	make_newest(at);
	*cursor = at;
	return LDB_SUCCESS;
}

struct fast_cursor *fast_cursor_find_view(struct fast_cursors *list,
					  uint32_t context_id)
{
	struct fast_cursor *at = list->newest;

	while (at != NULL && (!at->is_view || at->context_id != context_id)) {
		at = at->older;
	}
	if (at != NULL) {
		make_newest(at);
	}
	return at;
}

bool fast_cursor_add_referral(struct fast_cursor *cursor, char *referral)
{
	size_t count = talloc_array_length(cursor->referrals);
	char **grown = talloc_realloc(cursor, cursor->referrals, char *,
				      (unsigned)count + 1);

	if (grown != NULL) {
		cursor->referrals = grown;
		grown[count] = talloc_steal(grown, referral);
	}
	return grown != NULL;
}

int fast_cursor_send_referrals(struct fast_cursor *cursor,
			       struct ldb_request *req)
{
	char **referrals = talloc_move(req, &cursor->referrals);
	const size_t count = talloc_array_length(referrals);
	int ret = LDB_SUCCESS;

	for (size_t i = 0; i < count && ret == LDB_SUCCESS; i++) {
		ret = ldb_module_send_referral(req, referrals[i]);
	}
	return ret;
}

static struct ldb_control *own_control(TALLOC_CTX *mem_ctx, const char *oid,
				       void *data)
{
	struct ldb_control *control = talloc_zero(mem_ctx, struct ldb_control);

	if (control == NULL) {
		return NULL;
	}
	control->oid = talloc_strdup(control, oid);
	control->data = talloc_steal(control, data);
	return control->oid == NULL ? NULL : control;
}

/* The caller may steal and free what it gets, and later pages need it too. */
static struct ldb_control *lend(TALLOC_CTX *mem_ctx, struct ldb_control *kept)
{
	struct ldb_control *copy = talloc(mem_ctx, struct ldb_control);

	if (copy == NULL || talloc_reference(copy, kept) == NULL) {
		return NULL;
	}
	*copy = *kept;
	return copy;
}

struct ldb_control **fast_cursor_response(TALLOC_CTX *mem_ctx,
					  const struct fast_cursor *cursor,
					  const char *oid, void *data)
{
	struct ldb_control **controls = NULL;
	unsigned count = 0;

	while (cursor->response != NULL && cursor->response[count] != NULL) {
		count++;
	}
	controls = talloc_zero_array(mem_ctx, struct ldb_control *, count + 2);
	for (unsigned i = 0; controls != NULL && i <= count; i++) {
		controls[i] = i < count ? lend(controls, cursor->response[i])
					: own_control(controls, oid, data);
		if (controls[i] == NULL) {
			TALLOC_FREE(controls);
		}
	}
	return controls;
}
