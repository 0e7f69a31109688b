/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Verify mode, shadow mode and the sampled check.
 *
 * A check comes before the caller's search, under the same read lock, and works
 * on copies of the request. It sends the caller nothing and moves no cursor, so
 * the search is then served like any other: by stock, if the check switched
 * ldb-fast off.
 *
 *   check.c   which searches are checked, and the steps of a check
 *   ask.c     runs one search of a check, our way or on stock
 *   spot.c    tests single hits and misses, by base searches on stock
 *   saving.c  what ldb-fast would have saved, in shadow mode
 *   hops.c    decides a nested-group term that stock gives up on
 */
#ifndef LDB_FAST_MODULES_GATE_CHECK_H
#define LDB_FAST_MODULES_GATE_CHECK_H

#include "ldb-fast/request/replies.h"
#include "ldb-fast/request/forward.h"

/* Whether this search is to be checked. Counts it towards the sample. */
bool fast_check_is_due(struct fast_session *session, struct ldb_request *req);

/* How our run of a search went, in a check in shadow mode. */
struct fast_trial {
	uint64_t ended; /* the check, in the thread's CPU time; 0 if none ran */
	uint64_t our_ns;
	uint64_t entries;
	bool answered; /* by ldb-fast, in part at least */
	bool cut_short;
};

/* Counts and logs the outcome, and leaves req alone. The real lock is held. */
struct fast_trial fast_check(struct fast_session *session,
			     struct ldb_request *req);

/* Call it when stock has given the caller's search this many entries. */
void fast_note_saving(struct fast_session *session,
		      const struct ldb_request *req,
		      const struct fast_trial *trial, uint64_t entries);

/* Takes a search that enters the gate while a check is running. */
int fast_check_pass(struct fast_session *session, struct ldb_request *req);

/* The rest is for the files above. */

/* One search in this many is checked, or with 0 none. */
uint64_t fast_check_sample_rate(const struct fast_session *session);

enum fast_paging {
	FAST_UNPAGED, /* or not by our module */
	FAST_FIRST_PAGE,
	FAST_LATER_PAGE
};

/* One check. It is the talloc parent of all that the check allocates. */
struct fast_check {
	struct fast_session *session;
	struct ldb_request *req;  /* the caller's */
	struct ldb_search search; /* req's, with any sort key asked for */
	enum fast_paging paging;
	size_t page_size;  /* that the caller asked for, or 0 */
	uint64_t deadline; /* of the present step: see struct fast_request */

	/* What our run gave, and what the backends did for it. */
	struct fast_replies *ours;
	struct fast_tally tally;
	uint64_t our_ns; /* in processor time */

	uint64_t tested; /* entries on which stock gave a verdict alone */
};

enum fast_side {
	FAST_OUR_WAY,
	FAST_ON_STOCK
};

enum fast_manner {
	FAST_AS_ASKED, /* all pages at once; or the start of a later page */
	FAST_NO_PAGING,
	FAST_ONE_ENTRY, /* with neither paging nor ASQ */
	FAST_AS_HOP	/* with no controls, and untrusted */
};

/*
 * Runs a search below the gate as the caller, and returns its replies, or NULL
 * when out of memory. They are marked incomplete if it was cut short.
 */
struct fast_replies *fast_check_ask(struct fast_check *check,
				    const struct ldb_search *search,
				    enum fast_side side,
				    enum fast_manner manner);

enum fast_answer {
	FAST_ENTRY_MATCHES,
	FAST_ENTRY_DOES_NOT_MATCH,
	FAST_ENTRY_NOT_FOUND, /* it, or a hop from it, is missing or hidden */
	FAST_ENTRY_UNDECIDED
};

/* The same for a search's base alone. Sets *msg if the entry matches. */
enum fast_answer fast_check_ask_entry(struct fast_check *check,
				      const struct ldb_search *search,
				      enum fast_side side,
				      enum fast_manner manner,
				      const struct ldb_message **msg);

/* dn, or if it has a GUID or a SID, the DN of what that names. May be NULL. */
struct ldb_dn *fast_check_resolve(struct fast_check *check, struct ldb_dn *dn);

/* These two return what differs, or NULL. data is the check. */
const char *fast_check_hit(void *data, const struct ldb_message *msg);
const char *fast_check_sample(struct fast_check *check);

/*
 * The check's filter for one entry, with each nested-group term that stock
 * gives up on replaced by its value over the links that stock shows the caller.
 * NULL if that can't be decided.
 */
struct ldb_parse_tree *fast_check_follow_hops(struct fast_check *check,
					      struct ldb_dn *dn);

#endif
