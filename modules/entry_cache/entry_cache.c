/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Supplies the search's entries: from the shared cache, and through stock where
 * that lacks them. Where the settings skip it, stores are opened with no cache.
 */
#include "modules/modules.h"

#include "ldb-fast/plan/plan.h"
#include "ldb-fast/snapshot/entry.h"

/* A search with more candidates than this is no sign of their popularity. */
#define SCAN_SIZE 256

static void supply(struct fast_search *search)
{
	const struct fast_plan *plan = search->pb.plan;
	struct fast_entry *entry = NULL;

	if (plan == NULL) {
		return;
	}
	entry = fast_entry_new();
	if (entry == NULL) {
		fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
		return;
	}
	search->pb.entry = entry;
	entry->scan = plan->candidates.count > SCAN_SIZE || plan->page != NULL;
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_search *search =
		fast_search_of(ldb_module_get_private(module), req);

	if (fast_search_is_ours(search)) {
		supply(search);
	}
	return ldb_next_request(module, req);
}

const struct ldb_module_ops fast_entry_cache_ops = {
	.name = "fast_entry_cache",
	.search = on_search,
};
