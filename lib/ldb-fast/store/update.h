/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * One write transaction on a store. The caller holds stock's transaction, or
 * is the only process that knows of the store.
 *
 * A build holds its postings back, and adds them in key order: adding each
 * slice's at once would rewrite most of the tree every time. Only its rows and
 * their DN postings go in at once, with version 0. A writer can't change such
 * an entry's postings until meta.posted has passed its id. It gives the entry a
 * new id, and lists the old one as an orphan for the build to clear.
 */
#ifndef LDB_FAST_STORE_UPDATE_H
#define LDB_FAST_STORE_UPDATE_H

#include "ldb-fast/cache/cache.h"
#include "ldb-fast/store/records.h"
#include "ldb-fast/store/terms.h"
#include "ldb-fast/util/table.h"

/* An open store. */
struct fast_store {
	uint64_t epoch;
	struct fast_env *env;
	struct fast_cache *cache; /* may be NULL */
	const struct fast_catalogue *catalogue;
	TALLOC_CTX *updates; /* their parent, so that they end when it closes */
};

struct fast_update {
	const struct fast_store *store;
	const struct fast_backend *backend;
	struct fast_txn *txn; /* holds the first error */
	struct fast_meta meta;
	struct fast_terms terms;
	struct fast_batch batch;
	struct fast_batch *held;	       /* set by a build */
	struct fast_table dropped_descriptors; /* their hashes, by number */
};

/* Freeing the update, or store->updates, abandons it. */
int fast_update_begin(struct fast_store *store,
		      const struct fast_backend *backend,
		      struct fast_syntaxes *syntaxes,
		      struct fast_update **update);

/*
 * Records that the entry before, as the update last knew it,
 * is now after. One of them may be NULL, and the DN may differ. fold is the
 * casefolded DN of before, or else of after. Once a DN has come or gone, call
 * fast_update_prepare() before it is given again, as before or as after. A
 * store that is still being built need not know before, and is left alone if it
 * knows after already. There, the same goes for any DN.
 */
void fast_update_entry(struct fast_update *update, struct ldb_val fold,
		       const struct ldb_message *before,
		       const struct ldb_message *after);

/*
 * Call it once all the held postings are in. It hands them over to the writers,
 * who then make no more orphans. It lists the orphans, and adds the postings of
 * that list to those held: the build must remove every held posting of theirs.
 */
void fast_update_release(struct fast_update *update, struct fast_arena *arena,
			 struct fast_ids *orphans);

/* Does all the work that is left, short of committing. */
int fast_update_prepare(struct fast_update *update);

/* Writes update->meta, commits, and frees the update. */
int fast_update_commit(struct fast_update *update);

/*
 * Fills in all of a row that comes from the entry, but keeps a fold that is
 * set. False if out of memory.
 */
bool fast_row_describe(TALLOC_CTX *mem_ctx, const struct fast_backend *backend,
		       const struct ldb_message *msg, struct fast_row *row);

/* The entry's security descriptor, or NULL unless it has exactly one. */
const struct ldb_val *fast_descriptor_of(const struct ldb_message *msg);

static inline uint64_t fast_descriptor_hash(struct ldb_val descriptor)
{
	return fast_hash(descriptor.data, descriptor.length, 0);
}

/* The id of the entry with this casefolded DN, or 0. */
uint32_t fast_store_find(struct fast_txn *txn, const struct fast_meta *meta,
			 struct ldb_val fold);

#endif
