/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The facts about a DC's attributes that decide what is indexed and what is
 * hidden, read from its schema partition.
 */
#ifndef LDB_FAST_SESSION_SCHEMA_H
#define LDB_FAST_SESSION_SCHEMA_H

#include "ldb-fast/samba/schema.h"
#include "ldb-fast/session/file.h"

struct fast_fact {
	uint32_t search_flags;
	uint32_t link_id;
};

struct fast_schema {
	struct fast_table facts; /* by the attribute's name in upper case */
	uint64_t fingerprint;	 /* of the facts that are not all zero */
};

/*
 * Takes the schema partition's read lock, so the caller holds either all of
 * the context's locks or none. Free schema->facts, whatever is returned.
 */
bool fast_schema_read(struct fast_session *session, struct fast_schema *schema);

/* The same for its fingerprint alone, given the schema partition's stamp. */
bool fast_schema_fingerprint(struct fast_session *session,
			     const struct fast_stamp *stamp,
			     uint64_t *fingerprint);

/* What one entry adds to the fingerprint. msg may be NULL. */
uint64_t fast_schema_entry_fingerprint(const struct ldb_message *msg);

/*
 * Calls fn with each entry of one file that dn names, or with all of them if
 * dn is NULL, under that file's read lock. False if fn or a read failed.
 */
bool fast_schema_each(const struct fast_file *file, const char *dn,
		      fast_entry_fn fn, void *data);

#endif
