/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* What the upper modules need to know of a request before they take it. */
#ifndef LDB_FAST_REQUEST_FORWARD_H
#define LDB_FAST_REQUEST_FORWARD_H

#include "ldb-fast/request/controls.h"
#include "ldb-fast/session/request.h"
#include "ldb-fast/samba/attributes.h"

/*
 * Whether it can be run twice: a cursor can't be read twice, and a notification
 * never ends. page_failed: our paging module has not moved req's cursor.
 */
bool fast_is_repeatable(struct ldb_request *req, bool page_failed);

/* Whether the fast path is on, and no transaction is open. */
bool fast_may_take_over(struct fast_session *session);

/*
 * The same for a shorter way to the backend, which is also open to a DC's own
 * transaction, until that writes to sam.ldb itself or begins to commit.
 */
bool fast_may_shorten(struct fast_session *session);

/* The partition module clears a request's options, which a second try needs. */
struct fast_options {
	struct ldb_search_options_control *control; /* or NULL */
	struct ldb_search_options_control given;
};

struct fast_options fast_options_save(struct ldb_request *req);
void fast_options_restore(const struct fast_options *options);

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

/* Completes req with this error from a timer, as stock does. */
int fast_fail_later(struct ldb_request *req, int error);

static inline bool fast_reply_is_last(const struct ldb_reply *ares)
{
	return ares == NULL || ares->error != LDB_SUCCESS ||
	       ares->type == LDB_REPLY_DONE;
}

/* The attribute that a term tests. NULL for AND, OR and NOT. */
const char *fast_tree_attribute(const struct ldb_parse_tree *tree);

#endif
