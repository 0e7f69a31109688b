/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Stock's time is measured for every search, from its read lock to its unlock,
 * less any check. Ours is measured for those that are checked, in a run of its
 * own after the check has filled the caches, as serving would have. For the
 * others it is the same share of stock's as in their shape's samples.
 *
 * All is in processor time, since one sample that waited for the scheduler
 * would spoil its whole shape.
 */
#include "modules/check/saving.h"

#include "ldb-fast/stats/shape.h"

/* For our run, in nanoseconds. Where it needs that, stock needs more. */
#define RUN_MAX 75000000U

/* What lasts for one outermost read lock. */
struct fast_stopwatch {
	uint64_t started; /* 0 if it is not running; moved on by a check */
	uint64_t lock_ns;
	uint64_t shape;
	bool has_search;
	bool is_continued; /* a later page or window */

	/* Our run, if there was one. */
	bool is_sample;
	bool saves_nothing;
	bool is_cut_short;
	uint64_t fixed_ns; /* until its first reply */
	uint64_t rest_ns;
	uint64_t our_entries;
	uint64_t entries; /* of stock's whole answer */
};

static uint64_t now(void)
{
	return fast_clock(CLOCK_THREAD_CPUTIME_ID);
}

static bool is_estimating(const struct fast_session *session)
{
	return session->mode == FAST_MODE_SHADOW && !session->observer &&
	       fast_session_is_on(session);
}

static struct fast_stopwatch *running(const struct fast_session *session)
{
	struct fast_stopwatch *watch = session->stopwatch;

	return watch != NULL && watch->started != 0 ? watch : NULL;
}

/* When serving, an LDAP connection leases a context that is open already. */
int fast_saving_init(struct ldb_module *module)
{
	struct fast_session *session = ldb_module_get_private(module);
	const int ret = ldb_next_init(module);

	if (ret == LDB_SUCCESS && session->opened_at != 0 &&
	    is_estimating(session) && session->stack.is_known &&
	    (session->settings->skipped & FAST_POOL) == 0) {
		struct fast_saving *saving =
			&session->folder.map->control->saving;
		const uint64_t nanoseconds = now() - session->opened_at;

		saving->opening_ns += nanoseconds;
		saving->stock_ns += nanoseconds;
	}
	return ret;
}

int fast_saving_read_lock(struct ldb_module *module)
{
	struct fast_session *session = ldb_module_get_private(module);
	struct fast_stopwatch *watch = NULL;
	int ret = LDB_SUCCESS;

	if (is_estimating(session) && fast_lock_depth(session->lock) == 0) {
		if (session->stopwatch == NULL) {
			session->stopwatch =
				talloc(session, struct fast_stopwatch);
		}
		watch = session->stopwatch;
	}
	if (watch == NULL) {
		return ldb_next_read_lock(module);
	}
	*watch = (struct fast_stopwatch){.started = now()};
	ret = ldb_next_read_lock(module);
	watch->lock_ns = now() - watch->started;
	return ret;
}

/* Our run of a first page or window has paid for all the later ones. */
static void read_cursor(const struct fast_session *session,
			const struct ldb_request *req,
			struct fast_stopwatch *watch)
{
	const struct ldb_paged_control *paged = NULL;
	const struct ldb_vlv_req_control *view = NULL;
	struct fast_controls controls;

	fast_controls_read(req->controls, &controls);
	if (controls.of[FAST_CONTROL_PAGED] != NULL) {
		paged = talloc_get_type(controls.of[FAST_CONTROL_PAGED]->data,
					struct ldb_paged_control);
	}
	if (controls.of[FAST_CONTROL_VLV] != NULL) {
		view = talloc_get_type(controls.of[FAST_CONTROL_VLV]->data,
				       struct ldb_vlv_req_control);
	}
	watch->is_continued = (paged != NULL && paged->cookie_len != 0) ||
			      (view != NULL && view->ctxid_len != 0);
	watch->saves_nothing = watch->is_continued &&
			       !fast_can(session, view != NULL ? FAST_CAN_VIEW
							       : FAST_CAN_PAGE);
}

