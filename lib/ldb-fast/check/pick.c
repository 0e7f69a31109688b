/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/check/pick.h"

#include "ldb-fast/db/view.h"
#include "ldb-fast/store/keys.h"

static struct fast_db *file_of(struct fast_context *ctx, struct ldb_val fold)
{
	struct fast_row row;

	if (!ctx->is_dc) {
		return ctx->dbs->view.txn != NULL ? ctx->dbs : NULL;
	}
	for (struct fast_db *db = ctx->dbs; db != NULL; db = db->next) {
		if (db->view.txn != NULL && fast_view_find(db, fold, &row)) {
			return db;
		}
	}
	return NULL;
}

static enum fast_tag tag_of(enum ldb_scope scope, struct ldb_val fold)
{
	if (scope == LDB_SCOPE_BASE) {
		return FAST_TAG_DN;
	}
	if (scope == LDB_SCOPE_ONELEVEL) {
		return FAST_TAG_CHILDREN;
	}
	return fold.length == 0 ? FAST_TAG_ALL : FAST_TAG_BELOW;
}

size_t fast_pick_in_scope(TALLOC_CTX *mem_ctx, struct fast_context *ctx,
			  const struct ldb_search *search, uint64_t seed,
			  struct ldb_dn **dns, size_t most)
{
	const char *text =
		search->base == NULL ? "" : ldb_dn_get_casefold(search->base);
	const struct ldb_val fold = fast_text(text != NULL ? text : "");
	struct fast_db *db = text == NULL ? NULL : file_of(ctx, fold);
	struct fast_arena arena = {0};
	struct fast_ids ids = {0};
	struct fast_key key;
	size_t count = 0;

	if (db == NULL) {
		return 0;
	}
	fast_postings_get(db->view.txn,
			  fast_key(&key, tag_of(search->scope, fold), fold),
			  &arena, &ids);
	for (size_t n = 0; n < FAST_MIN(most, ids.count); n++) {
		uint32_t id =
			ids.ids[fast_pick_place(n, most, ids.count, seed)];
		struct fast_row row;

		/* A base search for such a DN may go to another partition. */
		if (!fast_view_row(db, id, &row) ||
		    (row.flags & FAST_ROW_NC_HEAD) != 0) {
			continue;
		}
		dns[count] = ldb_dn_from_ldb_val(mem_ctx, ctx->ldb, &row.dn);
		count += dns[count] != NULL;
	}
	fast_arena_free(&arena);
	return count;
}
