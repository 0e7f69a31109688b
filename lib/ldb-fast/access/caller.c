/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/access/caller.h"

#include "ldb-fast/samba/token.h"

struct key_head {
	uint64_t opened_state;
	uint64_t private_number; /* 0 if the key can be shared */
	struct fast_token_rights rights;
};

static int destroy(struct fast_caller *caller)
{
	talloc_free(caller->watch);
	return 0;
}

static int session_ended(struct fast_caller **watch)
{
	(*watch)->watch = NULL;
	return 0;
}

/*
 * A token may point to claims. So it counts as the same only while it is in
 * the same session, and has the same bytes and SIDs.
 */
static bool has_token(const struct fast_caller *caller,
		      const struct fast_token *token)
{
	const size_t fixed = token->fixed.length;
	const uint8_t *bytes = caller->token.data;

	return caller->watch != NULL &&
	       caller->session_info == token->session_info &&
	       caller->token.length == fixed + token->sids.length &&
	       fast_same(fast_val(bytes, fixed), token->fixed) &&
	       fast_same(fast_val(bytes + fixed, token->sids.length),
			 token->sids);
}

/* The head, and then each SID as the database stores it. */
static struct ldb_val make_key(struct fast_caller *caller,
			       const struct fast_token *token,
			       uint64_t opened_state)
{
	static _Atomic uint64_t last_private_number;
	struct key_head head = {.opened_state = opened_state};
	uint8_t *key = talloc_size(caller, sizeof(head) + token->sids.length);
	size_t len = sizeof(head);

	if (key == NULL) {
		return fast_val(NULL, 0);
	}
	if (!fast_stock_token_rights(token, &head.rights) ||
	    opened_state == 0) {
		head.private_number = ++last_private_number;
	}
	memcpy(key, &head, sizeof(head));
	for (size_t i = 0; i < token->sids.length / FAST_SID_MAX; i++) {
		len += fast_stock_token_sid(token, i, key + len);
	}
	return fast_val(key, len);
}

static bool take_token(struct fast_caller *caller,
		       const struct fast_token *token, uint64_t opened_state)
{
	uint8_t *sids = NULL;

	talloc_free(caller->watch);
	talloc_free_children(caller);
	caller->restriction = FAST_RESTRICTION_UNKNOWN;
	caller->key = make_key(caller, token, opened_state);
	caller->token.length = token->fixed.length + token->sids.length;
	caller->token.data = talloc_size(caller, caller->token.length);
	if (caller->key.data == NULL || caller->token.data == NULL) {
		return false;
	}
	sids = fast_put(caller->token.data, token->fixed.data,
			token->fixed.length);
	fast_put(sids, token->sids.data, token->sids.length);
	caller->session_info = token->session_info;
	caller->watch = talloc(token->session_info, struct fast_caller *);
	if (caller->watch == NULL) {
		return false;
	}
	*caller->watch = caller;
	talloc_set_destructor(caller->watch, session_ended);
	return true;
}

struct fast_caller *fast_caller_of(struct fast_session *session)
{
	struct fast_token token;

	if (session->caller == NULL) {
		session->caller = talloc_zero(session, struct fast_caller);
		if (session->caller == NULL) {
			return NULL;
		}
		talloc_set_destructor(session->caller, destroy);
	}
	if (!fast_stock_token(session->ldb, &token)) {
		return NULL;
	}
	if (!has_token(session->caller, &token) &&
	    !take_token(session->caller, &token, session->stack.opened_state)) {
		return NULL;
	}
	return session->caller;
}

static bool list_sids(struct fast_table *sids, struct ldb_val key)
{
	for (size_t at = sizeof(struct key_head); at < key.length;) {
		const uint8_t *sid = key.data + at;
		const size_t len = FAST_MIN(fast_sid_length(sid), FAST_SID_MAX);

		if (fast_table_find(sids, sid, len) == NULL &&
		    fast_table_add(sids, sid, len, 0) == NULL) {
			fast_table_free(sids);
			return false;
		}
		at += len;
	}
	return true;
}

struct fast_verdicts *fast_caller_verdicts(TALLOC_CTX *mem_ctx,
					   struct fast_session *session)
{
	const struct ldb_val key = session->caller->key;
	struct fast_verdicts *verdicts = fast_verdicts_get(
		mem_ctx, fast_dsdb_schema(session->ldb),
		fast_keyed_by(FAST_INPUT_TOKEN) ? key : fast_text("anyone"));

	if (verdicts != NULL && verdicts->sids.count == 0 &&
	    !list_sids(&verdicts->sids, key)) {
		return NULL;
	}
	return verdicts;
}
