/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Holds back the replies to a search, to be looked at or sent later. */
#ifndef LDB_FAST_REQUEST_REPLIES_H
#define LDB_FAST_REQUEST_REPLIES_H

#include "ldb-fast/samba/libldb.h"

struct fast_replies {
	struct ldb_reply **items; /* entries and referrals, in order */
	size_t count;
	struct ldb_reply *last; /* may be NULL */
	int error;
	bool incomplete; /* there was no memory to hold one */
	bool *freed;
};

/* The callback for a request whose context is a talloc'd struct fast_replies.
 */
int fast_replies_callback(struct ldb_request *req, struct ldb_reply *ares);

/* As that callback, for one that has another context. */
int fast_replies_add(struct fast_replies *replies, struct ldb_request *req,
		     struct ldb_reply *ares);

/*
 * Runs a request below module to its end, and sets replies->error. req may be
 * NULL for one that could not be made.
 */
int fast_replies_wait(struct fast_replies *replies, struct ldb_module *module,
		      struct ldb_request *req);

#define FAST_REPLIES_FREED (-1)

/*
 * Sends and forgets the items. Returns the error with which req's caller
 * refused one, or FAST_REPLIES_FREED if it freed req; the replies must be a
 * talloc descendant of req.
 */
int fast_replies_flush(struct fast_replies *replies, struct ldb_request *req);

/* Flushes, and completes req: with its caller's error, after a refusal. */
void fast_replies_finish(struct fast_replies *replies, struct ldb_request *req);

#endif
