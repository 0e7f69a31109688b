/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/token.h"

struct token_head {
	uint32_t num_sids;
	const uint8_t *sids;
};

/* The whole of it, until Samba 4.19. */
struct plain_token {
	struct token_head head;
	uint64_t privileges;
	uint32_t rights;
};

struct token_with_claims {
	struct token_head head;
	uint64_t privileges;
	uint32_t rights;
	uint32_t counts[4]; /* of three kinds of claims, and of device SIDs */
	const void *lists[4];
	uint32_t evaluates_claims;
};

bool fast_stock_token_rights(const struct fast_token *token,
			     struct fast_token_rights *rights)
{
	const struct token_with_claims *new = (const void *)token->fixed.data;
	const struct plain_token *old = (const void *)token->fixed.data;

	if (token->fixed.length == sizeof(*old)) {
		*rights = (struct fast_token_rights){old->privileges,
						     old->rights, 0};
		return true;
	}
	if (token->fixed.length != sizeof(*new)) {
		return false;
	}
	*rights = (struct fast_token_rights){new->privileges, new->rights,
					     new->evaluates_claims};
	return (new->counts[0] | new->counts[1] | new->counts[2] |
		new->counts[3]) == 0;
}

bool fast_stock_token(struct ldb_context *ldb, struct fast_token *token)
{
	void **session_info = talloc_check_name(
		ldb_get_opaque(ldb, "sessionInfo"), "struct auth_session_info");
	const struct token_head *head = NULL;

	if (session_info == NULL) {
		return false;
	}
	head = talloc_check_name(session_info[0], "struct security_token");
	if (head == NULL || talloc_get_size(head) < sizeof(*head)) {
		return false;
	}
	*token = (struct fast_token){
		.session_info = session_info,
		.fixed = fast_val(head, talloc_get_size(head)),
		.sids = fast_val(head->sids,
				 (size_t)head->num_sids * FAST_SID_MAX),
	};
	return token->sids.length <= talloc_get_size(head->sids);
}

size_t fast_stock_token_sid(const struct fast_token *token, size_t n,
			    uint8_t sid[FAST_SID_MAX])
{
	const uint8_t *from = NULL;
	size_t len = 0;

	if (n >= token->sids.length / FAST_SID_MAX) {
		return 0;
	}
	from = token->sids.data + n * FAST_SID_MAX;
	len = FAST_MIN(fast_sid_length(from), FAST_SID_MAX);
	memcpy(sid, from, 8);
	for (size_t at = 8; at < len; at += 4) {
		fast_put32(sid + at, htole32(fast_load32(from + at)));
	}
	return len;
}

/* Whether the session's user is S-1-5-RID. */
static bool is_well_known(struct ldb_context *ldb, uint8_t rid)
{
	const uint8_t known[] = {1, 1, 0, 0, 0, 0, 0, 5, rid, 0, 0, 0};
	uint8_t sid[FAST_SID_MAX];
	struct fast_token token;

	return fast_stock_token(ldb, &token) &&
	       fast_stock_token_sid(&token, 0, sid) == sizeof(known) &&
	       memcmp(sid, known, sizeof(known)) == 0;
}

bool fast_stock_is_system(struct ldb_context *ldb)
{
	return is_well_known(ldb, 18);
}

bool fast_stock_is_anonymous(struct ldb_context *ldb)
{
	return is_well_known(ldb, 7);
}
