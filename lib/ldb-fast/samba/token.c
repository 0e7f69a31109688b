/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/token.h"

struct token_head {
	uint32_t num_sids;
	const uint8_t *sids;
};

bool fast_stock_token(struct ldb_context *ldb, struct fast_token *token)
{
	void **session = talloc_check_name(ldb_get_opaque(ldb, "sessionInfo"),
					   "struct auth_session_info");
	const struct token_head *head = NULL;

	if (session == NULL) {
		return false;
	}
	head = talloc_check_name(session[0], "struct security_token");
	if (head == NULL || talloc_get_size(head) < sizeof(*head)) {
		return false;
	}
	*token = (struct fast_token){
		.session = session,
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
	len = FAST_MIN(8 + (size_t)from[1] * 4, FAST_SID_MAX);
	memcpy(sid, from, 8);
	for (size_t at = 8; at < len; at += 4) {
		fast_put32(sid + at, htole32(fast_load32(from + at)));
	}
	return len;
}
