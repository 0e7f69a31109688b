/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Builds the messages that callers get, and may steal from, grow and keep. */
#ifndef LDB_FAST_ENTRY_MESSAGE_H
#define LDB_FAST_ENTRY_MESSAGE_H

#include "ldb-fast/entry/entry.h"

/* All attributes if wanted is NULL. NULL on failure. */
struct ldb_message *fast_entry_message(TALLOC_CTX *mem_ctx,
				       struct fast_entry *entry,
				       const struct fast_attrs *wanted);

/* Removes the attributes that a request's list does not ask for. */
void fast_message_keep(struct ldb_message *msg, const char *const *attrs);

/* Removes these attributes, in one pass. */
void fast_message_drop(struct ldb_message *msg, const struct fast_attrs *attrs);

#endif
