/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* What the upper modules need to know of a request before they take it. */
#ifndef LDB_FAST_REQUEST_FORWARD_H
#define LDB_FAST_REQUEST_FORWARD_H

#include "ldb-fast/request/controls.h"
#include "ldb-fast/session/request.h"
#include "ldb-fast/samba/attributes.h"

/* Whether the fast path is on, under a valid read lock and no transaction. */
bool fast_store_may_answer(struct fast_session *session);

/*
 * Whether a search may skip Samba's modules in a way that stock's backend can
 * finish. That is also open to a DC's own transaction, until that writes to
 * sam.ldb itself or begins to commit.
 */
bool fast_may_skip_modules(struct fast_session *session);

/*
 * Whether req may bypass one of Samba's modules in a way that only our backend
 * can finish. That needs someone above who copes if the backend refuses.
 */
bool fast_may_bypass(struct fast_session *session,
		     const struct ldb_request *req);

/* Sends such a search, which has an "ours only" carrier, to module's next. */
int fast_bypass(struct ldb_module *module, struct ldb_request *down);

/*
 * Whether req is the caller's own search, in a try that the gate is going to
 * throw away. A module's own never is: the module may remember its result.
 */
bool fast_is_discarded(const struct fast_session *session,
		       const struct ldb_request *req);

/*
 * Gives req a filter of its own, since Samba 4.17 renames attributes in it, and
 * a page that is tried again must have the filter that it began with.
 */
bool fast_copy_filter(struct ldb_request *req);

/* A child of req that asks the same, with these controls. NULL on failure. */
struct ldb_request *
fast_copy_search(TALLOC_CTX *mem_ctx, struct ldb_context *ldb,
		 struct ldb_request *req, struct ldb_control **controls,
		 void *context, ldb_request_callback_t callback);

/* Hands a reply of any kind, or NULL for a failure, to req's caller. */
int fast_forward_reply(struct ldb_request *req, struct ldb_reply *ares);

/* Completes req with this result from a timer, as stock does. */
int fast_fail_later(struct ldb_request *req, int error);

static inline bool fast_reply_is_last(const struct ldb_reply *ares)
{
	return ares == NULL || ares->error != LDB_SUCCESS ||
	       ares->type == LDB_REPLY_DONE;
}

/* For libldb's copy of a caller's search: the caller's own, or NULL. */
const struct ldb_request *fast_original_of(const struct ldb_request *req);

/* Whether that only adds each reply to a result, as ldb_search() does. */
bool fast_uses_default_callback(const struct ldb_request *req);

#endif
