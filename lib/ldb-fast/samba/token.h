/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The layout of the session and the security token that Samba gives ldb. */
#ifndef LDB_FAST_SAMBA_TOKEN_H
#define LDB_FAST_SAMBA_TOKEN_H

#include "ldb-fast/util/bytes.h"

/* The caller's security token, borrowed from the context's session. */
struct fast_token {
	void *session_info;   /* a talloc object */
	struct ldb_val fixed; /* the token's own bytes, privileges included */
	struct ldb_val sids;
};

#define FAST_SID_MAX 68

/* False when there is no session, or it is not laid out as expected. */
bool fast_stock_token(struct ldb_context *ldb, struct fast_token *token);

/* Whether the context's session is that of SYSTEM, S-1-5-18. */
bool fast_stock_is_system(struct ldb_context *ldb);

/* The same for the anonymous user, S-1-5-7. */
bool fast_stock_is_anonymous(struct ldb_context *ldb);

/* All that a token without claims holds beside its SIDs. It has no padding. */
struct fast_token_rights {
	uint64_t privileges;
	uint32_t rights;
	uint32_t evaluates_claims;
};

/* False if the token has claims or device SIDs, or a layout that is new. */
bool fast_stock_token_rights(const struct fast_token *token,
			     struct fast_token_rights *rights);

#define FAST_SID_HEAD 8U

/* What a stored SID's head says that its length is. */
static inline size_t fast_sid_length(const uint8_t *sid)
{
	return FAST_SID_HEAD + (size_t)sid[1] * 4;
}

static inline bool fast_is_whole_sid(struct ldb_val value)
{
	return value.length >= FAST_SID_HEAD && value.length <= FAST_SID_MAX &&
	       value.length == fast_sid_length(value.data);
}

/* The token's Nth SID as the database stores SIDs; 0 after the last. */
size_t fast_stock_token_sid(const struct fast_token *token, size_t n,
			    uint8_t sid[FAST_SID_MAX]);

#endif
