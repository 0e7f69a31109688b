/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/check/budget.h"

#include "ldb-fast/check/cost.h"
#include "ldb-fast/samba/oids.h"
#include "ldb-fast/session/request.h"

/* Stock reads about a thousand entries in 20 ms, for a restricted caller. */
#define COST_MAX (1000 * FAST_COST_PER_ENTRY)

/* Samba's modules may remember what such a search gave, a failure included. */
static bool is_a_modules_own(struct ldb_request *req)
{
	if (ldb_request_get_control(req, FAST_OID_CURRENT_PARTITION) != NULL) {
		return true;
	}
	for (const void *at = req; at != NULL; at = talloc_parent(at)) {
		const struct ldb_request *above =
			talloc_get_type(at, struct ldb_request);

		if (above != NULL &&
		    above->callback == ldb_search_default_callback) {
			return true;
		}
	}
	return false;
}

bool fast_budget_admits(struct fast_file *file, struct ldb_request *req)
{
	struct fast_request *request = fast_request_of(file->session);

	if (request == NULL || request->deadline == 0 ||
	    !fast_file_has_store(file) || is_a_modules_own(req)) {
		return true;
	}
	if (!fast_request_is_late(request) &&
	    fast_stock_cost(&file->snapshot, &req->op.search) <= COST_MAX) {
		return true;
	}
	request->deadline = FAST_DEADLINE_REFUSED;
	return false;
}
