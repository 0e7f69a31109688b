/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Matches the candidates and delivers the hits, or hands the search to stock.
 * Nothing that it passes on reaches stock under a deferred lock.
 */
#include "modules/modules.h"

#include "ldb-fast/pin/reads.h"
#include "modules/answer/deliver.h"
#include "modules/answer/match.h"
#include "modules/answer/order.h"
#include "modules/answer/outcome.h"
#include "modules/answer/sort.h"

static bool answer(struct ldb_module *module, struct fast_search *search)
{
	struct fast_plan *plan = search->pb.plan;
	struct fast_entry *entry = search->pb.entry;

	/* A module above had no memory to start the search. */
	if (plan == NULL || entry == NULL) {
		return fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
	}
	/* A page has the order of the list that it is from. */
	if (!fast_plan_match(plan, entry) ||
	    (plan->page == NULL && !fast_plan_order(plan)) ||
	    (plan->order != NULL && !fast_plan_sort(plan, entry))) {
		return false;
	}
	if (search->only_narrows && plan->hit_count > 0 &&
	    !fast_lock_acquire(search->session->lock)) {
		return fast_search_refuse(search, FAST_FALLBACK_UNLOCKED, NULL);
	}
	if (!search->only_narrows && plan->chain == NULL &&
	    plan->access == NULL && plan->page == NULL) {
		fast_reads_note_search(search->file, &search->pb.req->op.search,
				       plan->scope->fold,
				       plan->scope->has_row ? &plan->scope->row
							    : NULL);
	}
	return fast_deliver(module, search) ||
	       fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_search *search =
		fast_search_of(ldb_module_get_private(module), req);

	if (search != NULL) {
		fast_search_detach(search);
	}
	if (fast_search_is_ours(search) && answer(module, search)) {
		return LDB_SUCCESS;
	}
	return fast_hand_to_stock(module, req, search);
}

static int on_extended(struct ldb_module *module, struct ldb_request *req)
{
	const struct fast_file *file = ldb_module_get_private(module);

	fast_lock_acquire(file->session->lock);
	return ldb_next_request(module, req);
}

static int on_lock(struct ldb_module *module)
{
	struct fast_file *file = ldb_module_get_private(module);
	int ret = ldb_next_read_lock(module);

	file->read_locks += ret == LDB_SUCCESS;
	return ret;
}

static int on_unlock(struct ldb_module *module)
{
	struct fast_file *file = ldb_module_get_private(module);

	file->read_locks -= file->read_locks > 0;
	return ldb_next_read_unlock(module);
}

const struct ldb_module_ops fast_answer_ops = {
	.name = "fast_answer",
	.search = on_search,
	.extended = on_extended,
	.read_lock = on_lock,
	.read_unlock = on_unlock,
};
