/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/check/pick.h"

#include "ldb-fast/session/file.h"
#include "ldb-fast/store/keys.h"

static struct fast_file *file_of(struct fast_session *session,
				 struct ldb_val fold)
{
	struct fast_row row;

	if (!session->stack.is_dc) {
		return session->files->snapshot.txn != NULL ? session->files
							    : NULL;
	}
	for (struct fast_file *file = session->files; file != NULL;
	     file = file->next) {
		if (file->snapshot.txn != NULL &&
		    fast_snapshot_find(&file->snapshot, fold, &row)) {
			return file;
		}
	}
	return NULL;
}

static struct ldb_val key_of(struct fast_key *key, const struct fast_meta *meta,
			     enum ldb_scope scope, struct ldb_val fold)
{
	if (scope == LDB_SCOPE_BASE) {
		return fast_key_dn(key, meta, FAST_TAG_NAME, fold);
	}
	if (scope == LDB_SCOPE_ONELEVEL) {
		return fast_key_dn(key, meta, FAST_TAG_PARENT, fold);
	}
	return fold.length == 0
		       ? fast_key(key, FAST_TAG_ALL, fold)
		       : fast_key_dn(key, meta, FAST_TAG_ANCESTOR, fold);
}

size_t fast_pick_in_scope(TALLOC_CTX *mem_ctx, struct fast_session *session,
			  const struct ldb_search *search, uint64_t seed,
			  struct ldb_dn **dns, size_t most)
{
	const char *text =
		search->base == NULL ? "" : ldb_dn_get_casefold(search->base);
	const struct ldb_val fold = fast_text(text != NULL ? text : "");
	struct fast_file *file = text == NULL ? NULL : file_of(session, fold);
	struct fast_arena arena = {0};
	struct fast_ids ids = {0};
	struct fast_key key;
	size_t count = 0;

	if (file == NULL) {
		return 0;
	}
	fast_postings_get(
		file->snapshot.txn,
		key_of(&key, &file->snapshot.meta, search->scope, fold), &arena,
		&ids);
	for (size_t n = 0; n < FAST_MIN(most, ids.count); n++) {
		uint32_t id =
			ids.ids[fast_pick_place(n, most, ids.count, seed)];
		struct fast_row row;

		/* A base search for such a DN may go to another partition. */
		if (!fast_snapshot_row(&file->snapshot, id, &row) ||
		    (row.flags & FAST_ROW_NC_HEAD) != 0) {
			continue;
		}
		dns[count] =
			ldb_dn_from_ldb_val(mem_ctx, session->ldb, &row.dn);
		count += dns[count] != NULL;
	}
	fast_arena_free(&arena);
	return count;
}
