/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/access/memo.h"

#include <stdlib.h>

#include "ldb-fast/samba/schema.h"

#ifdef LDB_FAST_TESTING
bool fast_memo_minds(enum fast_input input)
{
	static const char *const names[] = {
		"token", "descriptor", "class",	 "attribute",
		"self",	 "sd_flags",   "parent", "state",
	};
	const char *omitted = getenv("LDB_FAST_TEST_OMIT");

	return omitted == NULL || strcmp(omitted, names[input]) != 0;
}
#endif

void fast_memo_put(struct fast_table *table, struct ldb_val key, uint64_t value)
{
	uint64_t *slot = NULL;

	if (table->count >= FAST_MEMO_ITEMS_MAX) {
		fast_table_free(table);
	}
	slot = fast_table_find(table, key.data, key.length);
	if (slot == NULL) {
		slot = fast_table_add(table, key.data, key.length,
				      sizeof(*slot));
	}
	if (slot != NULL) {
		*slot = value;
	}
}

static void forget_verdicts(struct fast_memo *memo)
{
	fast_table_free(&memo->profiles);
	fast_table_free(&memo->attributes);
	fast_table_free(&memo->samples);
	fast_table_free(&memo->visibility);
	memo->asked = false;
	memo->generation++;
}

static void forget_token(struct fast_memo *memo)
{
	talloc_free(memo->watch);
	TALLOC_FREE(memo->token.data);
	fast_table_free(&memo->sids);
}

static int destroy(struct fast_memo *memo)
{
	forget_token(memo);
	forget_verdicts(memo);
	return 0;
}

static int session_ended(struct fast_memo **watch)
{
	(*watch)->watch = NULL;
	return 0;
}

/*
 * A token may point to claims, which we don't read. So it counts as the same
 * only while it is in the same session, and has the same bytes and SIDs.
 */
static bool has_token(const struct fast_memo *memo,
		      const struct fast_token *token)
{
	size_t fixed = token->fixed.length;

	return memo->watch != NULL && memo->session == token->session &&
	       memo->token.length == fixed + token->sids.length &&
	       fast_same(fast_val(memo->token.data, fixed), token->fixed) &&
	       fast_same(fast_val(memo->token.data + fixed, token->sids.length),
			 token->sids);
}

static bool take_token(struct fast_memo *memo, const struct fast_token *token)
{
	uint8_t sid[FAST_SID_MAX];
	size_t len = 0;

	forget_token(memo);
	if (fast_memo_minds(FAST_INPUT_TOKEN)) {
		forget_verdicts(memo);
	}
	for (size_t i = 0; (len = fast_stock_token_sid(token, i, sid)) > 0;
	     i++) {
		if (fast_table_find(&memo->sids, sid, len) == NULL &&
		    fast_table_add(&memo->sids, sid, len, 0) == NULL) {
			return false;
		}
	}
	memo->token.length = token->fixed.length + token->sids.length;
	memo->token.data = talloc_size(memo, memo->token.length);
	if (memo->token.data == NULL) {
		return false;
	}
	fast_put(fast_put(memo->token.data, token->fixed.data,
			  token->fixed.length),
		 token->sids.data, token->sids.length);
	memo->session = token->session;
	memo->watch = talloc(token->session, struct fast_memo *);
	if (memo->watch == NULL) {
		return false;
	}
	*memo->watch = memo;
	talloc_set_destructor(memo->watch, session_ended);
	return true;
}

static bool follow_database(struct fast_memo *memo, struct fast_context *ctx)
{
	uint64_t schema = fast_dsdb_schema_serial(fast_dsdb_schema(ctx->ldb));
	size_t i = 0;

	if (schema == 0) {
		return false;
	}
	if (schema != memo->schema) {
		memo->schema = schema;
		forget_verdicts(memo);
	}
	for (struct fast_db *db = ctx->dbs->next; db; db = db->next, i++) {
		const struct fast_stamp *stamp = fast_db_stamp(db);

		if (stamp == NULL || i == FAST_FILES_MAX) {
			return false;
		}
		if (memcmp(stamp, &memo->stamps[i], sizeof(*stamp)) == 0) {
			continue;
		}
		memo->stamps[i] = *stamp;
		if (db == ctx->schema_db) {
			forget_verdicts(memo);
		} else if (fast_memo_minds(FAST_INPUT_STATE)) {
			fast_table_free(&memo->visibility);
		}
	}
	return true;
}

struct fast_memo *fast_memo_begin(struct fast_context *ctx)
{
	struct fast_memo *memo = ctx->memo;
	struct fast_token token;

	if (memo == NULL) {
		memo = talloc_zero(ctx, struct fast_memo);
		if (memo == NULL) {
			return NULL;
		}
		talloc_set_destructor(memo, destroy);
		ctx->memo = memo;
	}
	if (!fast_stock_token(ctx->ldb, &token) ||
	    !(has_token(memo, &token) || take_token(memo, &token)) ||
	    !follow_database(memo, ctx)) {
		return NULL;
	}
	return memo;
}
