/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Says which attributes the caller's messages need. The filter and the access
 * check read theirs in place, so nothing else is ever allocated.
 */
#include "modules/modules.h"

#include "ldb-fast/search/link.h"
#include "ldb-fast/search/search.h"

static void prune(struct fast_search *search)
{
	struct fast_attrs *wanted = fast_search_alloc(search, sizeof(*wanted));

	if (wanted == NULL) {
		return;
	}
	FAST_INHERIT(wanted->except, search->pb, dropped);
	if (!fast_attrs_add_list(&search->arena, wanted,
				 search->pb->req->op.search.attrs) ||
	    !fast_pblock_set_wanted(search->pb, wanted)) {
		fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
	}
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_search *search =
		fast_search_take(ldb_module_get_private(module), req);

	if (fast_search_is_ours(search)) {
		prune(search);
	}
	return fast_search_pass(module, req, search);
}

const struct ldb_module_ops fast_attr_prune_ops = {
	.name = "fast_attr_prune",
	.search = on_search,
};
