/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/request/replies.h"

#include "ldb-fast/request/forward.h"

int fast_replies_add(struct fast_replies *replies, struct ldb_request *req,
		     struct ldb_reply *ares)
{
	if (ares == NULL) {
		return ldb_request_done(req, LDB_ERR_OPERATIONS_ERROR);
	}
	talloc_steal(replies, ares);
	if (fast_reply_is_last(ares)) {
		replies->last = ares;
		return ldb_request_done(req, ares->error);
	}
	if (replies->count == talloc_array_length(replies->items)) {
		struct ldb_reply **grown = talloc_realloc(
			replies, replies->items, struct ldb_reply *,
			(unsigned)FAST_MAX(replies->count * 2, 8));

		if (grown == NULL) {
			replies->incomplete = true;
			return ldb_request_done(req, LDB_ERR_OPERATIONS_ERROR);
		}
		replies->items = grown;
	}
	replies->items[replies->count++] = ares;
	return LDB_SUCCESS;
}

int fast_replies_callback(struct ldb_request *req, struct ldb_reply *ares)
{
	return fast_replies_add(req->context, req, ares);
}

int fast_replies_wait(struct fast_replies *replies, struct ldb_module *module,
		      struct ldb_request *req)
{
	int ret = req == NULL ? LDB_ERR_OPERATIONS_ERROR
			      : ldb_next_request(module, req);

	replies->error =
		ret != LDB_SUCCESS ? ret : ldb_wait(req->handle, LDB_WAIT_ALL);
	if (replies->incomplete) {
		replies->error = LDB_ERR_OPERATIONS_ERROR;
	}
	return replies->error;
}

static int note_freed(struct fast_replies *replies)
{
	*replies->freed = true;
	return 0;
}

int fast_replies_flush(struct fast_replies *replies, struct ldb_request *req)
{
	int ret = LDB_SUCCESS;
	bool freed = false;

	replies->freed = &freed;
	talloc_set_destructor(replies, note_freed);
	for (size_t i = 0; i < replies->count && ret == LDB_SUCCESS; i++) {
		ret = req->callback(req, replies->items[i]);
		if (freed) {
			return FAST_REPLIES_FREED;
		}
	}
	talloc_set_destructor(replies, NULL);
	replies->freed = NULL;
	replies->count = 0;
	return ret;
}

void fast_replies_finish(struct fast_replies *replies, struct ldb_request *req)
{
	const struct ldb_reply *last = replies->last;
	int ret = fast_replies_flush(replies, req);

	if (ret == LDB_SUCCESS) {
		ldb_module_done(req, last == NULL ? NULL : last->controls,
				last == NULL ? NULL : last->response,
				replies->error);
	} else if (ret != FAST_REPLIES_FREED) {
		ldb_module_done(req, NULL, NULL, ret);
	}
}
