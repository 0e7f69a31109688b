/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Compares our answer to a search with stock's. */
#ifndef LDB_FAST_CHECK_COMPARE_H
#define LDB_FAST_CHECK_COMPARE_H

#include "ldb-fast/search/replies.h"

/*
 * NULL if they agree, and otherwise what differs, without any DN or value. The
 * order of entries does not count. With walked_chain, stock's answer may have
 * been cut short.
 */
const char *fast_replies_difference(TALLOC_CTX *mem_ctx,
				    const struct fast_replies *stock,
				    const struct fast_replies *ours,
				    bool walked_chain);

/* The name of an attribute in which two messages differ, or NULL. */
const char *fast_message_difference(const struct ldb_message *a,
				    const struct ldb_message *b);

#endif
