/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * One search of one database file, on its way down the backend's modules.
 *
 * Each module adds to the search's pblock, or gives a reason why stock must
 * answer, and passes the request on. The search goes with it as its first
 * control, until the answer module takes that off again.
 */
#ifndef LDB_FAST_REQUEST_SEARCH_H
#define LDB_FAST_REQUEST_SEARCH_H

#include "ldb-fast/session/file.h"
#include "ldb-fast/session/request.h"

struct fast_search {
	struct fast_pblock pb;
	struct fast_session *session;
	struct fast_file *file;
	const struct fast_snapshot *snapshot; /* the file's */
	struct fast_arena arena;

	enum fast_fallback reason;
	const char *detail; /* the attribute or control behind the reason */
	bool only_narrows;  /* stock's backend judges each candidate */
	bool has_chain;	    /* an in-chain term; set only if it only narrows */
	bool ours_only;	    /* stock can't answer: see carrier.h */

	uint64_t budget;	 /* of postings that planning may still read */
	uint64_t alternative;	 /* to a lookup: testing this many candidates */
	struct fast_table terms; /* lookups that are shared, by their keys */
	struct fast_table masks; /* see plan/mask.h */

	uint64_t started; /* only while it is being explained */
	uint64_t returned;

	/* Private. */
	struct ldb_control control;
	struct ldb_control **given_controls;
};

/*
 * The search that req carries, or a new one that it then carries. NULL for a
 * request that is never ours, and when out of memory.
 */
struct fast_search *fast_search_of(struct fast_file *file,
				   struct ldb_request *req);

/* Gives the request its own controls back. */
void fast_search_detach(struct fast_search *search);

/* Frees its entry reader too. NULL is allowed. */
void fast_search_free(struct fast_search *search);

/* Keeps the first reason given. Returns false. */
static inline bool fast_search_refuse(struct fast_search *search,
				      enum fast_fallback reason,
				      const char *detail)
{
	if (search->reason == FAST_ANSWERED) {
		search->reason = reason;
		search->detail = detail;
	}
	return false;
}

static inline bool fast_search_is_ours(const struct fast_search *search)
{
	return search != NULL && search->reason == FAST_ANSWERED;
}

/* Zeroed memory that lasts as long as the search, which is refused on NULL. */
void *fast_search_alloc(struct fast_search *search, size_t size);

bool fast_search_is_late(const struct fast_search *search);

/* For a loop over entries: it reads the clock once in 64 turns. */
static inline bool fast_search_is_late_at(const struct fast_search *search,
					  uint64_t turn)
{
	return turn % 64 == 63 && fast_search_is_late(search);
}

/* An error in the snapshot replaces any other reason, as it may be its cause.
 */
void fast_search_check_store(struct fast_search *search);

#endif
