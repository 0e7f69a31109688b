/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/answer/judge.h"

#include "ldb-fast/request/forward.h"
#include "ldb-fast/value/dn.h"

struct judging {
	const struct fast_search *search;
	const struct fast_node *link; /* may be NULL */
	struct ldb_message *msg;
};

/* aclread's callback, while ours stands in its place. */
static _Thread_local ldb_redact_fn redact;

static int on_reply(struct ldb_request *req, struct ldb_reply *ares)
{
	struct judging *j = req->context;
	const int error = ares == NULL ? LDB_ERR_OPERATIONS_ERROR : ares->error;
	const bool is_last = fast_reply_is_last(ares);

	if (!is_last) {
		j->msg = talloc_steal(j, ares->message);
	}
	talloc_free(ares);
	return is_last ? ldb_request_done(req, error) : LDB_SUCCESS;
}

/*
 * A term whose link the entry is known to hold, and the caller to be able to
 * read. The attribute must not be asked for, since its order would change.
 */
static const struct fast_node *known_link(const struct fast_node *node,
					  const char *const *attrs, uint32_t id)
{
	const struct fast_lookup *lookup = node->lookup;
	const struct fast_node *found = NULL;

	for (uint32_t i = 0; i < node->count && found == NULL; i++) {
		found = known_link(&node->children[i], attrs, id);
	}
	if (node->is_link && node->fold.data != NULL && lookup != NULL &&
	    lookup->is_masked && lookup->complete &&
	    fast_ids_has(&lookup->ids, id) && attrs != NULL &&
	    !ldb_attr_in_list(attrs, "*") &&
	    !ldb_attr_in_list(attrs, node->name.text)) {
		return node;
	}
	return found;
}

/*
 * Stock's matcher parses each of a group's members until it meets the one in
 * the filter. So once aclread has redacted the entry, that one is moved to the
 * front. No value is added or taken away, and stock still decides.
 */
static int redact_and_reorder(struct ldb_module *module,
			      struct ldb_request *req, struct ldb_message *msg)
{
	const struct judging *j =
		req->callback == on_reply ? req->context : NULL;
	struct ldb_message_element *el = NULL;
	unsigned place = 0;
	int ret = LDB_SUCCESS;

	fast_stock_set_redactor(ldb_module_get_ctx(module), redact);
	ret = redact(module, req, msg);
	if (ret == LDB_SUCCESS && j != NULL && j->link != NULL) {
		el = ldb_msg_find_element(msg, j->link->name.text);
	}
	if (el != NULL && !fast_is_inaccessible(el) &&
	    fast_link_find(j->search->snapshot->syntaxes, el, j->link->fold,
			   &place) &&
	    place < el->num_values) {
		const struct ldb_val first = el->values[0];

		el->values[0] = el->values[place];
		el->values[place] = first;
	}
	return ret;
}

static int run(struct ldb_module *module, struct ldb_request *down,
	       bool reorders)
{
	struct ldb_context *ldb = ldb_module_get_ctx(module);
	struct ldb_module *aclread = NULL;
	const ldb_redact_fn own = fast_stock_redactor(ldb, &aclread);
	int ret = ldb_next_request(module, down);

	if (ret != LDB_SUCCESS) {
		return ret;
	}
	if (reorders && own != NULL && own != redact_and_reorder) {
		redact = own;
		fast_stock_set_redactor(ldb, redact_and_reorder);
	}
	ret = ldb_wait(down->handle, LDB_WAIT_ALL);
	fast_stock_set_redactor(ldb, own);
	return ret;
}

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
			const struct fast_plan *plan,
			const struct fast_row *row, struct ldb_message **msg)
{
	struct ldb_context *ldb = ldb_module_get_ctx(module);
	struct ldb_request *req = plan->search->pb.req;
	const char *const *attrs = req->op.search.attrs;
	struct judging *j = talloc_zero(mem_ctx, struct judging);
	struct ldb_dn *dn = j == NULL ? NULL : dn_of(j, ldb, row);
	struct ldb_request *down = NULL;
	int ret = LDB_ERR_OPERATIONS_ERROR;

	*msg = NULL;
	if (dn != NULL) {
		j->search = plan->search;
		j->link = known_link(&plan->filter, attrs, row->id);
		ret = ldb_build_search_req_ex(&down, ldb, j, dn, LDB_SCOPE_BASE,
					      req->op.search.tree, attrs,
					      req->controls, j, on_reply, req);
	}
	if (ret == LDB_SUCCESS) {
		ret = run(module, down, j->link != NULL);
	}
	if (ret == LDB_SUCCESS) {
		*msg = talloc_steal(mem_ctx, j->msg);
	}
	talloc_free(j);
	return ret;
}
