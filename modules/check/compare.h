/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Compares our answer to a search with stock's. A difference is described
 * without any DN or value, and NULL means that there is none.
 */
#ifndef LDB_FAST_MODULES_CHECK_COMPARE_H
#define LDB_FAST_MODULES_CHECK_COMPARE_H

#include "ldb-fast/request/replies.h"

/* Judges an entry that we returned and stock did not. */
typedef const char *(*fast_extra_fn)(void *data, const struct ldb_message *msg);

/*
 * Compares two whole answers, but for their order and any paging control. An
 * entry that stock repeats counts once.
 */
const char *fast_replies_difference(TALLOC_CTX *mem_ctx,
				    const struct fast_replies *stock,
				    const struct fast_replies *ours,
				    fast_extra_fn judge, void *data);

const char *fast_entry_difference(TALLOC_CTX *mem_ctx,
				  const struct ldb_message *stock,
				  const struct ldb_message *ours);

/* Whether entries that hold the key are in the order that stock sorts in. */
const char *fast_order_difference(TALLOC_CTX *mem_ctx, struct ldb_context *ldb,
				  const struct fast_replies *ours,
				  const struct ldb_server_sort_control *key);

/* The name of an attribute in which two messages differ, or NULL. */
const char *fast_message_difference(const struct ldb_message *a,
				    const struct ldb_message *b);

#endif
