/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * One search of one database file, on its way down the backend's modules.
 *
 * Each module takes the search, adds to its pblock or gives a reason why stock
 * must answer, and passes it on. The last one answers or hands it to stock.
 */
#ifndef LDB_FAST_SEARCH_SEARCH_H
#define LDB_FAST_SEARCH_SEARCH_H

#include "ldb-fast/db/db.h"
#include "pblock/pblock.h"

struct fast_search {
	struct fast_pblock *pb;
	struct fast_db *db;
	struct fast_arena arena;
	enum fast_fallback reason;
	const char *detail;   /* the attribute or control behind the reason */
	bool ours_only;	      /* stock can't answer: see link.h */
	uint64_t budget;      /* of postings that planning may still read */
	uint64_t alternative; /* to a lookup: testing this many candidates */
	struct fast_table terms; /* masked lookups, by what they look up */
	uint64_t started;	 /* only while it is being explained */
	uint64_t entries_read;
	uint64_t cache_hits;
	uint64_t returned;
};

/*
 * The search that the module above passed, or a new one. NULL for a request
 * that is never ours, and when out of memory.
 */
struct fast_search *fast_search_take(struct fast_db *db,
				     struct ldb_request *req);

/* Sends req to the next module, and search, which may be NULL, with it. */
int fast_search_pass(struct ldb_module *module, struct ldb_request *req,
		     struct fast_search *search);

/* Counts the search as answered or as left to stock. */
void fast_search_account(struct fast_search *search);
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

/* An error in the snapshot replaces any other reason, which it may have caused.
 */
void fast_search_check_store(struct fast_search *search);

#endif
