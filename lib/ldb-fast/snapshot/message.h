/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Builds the messages that callers get, and may steal from, grow and keep. */
#ifndef LDB_FAST_SNAPSHOT_MESSAGE_H
#define LDB_FAST_SNAPSHOT_MESSAGE_H

#include "ldb-fast/snapshot/entry.h"

/* How a search's hits become messages. build gives NULL on failure. */
struct fast_builder {
	struct fast_attrs wanted;
	const char *lent; /* as in struct fast_contents */
	size_t pool_max;  /* in bytes, for each message */
	struct ldb_message *(*build)(TALLOC_CTX *mem_ctx,
				     struct fast_entry *entry,
				     const struct fast_builder *builder);
};

/* What one entry's message is going to hold. */
struct fast_contents {
	const struct fast_attrs *wanted;
	unsigned count; /* of stored attributes */
	bool with_dn;	/* distinguishedName follows them */
	uint32_t position;

	/* If set, an attribute whose values last only as long as the entry. */
	const char *lent;
};

/* All attributes if wanted is NULL. Both are false on failure. */
bool fast_message_prepare(struct fast_entry *entry,
			  const struct fast_attrs *wanted, const char *lent,
			  struct fast_contents *contents);
bool fast_message_fill(struct ldb_message *msg, struct fast_entry *entry,
		       const struct fast_contents *contents);

/* The two in turn, on a new message. NULL on failure. */
struct ldb_message *fast_entry_message(TALLOC_CTX *mem_ctx,
				       struct fast_entry *entry,
				       const struct fast_attrs *wanted);

/* Removes the attributes that a request's list does not ask for. */
void fast_message_keep(struct ldb_message *msg, const char *const *attrs);

/* Removes these attributes, in one pass. */
void fast_message_drop(struct ldb_message *msg, const struct fast_attrs *attrs);

#endif
