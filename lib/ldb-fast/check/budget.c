/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/check/budget.h"

#include "ldb-fast/plan/stock.h"
#include "ldb-fast/request/carrier.h"
#include "ldb-fast/samba/oids.h"
#include "ldb-fast/session/request.h"

/* Stock reads about a thousand entries in 20 ms, for a restricted caller. */
#define ENTRIES_MAX 1000U
/* To read an entry costs as much as to test this many terms on it. */
#define TERMS_PER_ENTRY 32U

struct filter {
	uint64_t terms;
	bool has_chain;
};

static int note_term(struct ldb_parse_tree *tree, void *data)
{
	struct filter *filter = data;

	filter->terms++;
	filter->has_chain |= fast_has_rule(tree, FAST_OID_IN_CHAIN);
	return LDB_SUCCESS;
}

bool fast_budget_admits(struct fast_file *file, struct ldb_request *req)
{
	/* Samba's modules may remember what their own searches give. */
	struct fast_request *request = fast_is_checking(file->session)
					       ? fast_request_carried(req)
					       : NULL;
	const struct ldb_search *search = &req->op.search;
	uint64_t entries = FAST_STOCK_SCANS;
	struct filter filter = {0};
	bool is_cheap = search->scope == LDB_SCOPE_BASE;

	if (request == NULL || !fast_file_has_store(file)) {
		return true;
	}
	if (is_cheap) {
		entries = 1;
	} else if (file->snapshot.txn != NULL && search->tree != NULL) {
		ldb_parse_tree_walk(search->tree, note_term, &filter);
		/* When a hop fails, stock drops its index and scans. */
		if (!filter.has_chain) {
			entries = fast_stock_listed(file, search, ENTRIES_MAX,
						    FAST_STOCK_SCANS);
		}
		is_cheap = FAST_MIN(entries, file->snapshot.meta.entries) *
				   (TERMS_PER_ENTRY + filter.terms) <=
			   (uint64_t)ENTRIES_MAX * TERMS_PER_ENTRY;
	}
	request->tally.in_hash_order |=
		entries == FAST_STOCK_SCANS && file->backend.tdb != NULL;
	if (request->copy->deadline == 0 ||
	    (is_cheap && !fast_request_is_late(request))) {
		return true;
	}
	request->copy->deadline = FAST_DEADLINE_REFUSED;
	return false;
}
