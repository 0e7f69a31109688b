/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The verdicts that one ldb_context remembers, and when it forgets them.
 *
 * All go when the caller's token or the schema changes. Those on visibility
 * also go when any database file changes, since they rest on other entries: the
 * parent's descriptor and SID, and dSHeuristics for list-object mode.
 */
#ifndef LDB_FAST_ACCESS_MEMO_H
#define LDB_FAST_ACCESS_MEMO_H

#include "ldb-fast/db/db.h"

/* Items in each table; about 10 MB in all. A full table starts afresh. */
#define FAST_MEMO_ITEMS_MAX 32768

/* The inputs that a testing build can be told to forget. */
enum fast_input {
	FAST_INPUT_TOKEN,
	FAST_INPUT_DESCRIPTOR,
	FAST_INPUT_CLASS,
	FAST_INPUT_ATTRIBUTE,
	FAST_INPUT_SELF,
	FAST_INPUT_SD_FLAGS,
	FAST_INPUT_PARENT,
	FAST_INPUT_STATE
};

struct fast_memo {
	struct fast_table profiles;
	struct fast_table attributes;
	struct fast_table visibility;
	struct fast_table samples; /* see sample.h */
	uint64_t last_profile;	   /* numbers are never used twice */
	bool asked;		   /* whether restricted is known */
	bool restricted;

	struct fast_table sids; /* the token's */
	struct fast_memo *
		*watch; /* a child of the session; NULL if it is gone */
	void *session;
	struct ldb_val token;
	uint64_t schema;     /* the serial of the one that aclread uses */
	uint64_t generation; /* counts the times that all were forgotten */
	struct fast_stamp stamps[FAST_FILES_MAX];
};

/* The context's memo, fit for this request. NULL on failure. */
struct fast_memo *fast_memo_begin(struct fast_context *ctx);

/* Remembers one number under a key, if there is memory for it. */
void fast_memo_put(struct fast_table *table, struct ldb_val key,
		   uint64_t value);

/* Always true, except in a testing build under LDB_FAST_TEST_OMIT. */
#ifdef LDB_FAST_TESTING
bool fast_memo_minds(enum fast_input input);
#else
static inline bool fast_memo_minds(enum fast_input input)
{
	return true;
}
#endif

#endif
