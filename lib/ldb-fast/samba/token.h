/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The layout of the session and the security token that Samba gives ldb. */
#ifndef LDB_FAST_SAMBA_TOKEN_H
#define LDB_FAST_SAMBA_TOKEN_H

#include "ldb-fast/util/bytes.h"

/* The caller's security token, borrowed from the context's session. */
struct fast_token {
	void *session;	      /* a talloc object */
	struct ldb_val fixed; /* the token's own bytes, privileges included */
	struct ldb_val sids;
};

#define FAST_SID_MAX 68

/* False when there is no session, or it is not laid out as expected. */
bool fast_stock_token(struct ldb_context *ldb, struct fast_token *token);

/* The token's Nth SID as the database stores SIDs; 0 after the last. */
size_t fast_stock_token_sid(const struct fast_token *token, size_t n,
			    uint8_t sid[FAST_SID_MAX]);

#endif
