/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/gate/report.h"

#include "ldb-fast/stats/slowlog.h"

bool fast_search_is_reported(const struct fast_session *session,
			     const struct ldb_request *req)
{
	const struct fast_settings *settings = session->settings;

	return (settings->top || settings->slow_ms > 0) && !session->observer &&
	       !ldb_dn_is_special(req->op.search.base);
}

void fast_report_search(const struct fast_session *session,
			struct ldb_request *req, const struct fast_tally *tally,
			uint64_t entries, uint64_t nanoseconds)
{
	const struct fast_settings *settings = session->settings;
	const struct fast_search_report report = {
		.tree = req->op.search.tree,
		.base = req->op.search.base,
		.scope = req->op.search.scope,
		.nanoseconds = nanoseconds,
		.entries_read = tally->entries_read,
		.entries_returned = entries,
		.fallback = tally->fallback,
		.unindexed =
			tally->unindexed[0] == '\0' ? NULL : tally->unindexed,
	};
	char *path = NULL;

	if (session->folder.map == NULL) {
		return;
	}
	if (settings->top) {
		fast_top_record(session->folder.map->top, &report);
	}
	if (settings->slow_ms == 0 ||
	    nanoseconds / 1000000 < settings->slow_ms) {
		return;
	}
	path = settings->slow_log != NULL
		       ? talloc_strdup(req, settings->slow_log)
		       : talloc_asprintf(req, "%s/slow.log",
					 session->folder.directory);
	if (path != NULL) {
		fast_slowlog_write(path, &session->owner, &report,
				   fast_fallback_name(tally->fallback),
				   settings->slow_values);
	}
}
