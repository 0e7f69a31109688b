/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Who a connection's caller is, as far as aclread's verdicts go.
 *
 * Connections share their verdicts if their keys are equal. A key holds the
 * token's SIDs, privileges and rights. It also holds the state in which the
 * connection was opened, since aclread then read which attributes are secret.
 * A token with claims gets a key of its own, because we don't read claims.
 */
#ifndef LDB_FAST_ACCESS_CALLER_H
#define LDB_FAST_ACCESS_CALLER_H

#include "ldb-fast/access/verdicts.h"
#include "ldb-fast/session/file.h"

enum fast_restriction {
	FAST_RESTRICTION_UNKNOWN,
	FAST_UNRESTRICTED, /* aclread checks nothing for this session */
	FAST_RESTRICTED
};

/* Lasts as long as the connection. */
struct fast_caller {
	enum fast_restriction restriction;

	/* Private. */
	struct ldb_val key;
	struct ldb_val token; /* its own bytes, and then its SIDs' */
	void *session_info;
	struct fast_caller **watch; /* the session's child; NULL once freed */
};

/* Follows any change of session or token. NULL on failure. */
struct fast_caller *fast_caller_of(struct fast_session *session);

/* The caller's set, kept for as long as mem_ctx lasts. NULL on failure. */
struct fast_verdicts *fast_caller_verdicts(TALLOC_CTX *mem_ctx,
					   struct fast_session *session);

#endif
