/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/answer/judge.h"

/* With the GUID, stock reads that very entry, and needs no index to find it. */
static struct ldb_dn *dn_of(TALLOC_CTX *mem_ctx, struct ldb_context *ldb,
			    const struct fast_row *row)
{
	const struct ldb_val guid = fast_val(row->guid, FAST_GUID_SIZE);
	struct ldb_dn *dn = ldb_dn_from_ldb_val(mem_ctx, ldb, &row->dn);

	if (dn == NULL || (row->flags & FAST_ROW_HAS_GUID) == 0) {
		return dn;
	}
	return ldb_dn_set_extended_component(dn, "GUID", &guid) == LDB_SUCCESS
		       ? dn
		       : NULL;
}

int fast_judge_by_stock(TALLOC_CTX *mem_ctx, struct ldb_module *module,
			struct ldb_request *req, const struct fast_row *row,
			struct ldb_message **msg)
{
	struct ldb_context *ldb = ldb_module_get_ctx(module);
	struct ldb_result *result = talloc_zero(mem_ctx, struct ldb_result);
	struct ldb_dn *dn = result == NULL ? NULL : dn_of(result, ldb, row);
	struct ldb_request *down = NULL;
	int ret = LDB_ERR_OPERATIONS_ERROR;

	*msg = NULL;
	if (dn != NULL) {
		ret = ldb_build_search_req_ex(
			&down, ldb, result, dn, LDB_SCOPE_BASE,
			req->op.search.tree, req->op.search.attrs,
			req->controls, result, ldb_search_default_callback,
			req);
	}
	if (ret == LDB_SUCCESS) {
		ret = ldb_next_request(module, down);
	}
	if (ret == LDB_SUCCESS) {
		ret = ldb_wait(down->handle, LDB_WAIT_ALL);
	}
	if (ret == LDB_SUCCESS && result->count == 1) {
		*msg = talloc_steal(mem_ctx, result->msgs[0]);
	}
	talloc_free(result);
	return ret;
}
