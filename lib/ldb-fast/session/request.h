/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * One search by a caller, from the gate to its last reply.
 *
 * It is run as up to four tries, each surer and slower than the last. A module
 * that can't do its part, and can no longer pass its search on, ends it with an
 * error. Only the gate tries again.
 */
#ifndef LDB_FAST_SESSION_REQUEST_H
#define LDB_FAST_SESSION_REQUEST_H

#include "ldb-fast/session/session.h"
#include "pblock/pblock.h"

enum fast_try {
	FAST_TRY_UNLOCKED, /* under a deferred lock, with replies held back */
	FAST_TRY_LOCKED,
	FAST_TRY_NO_BYPASS, /* only in ways that stock's backend can finish */
	FAST_TRY_STOCK	    /* every module of ours passes it on */
};

/* What the modules did for one try. */
struct fast_tally {
	uint64_t entries_read;
	uint64_t answered; /* backend searches */
	enum fast_fallback fallback;
	bool walked_chain;
	bool in_hash_order; /* stock may have scanned a tdb file for a check */
	bool bypassed;	    /* so stock's backend refuses it: see carrier.h */
	bool owns_cursor;   /* our paging module has it, and can go back */
	char unindexed[64];
};

/* What the check module tells the gate about a search, and learns from it. */
struct fast_checking {
	uint64_t started; /* the check, by the monotonic clock */

	/* The rest is for a copy, whose answer goes to the check alone. */
	bool is_copy;
	bool on_stock;
	size_t page_size;  /* of the search that it copies, if that is paged */
	uint64_t deadline; /* in the thread's CPU time, or 0 */

	/* Set when the copy's request ends. */
	bool has_run;
	enum fast_fallback outcome;
	struct fast_tally tally;
};

struct fast_request {
	struct fast_session *session; /* NULL unless the request is running */
	bool is_repeatable;	      /* it keeps no state in Samba's modules */
	bool has_parts; /* it may become several searches with its filter */
	bool uses_default_callback; /* or is a check's copy, which is as safe */
	struct fast_checking *copy; /* NULL unless it is a check's copy */

	enum fast_try try;
	enum fast_fallback outcome; /* FAST_ANSWERED unless ldb-fast gave up */
	struct fast_tally tally;
	struct fast_schema_tag *schema; /* see fast_request_hold_schema() */
	bool has_new_caller; /* a try has found that: see access/probing.h */
	struct fast_probe *probe; /* while it is calling into aclread */
};

/* Starts a request in a session that has none. */
void fast_request_begin(struct fast_request *request,
			struct fast_session *session);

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
	return session->request;
}

/* Whether the present try could be followed by another. */
static inline bool fast_request_can_retry(const struct fast_request *request)
{
	return request->is_repeatable || request->tally.owns_cursor;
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

	return request != NULL && request->copy != NULL;
}

static inline bool fast_deadline_has_passed(uint64_t deadline)
{
	return deadline != 0 && fast_clock(CLOCK_THREAD_CPUTIME_ID) >= deadline;
}

/* Whether it is a check's copy, and has run out of time. It may be NULL. */
bool fast_request_is_late(const struct fast_request *request);

#endif
