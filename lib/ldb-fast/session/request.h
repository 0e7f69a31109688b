/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * One search by a caller, from the gate to its last reply.
 *
 * It is run as up to three tries, each surer and slower than the last. Whatever
 * fails too late to hand its own search to stock sets the outcome and returns
 * an error. The gate then makes the next try, if the caller has had no reply.
 */
#ifndef LDB_FAST_SESSION_REQUEST_H
#define LDB_FAST_SESSION_REQUEST_H

#include "ldb-fast/session/session.h"
#include "pblock/pblock.h"

enum fast_try {
	FAST_TRY_UNLOCKED, /* under a deferred lock, with replies held back */
	FAST_TRY_LOCKED,
	FAST_TRY_STOCK /* every module of ours passes it on */
};

/* What the modules did for one try. */
struct fast_tally {
	uint64_t entries_read;
	uint64_t answered; /* backend searches */
	enum fast_fallback fallback;
	bool walked_chain;
	bool paged; /* by our module, which can repeat a page that failed */
	char unindexed[64];
};

struct fast_request {
	struct fast_session *session; /* NULL unless the request is running */
	enum fast_try try;
	enum fast_fallback outcome; /* FAST_ANSWERED unless ldb-fast gave up */
	struct ldb_request *down;   /* what the gate has passed on */
	struct fast_tally tally;

	bool is_check;	   /* a copy, to be compared with stock's answer */
	size_t page_size;  /* of the search that a check copies, if paged */
	uint64_t deadline; /* of a check, in the thread's CPU time; or 0 */

	struct fast_pblock *pblock;
	struct fast_schema_tag *schema; /* see fast_request_hold_schema() */
};

/* Starts a request in a session that has none. False when out of memory. */
bool fast_request_begin(struct fast_request *request,
			struct fast_session *session, struct ldb_request *req);

/* Does nothing to one that is not running. */
void fast_request_end(struct fast_request *request);

/*
 * Looks up the schema once for a try on the direct path, and keeps it alive
 * until the next call or the request's end. Samba reloads it only while it
 * takes the read lock.
 */
void fast_request_hold_schema(struct fast_request *request);

/* The one that is held, or else the present one. NULL on failure. */
struct fast_schema_tag *fast_session_schema(const struct fast_session *session);

/* As ldb_schema_attribute_by_name(), and quicker during a DC's request. */
const struct ldb_schema_attribute *
fast_session_handler(const struct fast_session *session, const char *name);

/* NULL for a search that has not come through the gate. */
static inline struct fast_request *
fast_request_of(const struct fast_session *session)
{
	return fast_pblock_get_request(session->pblock);
}

/* Whether searches may take the fast path at this moment. */
bool fast_session_serves(const struct fast_session *session);

/*
 * For a failure of ours that comes too late to pass the search on. Returns the
 * error to end it with. Stock takes every search that is left of the request.
 */
int fast_give_up(const struct fast_session *session, enum fast_fallback reason);

static inline bool fast_has_given_up(const struct fast_session *session)
{
	const struct fast_request *request = fast_request_of(session);

	return request != NULL && request->outcome != FAST_ANSWERED;
}

static inline bool fast_is_checking(const struct fast_session *session)
{
	const struct fast_request *request = fast_request_of(session);

	return request != NULL && request->is_check;
}

/* request may be NULL. */
bool fast_request_is_late(const struct fast_request *request);

/*
 * Whether req is the caller's own search on its way down, in a try that the
 * gate is going to throw away. A search whose result a module of Samba's
 * collects never is: that module may remember it.
 */
bool fast_request_discards(const struct fast_session *session,
			   const struct ldb_request *req);

#endif
