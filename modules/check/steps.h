/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * What the files of the check module share.
 *
 *   check.c    the module: which searches are checked, and what comes of it
 *   steps.c    the steps of one check
 *   ask.c      runs one search of a check, our way or on stock
 *   compare.c  compares two answers
 *   clock.c    tells a value that moves with the clock from a wrong one
 *   spot.c     tests single hits and misses, by base searches on stock
 *   pick.c     chooses the entries for that
 *   hops.c     decides a nested-group term that stock gives up on
 *   saving.h   what ldb-fast would have saved, in shadow mode
 */
#ifndef LDB_FAST_MODULES_CHECK_STEPS_H
#define LDB_FAST_MODULES_CHECK_STEPS_H

#include "ldb-fast/request/replies.h"
#include "ldb-fast/request/forward.h"

enum fast_paging {
	FAST_UNPAGED, /* or not by our module */
	FAST_FIRST_PAGE,
	FAST_LATER_PAGE,
	FAST_WINDOW /* of a VLV, which is checked as a new view */
};

/* One check. It is the talloc parent of all that the check allocates. */
struct fast_check {
	struct fast_session *session;
	struct ldb_request *req;       /* the caller's */
	struct fast_controls controls; /* req's */
	struct ldb_search search;      /* req's, with any sort key asked for */
	enum fast_paging paging;
	size_t page_size;  /* that the caller asked for, or 0 */
	uint64_t deadline; /* of the present step: see struct fast_checking */

	/* What our run gave, and what the backends did for it. */
	struct fast_replies *ours;
	struct fast_tally tally;
	uint64_t first_reply_at; /* of the last search, in CPU time */

	bool in_hash_order; /* may be stock's last answer: see the tally */
	const char *moving; /* an attribute that stock gives anew each time */
	uint64_t tested;    /* entries on which stock gave a verdict alone */
};

/* False if nothing can be compared. Otherwise sets check->paging. */
bool fast_check_read_paging(struct fast_check *check);

/* Returns what differs, or NULL. The real lock is held. */
const char *fast_check_run(struct fast_check *check);

enum fast_side {
	FAST_OUR_WAY,
	FAST_ON_STOCK
};

enum fast_manner {
	FAST_AS_ASKED, /* all pages, the start of a later page, or a window */
	FAST_NO_PAGING,
	FAST_ONE_ENTRY, /* with no paging, VLV or ASQ */
	FAST_AS_HOP	/* with no controls, and untrusted */
};

/* Has req carry this to the gate. False when out of memory. */
bool fast_check_attach(struct ldb_request *req, struct fast_checking *checking);

/*
 * Runs a search through the gate as the caller, and returns its replies, or
 * NULL when out of memory. They are marked incomplete if it was cut short.
 */
struct fast_replies *fast_check_ask(struct fast_check *check,
				    const struct ldb_search *search,
				    enum fast_side side,
				    enum fast_manner manner);

/* The same for the caller's own search, our way. */
struct fast_replies *fast_check_ask_ours(struct fast_check *check);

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

/*
 * The next five return what differs, without any DN or value, or else NULL.
 *
 * The first compares check->ours with stock's whole answer, but for any paging
 * control. An entry that stock repeats counts once.
 */
const char *fast_check_answers(struct fast_check *check,
			       const struct fast_replies *stock);
const char *fast_check_entry(struct fast_check *check,
			     const struct ldb_message *stock,
			     const struct ldb_message *ours);

/* Whether our entries are in the order that stock sorts this key in. */
const char *fast_check_sort(struct fast_check *check,
			    const struct ldb_server_sort_control *key);

/* These two ask stock about single entries. */
const char *fast_check_hit(struct fast_check *check,
			   const struct ldb_message *msg);
const char *fast_check_sample(struct fast_check *check);

bool fast_same_values(const struct ldb_message_element *a,
		      const struct ldb_message_element *b);

/* Whether the clock or chance explains that our values differ from el. */
bool fast_check_value_moves(struct fast_check *check, struct ldb_dn *dn,
			    const struct ldb_message_element *el);

/* The same entry as a plain DN, to search at. NULL when out of memory. */
struct ldb_dn *fast_check_base(struct fast_check *check, struct ldb_dn *dn);

/*
 * The check's filter for one entry, with each nested-group term that stock
 * gives up on replaced by its value over the links that stock shows the caller.
 * If those leave it open, the value is the one that counts against the entry.
 * NULL on failure.
 */
struct ldb_parse_tree *fast_check_follow_hops(struct fast_check *check,
					      struct ldb_dn *dn);

#endif
