/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * What ldb-fast would have saved, in shadow mode.
 *
 * Our time is that of the check's first step. Stock's is that of the caller's
 * own search, which follows: the check leaves out stock's costly searches, and
 * those are where the saving is. Both are in processor time, since one search
 * that waited for the scheduler would be counted for its whole sample.
 */
#include "modules/check/check.h"

/* Where the two did not do the same work, this errs against us. */
static uint64_t our_time(const struct fast_trial *trial, uint64_t stock_ns,
			 uint64_t entries)
{
	if (!trial->answered || (trial->cut_short && trial->entries == 0)) {
		return stock_ns;
	}
	if (trial->cut_short && trial->entries < entries) {
		return trial->our_ns * entries / trial->entries;
	}
	/* We read every page, and the caller only the first. */
	if (trial->entries > entries) {
		return FAST_MIN(trial->our_ns, stock_ns);
	}
	return trial->our_ns;
}

void fast_note_saving(struct fast_session *session,
		      const struct ldb_request *req,
		      const struct fast_trial *trial, uint64_t entries,
		      uint64_t one_in)
{
	uint64_t stock_ns = 0;
	uint64_t our_ns = 0;

	if (trial->ended == 0 || session->folder.map == NULL ||
	    session->observer) {
		return;
	}
	stock_ns = fast_clock(CLOCK_THREAD_CPUTIME_ID) - trial->ended;
	our_ns = our_time(trial, stock_ns, entries);
	fast_control_note_saving(session->folder.map->control, one_in, stock_ns,
				 our_ns);
	if (session->settings->top) {
		fast_top_record_saving(session->folder.map->top,
				       req->op.search.tree,
				       req->op.search.scope, stock_ns, our_ns);
	}
}
