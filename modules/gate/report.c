/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/gate/report.h"

#include "ldb-fast/stats/slowlog.h"

/* The open transaction. It is a talloc child of the session. */
struct fast_transaction {
	struct fast_write_report report;
	struct fast_who who;
	uint64_t started;
};

static bool is_reporting(const struct fast_session *session)
{
	const struct fast_settings *settings = session->settings;

	return (settings->top || settings->slow_ms > 0) && !session->observer;
}

bool fast_search_is_reported(const struct fast_session *session,
			     const struct ldb_request *req)
{
	return is_reporting(session) && !ldb_dn_is_special(req->op.search.base);
}

static bool is_slow(const struct fast_session *session, uint64_t nanoseconds)
{
	const uint64_t slow_ms = session->settings->slow_ms;

	return slow_ms != 0 && nanoseconds / 1000000 >= slow_ms;
}

/* Its path is a child of mem_ctx, and NULL when out of memory. */
static struct fast_slowlog slowlog_of(TALLOC_CTX *mem_ctx,
				      const struct fast_session *session)
{
	const struct fast_settings *settings = session->settings;

	return (struct fast_slowlog){
		.path = settings->slow_log != NULL
				? settings->slow_log
				: talloc_asprintf(mem_ctx, "%s/slow.log",
						  session->folder.directory),
		.owner = &session->owner,
		.values = settings->slow_values,
	};
}

static __attribute__((noinline)) void find_who(struct ldb_context *ldb,
					       struct fast_who *who)
{
	const struct fast_origin origin = fast_stock_origin(ldb);

	*who = fast_who_of(&origin);
}

/*
 * The caller is looked up once for each context, and again at and after each
 * search of the root DSE, where it can change. Connecting ends with such a
 * search, and only then does Samba give the context its client's address. CLDAP
 * makes one for each client, on a shared context that has that client's address
 * meanwhile.
 */
static const struct fast_who *who_searched(struct fast_session *session,
					   const struct ldb_search *search)
{
	const bool is_root =
		search->scope == LDB_SCOPE_BASE && ldb_dn_is_null(search->base);

	if (is_root || !session->who_is_known) {
		find_who(session->ldb, &session->who);
		session->who_is_known = !is_root;
	}
	return &session->who;
}

void fast_report_search(struct fast_session *session, struct ldb_request *req,
			const struct fast_tally *tally, uint64_t entries,
			uint64_t nanoseconds, bool checked)
{
	const struct fast_search_report report = {
		.who = who_searched(session, &req->op.search),
		.tree = req->op.search.tree,
		.base = req->op.search.base,
		.scope = req->op.search.scope,
		.attrs = req->op.search.attrs,
		.nanoseconds = nanoseconds,
		.entries_read = tally->entries_read,
		.entries_returned = entries,
		.fallback = tally->fallback,
		.unindexed =
			tally->unindexed[0] == '\0' ? NULL : tally->unindexed,
		.checked = checked,
	};

	if (session->folder.map == NULL) {
		return;
	}
	if (session->settings->top && session->folder.map->top != NULL) {
		fast_top_record(session->folder.map->top, &report);
	}
	if (is_slow(session, nanoseconds)) {
		const struct fast_slowlog log = slowlog_of(req, session);

		fast_slowlog_search(&log, &report,
				    fast_fallback_names[tally->fallback]);
	}
}

/* Look it up for each use: the folder may be left during any call down. */
static struct fast_waiters *waiters_of(const struct fast_session *session)
{
	const struct fast_control_map *map = session->folder.map;

	return map == NULL || map->top == NULL ? NULL : &map->top->waiters;
}

int fast_report_start(struct ldb_module *gate)
{
	struct fast_session *session = ldb_module_get_private(gate);
	const uint64_t asked = fast_clock(CLOCK_MONOTONIC);
	const uint64_t ticket = fast_waiters_join(waiters_of(session), asked);
	const int ret = ldb_next_start_trans(gate);
	struct fast_transaction *t = NULL;

	fast_waiters_leave(waiters_of(session), ticket);
	if (ret != LDB_SUCCESS || !is_reporting(session) ||
	    session->transaction != NULL) {
		return ret;
	}
	t = talloc_zero(session, struct fast_transaction);
	if (t != NULL) {
		t->started = fast_clock(CLOCK_MONOTONIC);
		t->report.waited_ns = t->started - asked;
		t->report.who = &t->who;
	}
	session->transaction = t;
	return ret;
}

/* DNS and SAMR give a context the user's session only while they write. */
static void describe(const struct fast_session *session,
		     const struct ldb_request *first)
{
	struct fast_transaction *t = session->transaction;
	struct fast_line shape = fast_line_in(t->report.shape, FAST_WRITE_TEXT);
	struct ldb_dn *dn = fast_write_dn(first);

	find_who(session->ldb, &t->who);
	fast_write_shape_print(&shape, first);
	if (dn != NULL && session->settings->slow_ms != 0) {
		t->report.dn = ldb_dn_copy(t, dn);
	}
}

static bool only_reads(const struct ldb_request *req)
{
	return req->operation == LDB_EXTENDED &&
	       strcmp(req->op.extended.oid, LDB_EXTENDED_SEQUENCE_NUMBER) == 0;
}

int fast_report_write(struct ldb_module *gate, struct ldb_request *req)
{
	struct fast_session *session = ldb_module_get_private(gate);
	struct fast_transaction *t = session->transaction;

	if (t != NULL && !only_reads(req) && t->report.writes++ == 0) {
		describe(session, req);
	}
	return ldb_next_request(gate, req);
}

static void report_transaction(const struct fast_session *session,
			       struct fast_transaction *t)
{
	if (session->settings->top && session->folder.map->top != NULL) {
		fast_top_record_write(session->folder.map->top, &t->report);
	}
	if (is_slow(session, t->report.waited_ns + t->report.held_ns)) {
		const struct fast_slowlog log = slowlog_of(t, session);

		fast_slowlog_transaction(&log, &t->report);
	}
}

static int pass_end(struct ldb_module *gate, bool commit)
{
	return commit ? ldb_next_end_trans(gate) : ldb_next_del_trans(gate);
}

/* The waiters are counted first, since one leaves as soon as the lock is free.
 */
static int end(struct ldb_module *gate, bool commit)
{
	struct fast_session *session = ldb_module_get_private(gate);
	struct fast_transaction *t = session->transaction;
	struct fast_waiting others = {0};
	uint64_t counted = 0;
	uint64_t ended = 0;
	int ret = LDB_SUCCESS;

	if (t == NULL) {
		return pass_end(gate, commit);
	}
	if (t->report.writes == 0) {
		describe(session, NULL);
	}
	session->transaction = NULL;
	counted = fast_clock(CLOCK_MONOTONIC);
	others = fast_waiters_sum(waiters_of(session), t->started, counted);
	ret = pass_end(gate, commit);
	ended = fast_clock(CLOCK_MONOTONIC);

	t->report.committed = commit && ret == LDB_SUCCESS;
	t->report.held_ns = ended - t->started;
	t->report.others_waited_ns =
		others.nanoseconds + others.count * (ended - counted);
	if (session->folder.map != NULL) {
		report_transaction(session, t);
	}
	talloc_free(t);
	return ret;
}

int fast_report_commit(struct ldb_module *gate)
{
	return end(gate, true);
}

int fast_report_cancel(struct ldb_module *gate)
{
	return end(gate, false);
}
