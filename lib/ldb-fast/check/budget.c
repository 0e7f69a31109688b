/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/check/budget.h"

#include "ldb-fast/check/cost.h"
#include "ldb-fast/request/carrier.h"
#include "ldb-fast/session/request.h"

/* Stock reads about a thousand entries in 20 ms, for a restricted caller. */
#define COST_MAX (1000 * FAST_COST_PER_ENTRY)

bool fast_budget_admits(struct fast_file *file, struct ldb_request *req)
{
	/* Samba's modules may remember what their own searches give. */
	struct fast_request *request = fast_is_checking(file->session)
					       ? fast_request_carried(req)
					       : NULL;
	struct fast_cost cost;

	if (request == NULL || !fast_file_has_store(file)) {
		return true;
	}
	cost = fast_stock_cost(file, &req->op.search);
	request->tally.in_hash_order |=
		cost.may_scan && file->backend.tdb != NULL;
	if (request->copy->deadline == 0 ||
	    (!fast_request_is_late(request) && cost.terms <= COST_MAX)) {
		return true;
	}
	request->copy->deadline = FAST_DEADLINE_REFUSED;
	return false;
}
