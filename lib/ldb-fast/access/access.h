/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * One request's access to entries: aclread's verdicts, each asked for once.
 *
 * From the source of Samba 4.17 and 4.22, whether an attribute can be read
 * depends on these, and on nothing else:
 *
 *   the caller's token            the memo holds one token's verdicts
 *   the schema                    likewise: flags, property sets, class GUIDs
 *   the descriptor's bytes        in the profile, as the store's number for
 * them the structural class          in the profile the entry's SID, for SELF
 * in the profile: none, in the token, or not the descriptor flags asked    in
 * the profile the attribute                 with the profile, the verdict's key
 *
 * Whether an entry is visible depends on the token, on whether it heads a
 * partition, and on its parent; in list-object mode it can also depend on its
 * own profile. Secret attributes and "acl:search" are fixed for a context.
 *
 * After a failure every answer is no, and failed is set: check it before
 * acting on a no.
 */
#ifndef LDB_FAST_ACCESS_ACCESS_H
#define LDB_FAST_ACCESS_ACCESS_H

#include "ldb-fast/db/db.h"

struct fast_access {
	bool restricted; /* if not, ask nothing more */
	bool failed;

	struct fast_context *ctx;
	struct ldb_request *req;
	struct ldb_control *sd_flags;
	struct fast_probe *probe;
	uint64_t generation; /* the memo's, when the request began */
};

/* sd_flags is req's control, or NULL. NULL unless aclread can be asked. */
struct fast_access *fast_access_new(TALLOC_CTX *mem_ctx,
				    struct fast_context *ctx,
				    struct ldb_request *req,
				    struct ldb_control *sd_flags);

/* A number, never 0, that entries share only if they get the same verdicts. */
uint64_t fast_access_profile(struct fast_access *access,
			     const struct fast_row *row);

/* The schema must have the attribute. */
bool fast_access_readable(struct fast_access *access, uint64_t profile,
			  const struct fast_row *row, const char *attribute);

bool fast_access_visible(struct fast_access *access, uint64_t profile,
			 const struct fast_row *row);

#endif
