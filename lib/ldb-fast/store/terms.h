/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Turns an entry, or the change to one, into postings. */
#ifndef LDB_FAST_STORE_TERMS_H
#define LDB_FAST_STORE_TERMS_H

#include "ldb-fast/store/catalogue.h"
#include "ldb-fast/store/postings.h"
#include "ldb-fast/store/records.h"

struct fast_terms {
	const struct fast_catalogue *catalogue;
	const struct fast_meta *meta;
	struct fast_syntaxes *syntaxes;
	struct fast_batch *batch;
	TALLOC_CTX *scratch; /* emptied after each value */
	uint32_t id;
};

/* Whether both exist, and spell their DNs alike. */
bool fast_same_dn(const struct ldb_message *a, const struct ldb_message *b);

bool fast_is_deleted(const struct ldb_message *msg);

/*
 * Adds to the batch what turns the postings of before into those of after.
 * Either may be NULL. Values that both hold cost one comparison each. A failure
 * is noted in the batch.
 */
void fast_terms_change(const struct fast_terms *terms,
		       const struct ldb_message *before,
		       const struct ldb_message *after);

/* Adds or removes the postings that access/hidden.h is made from. */
void fast_terms_access(struct fast_batch *batch, const struct fast_row *row,
		       int change);

#endif
