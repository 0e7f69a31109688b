/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Takes a plain search past the modules that have nothing to do for it, and
 * finds a base that is named by GUID or SID in one lookup.
 *
 * It lies below rootdse, which has refused anonymous callers and vetted the
 * controls. Any caller but system goes on through descriptor, acl and aclread.
 */
#include "modules/modules.h"

#include "ldb-fast/request/controls.h"
#include "ldb-fast/request/forward.h"
#include "ldb-fast/request/idle.h"
#include "ldb-fast/samba/dn_syntax.h"
#include "ldb-fast/samba/token.h"
#include "modules/direct/base.h"
#include "modules/direct/range.h"

/* Whether anr or extended_dn_in may rewrite the term. */
static int find_rewritten(struct ldb_parse_tree *tree, void *schema)
{
	const char *name = fast_tree_attribute(tree);
	const struct ldb_val *value = &tree->u.equality.value;
	struct fast_dn_syntax syntax;

	if (name == NULL) {
		return tree->operation == LDB_OP_EXTENDED;
	}
	if (strcasecmp(name, "anr") == 0) {
		return true;
	}
	if (tree->operation == LDB_OP_EXTENDED) {
		value = &tree->u.extended.value;
	} else if (tree->operation != LDB_OP_EQUALITY) {
		return false;
	}
	return fast_dn_syntax_of(schema, name, &syntax) &&
	       (syntax.is_one_way ||
		(value->length > 0 && memchr(value->data, '<', value->length)));
}

static bool is_plain(struct fast_session *session, struct ldb_request *req,
		     struct fast_controls *controls)
{
	const struct ldb_search *search = &req->op.search;
	struct fast_schema_tag *schema = NULL;

	if (search->base == NULL || search->tree == NULL ||
	    ldb_dn_is_special(search->base) ||
	    !fast_may_skip_modules(session)) {
		return false;
	}
	fast_controls_read(req->controls, controls);
	if (!fast_controls_within(controls, FAST_CONTROLS_DIRECT)) {
		return false;
	}
	schema = fast_session_schema(session);
	return schema != NULL && fast_dn_syntaxes_are_known(schema) &&
	       ldb_parse_tree_walk(search->tree, find_rewritten, schema) == 0;
}

/* The last module that has nothing to do. */
static struct ldb_module *last_idle(const struct fast_session *session,
				    struct ldb_request *req,
				    const struct fast_controls *controls)
{
	const char *const *attrs = req->op.search.attrs;

	if (controls->of[FAST_CONTROL_SD_FLAGS] != NULL ||
	    !fast_stock_is_system(session->ldb) ||
	    fast_asks_about_rights(attrs)) {
		return session->stack.extended_dn_in;
	}
	return fast_idle_below_aclread(session, req);
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_session *session = ldb_module_get_private(module);
	struct fast_controls controls;
	int ret = LDB_SUCCESS;

	if (!is_plain(session, req, &controls)) {
		return ldb_next_request(module, req);
	}
	if (fast_asks_for_range(req->op.search.attrs)) {
		fast_range_announce(req);
		return ldb_next_request(module, req);
	}
	if (ldb_dn_has_extended(req->op.search.base)) {
		ret = fast_base_resolve(session, req, &controls);
	}
	if (ret == FAST_BASE_UNDECIDED) {
		return ldb_next_request(module, req);
	}
	fast_count(session, FAST_DIRECT_SEARCHES, 1);
	if (ret != LDB_SUCCESS) {
		return fast_fail_later(req, ret);
	}
	return ldb_next_request(last_idle(session, req, &controls), req);
}

const struct ldb_module_ops fast_direct_ops = {
	.name = "fast_direct",
	.search = on_search,
};
