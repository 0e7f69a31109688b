/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Says which entries can match, from the scope and the indexes alone. */
#include "modules/modules.h"

#include "ldb-fast/plan/plan.h"

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_db *db = ldb_module_get_private(module);
	struct fast_search *search = fast_search_take(db, req);

	if (fast_search_is_ours(search)) {
		fast_plan_new(search, true);
	}
	return fast_search_pass(module, req, search);
}

const struct ldb_module_ops fast_scope_filter_ops = {
	.name = "fast_scope_filter",
	.search = on_search,
};
