/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/route/target.h"

#include "ldb-fast/request/forward.h"
#include "ldb-fast/pin/locate.h"

static int add_controls(struct ldb_request *req, bool with_deleted)
{
	struct ldb_search_options_control *options =
		talloc(req, struct ldb_search_options_control);
	int ret = LDB_SUCCESS;

	if (options == NULL) {
		return LDB_ERR_OPERATIONS_ERROR;
	}
	options->search_options = LDB_SEARCH_OPTION_PHANTOM_ROOT;
	ret = ldb_request_add_control(req, LDB_CONTROL_SEARCH_OPTIONS_OID, true,
				      options);
	if (ret != LDB_SUCCESS || !with_deleted) {
		return ret;
	}
	return ldb_request_add_control(req, LDB_CONTROL_SHOW_RECYCLED_OID,
				       false, NULL);
}

static int search(const struct fast_targets *t, const uint8_t *guid)
{
	struct ldb_result *result = t->last;
	static const char *const no_attrs[] = {NULL};
	struct ldb_parse_tree tree = {
		.operation = LDB_OP_EQUALITY,
		.u.equality = {"objectGUID", fast_val(guid, FAST_GUID_SIZE)},
	};
	struct ldb_request *req = NULL;
	int ret = ldb_build_search_req_ex(
		&req, t->session->ldb, result, NULL, LDB_SCOPE_SUBTREE, &tree,
		no_attrs, NULL, result, ldb_search_default_callback, t->parent);

	if (ret == LDB_SUCCESS) {
		ret = add_controls(req, t->with_deleted);
	}
	if (ret == LDB_SUCCESS) {
		ret = ldb_next_request(t->session->stack.extended_dn_out, req);
	}
	if (ret == LDB_SUCCESS) {
		ret = ldb_wait(req->handle, LDB_WAIT_ALL);
	}
	talloc_free(req);
	return ret;
}

/* Samba takes any failure of this search to mean that the entry is gone. */
static int ask_samba(struct fast_targets *t, const uint8_t *guid,
		     struct ldb_val *dn)
{
	int ret = LDB_SUCCESS;

	talloc_free(t->last);
	t->last = talloc_zero(t->parent, struct ldb_result);
	if (t->last == NULL) {
		return fast_give_up(t->session, FAST_FALLBACK_MEMORY);
	}
	ret = search(t, guid);
	if (ret == LDB_ERR_OPERATIONS_ERROR) {
		return fast_give_up(t->session, FAST_FALLBACK_ENTRY);
	}
	if (ret != LDB_SUCCESS || t->last->count != 1) {
		return LDB_ERR_NO_SUCH_OBJECT;
	}
	*dn = fast_text(ldb_dn_get_linearized(t->last->msgs[0]->dn));
	return LDB_SUCCESS;
}

int fast_target_find(struct fast_targets *targets, const uint8_t *guid,
		     struct ldb_val *dn)
{
	struct fast_row row;
	int count = -1;

	if (fast_may_skip_modules(targets->session)) {
		count = fast_locate(targets->session, FAST_BY_GUID,
				    fast_val(guid, FAST_GUID_SIZE),
				    targets->with_deleted, &row);
	}
	if (count < 0) {
		return ask_samba(targets, guid, dn);
	}
	if (count != 1) {
		return LDB_ERR_NO_SUCH_OBJECT;
	}
	*dn = row.dn;
	return LDB_SUCCESS;
}