bool fast_saving_begin(struct fast_session *session,
		       const struct ldb_request *req)
{
	struct fast_stopwatch *watch = running(session);

	if (watch == NULL || watch->has_search) {
		return false;
	}
	watch->has_search = true;
	watch->shape =
		fast_shape_hash(req->op.search.tree, req->op.search.scope);
	read_cursor(session, req, watch);
	return session->settings->top && !watch->is_continued &&
	       session->folder.map->top != NULL &&
	       !fast_top_is_timed(session->folder.map->top, watch->shape);
}

static void run(struct fast_check *check, struct fast_stopwatch *watch)
{
	const uint64_t started = now();
	struct fast_replies *replies = NULL;

	check->deadline = started + RUN_MAX;
	replies = fast_check_ask_ours(check);
	for (size_t i = 0; replies != NULL && i < replies->count; i++) {
		watch->our_entries +=
			replies->items[i]->type == LDB_REPLY_ENTRY;
	}
	if (replies == NULL || check->first_reply_at == 0 ||
	    (replies->incomplete && watch->our_entries == 0)) {
		watch->saves_nothing = true;
		return;
	}
	watch->is_cut_short = replies->incomplete;
	talloc_free(replies);
	watch->fixed_ns = check->first_reply_at - started;
	watch->rest_ns = now() - check->first_reply_at;
	/* Otherwise it would not have needed the lock. */
	if (!fast_can(check->session, FAST_CAN_DEFER_LOCK) ||
	    check->tally.fallback != FAST_ANSWERED) {
		watch->fixed_ns += watch->lock_ns;
	}
}

void fast_saving_measure(struct fast_check *check, uint64_t check_started)
{
	struct fast_stopwatch *watch = running(check->session);

	if (watch == NULL) {
		return;
	}
	if (!watch->is_continued && !watch->is_sample) {
		watch->is_sample = true;
		watch->saves_nothing = check->ours == NULL;
		if (!watch->saves_nothing) {
			run(check, watch);
		}
	}
	talloc_free_children(check);
	watch->started += now() - check_started;
}

void fast_saving_note_reply(struct fast_session *session,
			    struct ldb_reply *ares)
{
	struct fast_stopwatch *watch = running(session);
	const struct ldb_control *control = NULL;
	const struct ldb_paged_control *paged = NULL;

	if (watch == NULL || ares == NULL) {
		return;
	}
	watch->entries += ares->type == LDB_REPLY_ENTRY;
	control = ldb_reply_get_control(ares, LDB_CONTROL_PAGED_RESULTS_OID);
	if (control != NULL) {
		paged = talloc_get_type(control->data,
					struct ldb_paged_control);
	}
	if (paged != NULL && paged->size > 0) {
		watch->entries =
			FAST_MAX(watch->entries, (uint64_t)paged->size);
	}
}

static struct fast_timing stop(const struct fast_stopwatch *watch)
{
	struct fast_timing timing = {
		.stock_ns = now() - watch->started,
		.our_ns = watch->fixed_ns + watch->rest_ns,
		.is_known = watch->is_sample || watch->is_continued,
		.is_sample = watch->is_sample,
	};

	if (watch->saves_nothing) {
		timing.our_ns = timing.stock_ns;
	} else if (watch->is_cut_short && watch->entries > watch->our_entries) {
		timing.our_ns = watch->fixed_ns + watch->rest_ns *
							  watch->entries /
							  watch->our_entries;
	}
	return timing;
}

int fast_saving_read_unlock(struct ldb_module *module)
{
	struct fast_session *session = ldb_module_get_private(module);
	const int ret = ldb_next_read_unlock(module);
	struct fast_stopwatch *watch = running(session);

	if (watch == NULL || fast_lock_depth(session->lock) != 0) {
		return ret;
	}
	if (watch->has_search && is_estimating(session)) {
		struct fast_timing timing = stop(watch);

		if (session->settings->top &&
		    session->folder.map->top != NULL) {
			fast_top_record_timing(session->folder.map->top,
					       watch->shape, &timing);
		}
		fast_control_note_timing(session->folder.map->control, &timing);
	}
	watch->started = 0;
	return ret;
}
