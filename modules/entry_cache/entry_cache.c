/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Matches the candidates, and answers with those that the caller may have. */
#include "modules/modules.h"

#include "ldb-fast/search/deliver.h"

static bool answer(struct ldb_module *module, struct fast_search *search)
{
	struct fast_plan *plan = fast_pblock_get_plan(search->pb);
	struct fast_entry *entry = fast_entry_new();

	if (entry != NULL && plan == NULL) {
		plan = fast_plan_new(search, false);
	}
	if (entry != NULL && plan != NULL && fast_plan_match(plan, entry) &&
	    fast_deliver(module, search, entry)) {
		return true;
	}
	fast_entry_free(entry);
	return fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_db *db = ldb_module_get_private(module);
	struct fast_search *search = fast_search_take(db, req);
	bool answered = false;

	if (fast_search_is_ours(search)) {
		answered = answer(module, search);
	}
	return answered ? LDB_SUCCESS : fast_search_pass(module, req, search);
}

const struct ldb_module_ops fast_entry_cache_ops = {
	.name = "fast_entry_cache",
	.search = on_search,
};
