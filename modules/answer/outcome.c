/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/answer/outcome.h"

#include "ldb-fast/check/budget.h"
#include "ldb-fast/pin/reads.h"
#include "ldb-fast/request/forward.h"
#include "ldb-fast/snapshot/entry.h"
#include "modules/answer/elsewhere.h"
#include "modules/answer/trace.h"

static void count_answer(const struct fast_search *search,
			 struct fast_request *request)
{
	const struct fast_session *session = search->session;
	const struct fast_entry *entry = search->pb.entry;
	const bool base = search->pb.req->op.search.scope == LDB_SCOPE_BASE;

	fast_count(session, base ? FAST_BASE_SEARCHES : FAST_SCOPED_SEARCHES,
		   1);
	if (search->only_narrows) {
		fast_count(session, FAST_NARROWED_SEARCHES, 1);
	}
	fast_count(session, FAST_ENTRIES_READ, entry->reads);
	fast_count(session, FAST_ENTRIES_RETURNED, search->returned);
	if (request != NULL) {
		request->tally.answered++;
		request->tally.entries_read += entry->reads;
	}
}

static void count_fallback(const struct fast_search *search,
			   struct fast_request *request)
{
	const struct fast_session *session = search->session;

	/* In shadow mode stock is meant to answer. */
	if (search->reason == FAST_FALLBACK_OFF &&
	    fast_session_is_on(session)) {
		fast_count(session, FAST_SHADOW_SEARCHES, !session->observer);
		return;
	}
	if (session->folder.map != NULL && !session->observer) {
		session->folder.map->control->fallbacks[search->reason]++;
	}
	if (request != NULL) {
		request->tally.fallback = search->reason;
	}
	if (request != NULL && search->reason == FAST_FALLBACK_LEVEL &&
	    search->detail != NULL) {
		(void)snprintf(request->tally.unindexed,
			       sizeof(request->tally.unindexed), "%s",
			       search->detail);
	}
}

void fast_account(const struct fast_search *search)
{
	const struct fast_session *session = search->session;
	struct fast_request *request = fast_request_of(session);

	/* A refused search that stock can't take comes again, the stock way. */
	if (search->reason == FAST_NOT_OURS ||
	    !fast_lock_is_valid(session->lock) ||
	    (search->reason != FAST_ANSWERED && search->ours_only)) {
		return;
	}
	if (search->reason == FAST_ANSWERED) {
		count_answer(search, request);
	} else {
		count_fallback(search, request);
	}
	if (request != NULL && session->trace != NULL && search->started != 0) {
		fast_trace_add(session->trace, search);
	}
}

int fast_hand_to_stock(struct ldb_module *module, struct ldb_request *req,
		       struct fast_search *search)
{
	struct fast_file *file = ldb_module_get_private(module);

	fast_lock_acquire(file->session->lock);
	fast_reads_note_stock(file);
	if (search != NULL) {
		fast_account(search);
		fast_search_free(search);
	}
	if (!fast_budget_admits(file, req)) {
		return fast_fail_later(req, LDB_ERR_TIME_LIMIT_EXCEEDED);
	}
	if (fast_guid_is_elsewhere(file, req) &&
	    fast_fail_later(req, LDB_SUCCESS) == LDB_SUCCESS) {
		fast_count(file->session, FAST_GUIDS_ELSEWHERE, 1);
		return LDB_SUCCESS;
	}
	/* Its answer is thrown away, so stock must not scan the file for it. */
	if (fast_is_discarded(file->session, req)) {
		req->op.search.scope = LDB_SCOPE_BASE;
	}
	return ldb_next_request(module, req);
}
