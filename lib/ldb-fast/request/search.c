/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/request/search.h"

#include <stdlib.h>

#include "ldb-fast/request/carrier.h"
#include "ldb-fast/samba/indexing.h"
#include "ldb-fast/samba/oids.h"
#include "ldb-fast/pin/pin.h"
#include "ldb-fast/snapshot/entry.h"

#define BUDGET_BASE 1000000U
#define BUDGET_PER_ENTRY 64U

/* Known by its address, which no client can forge. */
static const char search_oid[] = "ldb_fast.search";

bool fast_search_is_late(const struct fast_search *search)
{
	const struct ldb_request *req = search->pb.req;

	if (fast_request_is_late(fast_request_of(search->session))) {
		return true;
	}
	return req->timeout > 0 && time(NULL) >= req->starttime + req->timeout;
}

/* Returns how many there are. */
static size_t read_controls(struct fast_search *search)
{
	struct ldb_control **controls = search->pb.req->controls;
	size_t count = 0;

	for (; controls != NULL && controls[count] != NULL; count++) {
		const struct ldb_control *control = controls[count];
		struct fast_carrier *carrier = fast_carrier_in(control);

		if (carrier != NULL) {
			search->pb.upper = &carrier->pb;
			search->ours_only = control->critical != 0;
		} else if (control->critical != 0) {
			fast_search_refuse(search, FAST_FALLBACK_CONTROL,
					   control->oid);
		}
	}
	return count;
}

/* For a session that does not serve. */
static enum fast_fallback why_not_served(const struct fast_session *session)
{
	const struct fast_request *request = fast_request_of(session);

	if (request != NULL && fast_session_is_on(session)) {
		if (request->outcome != FAST_ANSWERED) {
			return request->outcome;
		}
		if (fast_is_checking(session)) {
			return FAST_NOT_OURS;
		}
	}
	return FAST_FALLBACK_OFF;
}

static int find_chain(struct ldb_parse_tree *tree, void *unused)
{
	return fast_has_rule(tree, FAST_OID_IN_CHAIN);
}

/*
 * A module's lookup as system inherits the mark of the client's request that it
 * serves. aclread lets it pass, and otherwise adds its own control.
 */
static bool is_under_access_control(struct ldb_request *req)
{
	return ldb_request_get_control(req, FAST_OID_ACL_READ) != NULL ||
	       (ldb_req_is_untrusted(req) &&
		ldb_request_get_control(req, LDB_CONTROL_AS_SYSTEM_OID) ==
			NULL);
}

/* The in-chain rule checks access at each hop, even for a trusted request. */
static void decide_level(struct fast_search *search)
{
	struct ldb_request *req = search->pb.req;

	if (fast_can(search->session, FAST_CAN_MATCH)) {
		return;
	}
	search->has_chain =
		ldb_parse_tree_walk(req->op.search.tree, find_chain, NULL) != 0;
	search->only_narrows =
		search->has_chain || is_under_access_control(req);
}

static enum fast_fallback admit(struct fast_search *search)
{
	struct ldb_request *req = search->pb.req;

	/* What stock makes of these depends on its own plan. */
	if (req->starttime == 0 || req->timeout <= 0 ||
	    req->op.search.tree == NULL || fast_search_is_late(search)) {
		return FAST_NOT_OURS;
	}
	if (!fast_session_serves(search->session)) {
		return why_not_served(search->session);
	}
	decide_level(search);
	if (search->only_narrows &&
	    (req->op.search.scope == LDB_SCOPE_BASE ||
	     fast_stock_finds_by_name(search->session->ldb,
				      req->op.search.tree))) {
		return FAST_FALLBACK_LEVEL;
	}
	return fast_pin(search->file);
}

static bool attach(struct fast_search *search, size_t count)
{
	struct ldb_request *req = search->pb.req;
	struct ldb_control **controls = fast_arena_alloc(
		&search->arena, (count + 2) * sizeof(struct ldb_control *));

	if (controls == NULL) {
		return false;
	}
	search->control =
		(struct ldb_control){.oid = search_oid, .data = search};
	controls[0] = &search->control;
	for (size_t i = 0; i < count; i++) {
		controls[i + 1] = req->controls[i];
	}
	controls[count + 1] = NULL;
	search->given_controls = req->controls;
	req->controls = controls;
	return true;
}

void fast_search_detach(struct fast_search *search)
{
	search->pb.req->controls = search->given_controls;
}

static struct fast_search *start(struct fast_file *file,
				 struct ldb_request *req)
{
	struct fast_search *search = malloc(sizeof(*search));
	struct fast_session *session = file->session;

	if (search == NULL) {
		return NULL;
	}
	*search = (struct fast_search){
		.pb.req = req,
		.session = session,
		.snapshot = &file->snapshot,
		.file = file,
	};
	if (session->trace != NULL) {
		search->started = fast_clock(CLOCK_MONOTONIC);
	}
	search->reason = admit(search);
	search->budget =
		BUDGET_BASE + BUDGET_PER_ENTRY * file->snapshot.meta.entries;
	if (!attach(search, read_controls(search))) {
		fast_search_free(search);
		return NULL;
	}
	return search;
}

struct fast_search *fast_search_of(struct fast_file *file,
				   struct ldb_request *req)
{
	const struct ldb_control *first =
		req->controls == NULL ? NULL : req->controls[0];

	if (first != NULL && first->oid == search_oid) {
		return first->data;
	}
	if (file->session->folder.map == NULL || !fast_file_has_store(file) ||
	    ldb_dn_is_special(req->op.search.base) ||
	    (req->op.search.scope == LDB_SCOPE_BASE &&
	     ldb_dn_is_null(req->op.search.base))) {
		return NULL;
	}
	return start(file, req);
}

void fast_search_free(struct fast_search *search)
{
	if (search != NULL) {
		fast_entry_free(search->pb.entry);
		fast_table_free(&search->terms);
		fast_table_free(&search->masks);
		fast_arena_free(&search->arena);
		free(search);
	}
}

void *fast_search_alloc(struct fast_search *search, size_t size)
{
	void *memory = fast_arena_zero(&search->arena, size);

	if (memory == NULL) {
		fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
	}
	return memory;
}

void fast_search_check_store(struct fast_search *search)
{
	enum fast_fallback reason = fast_pin_check(search->file);

	if (reason != FAST_ANSWERED) {
		search->reason = reason;
	}
}
