/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The entries of one file that an open transaction has touched, by their DNs.
 * They lie over the snapshot of the last commit, which holds for all the rest.
 *
 * Each is read through stock, and never worked out from a request: once before
 * its first write, and again when it is wanted after a write. None has an id, a
 * version or a descriptor's number, so none can reach the cache or a verdict.
 *
 * The caller holds stock's transaction.
 */
#ifndef LDB_FAST_SNAPSHOT_OVERLAY_H
#define LDB_FAST_SNAPSHOT_OVERLAY_H

#include "ldb-fast/snapshot/snapshot.h"

/* A search that would have to look at more touched entries goes to stock. */
#define FAST_OVERLAY_WALK_MAX 256

struct fast_touched {
	struct ldb_dn *dn;
	struct ldb_message *before; /* NULL if there was no such entry */
	struct ldb_val key;	    /* under which stock filed that */
	bool is_ordinary;	    /* see fast_dn_is_ordinary() */
	bool is_replaced; /* an add, delete or rename has named the DN */

	/* Set by fast_overlay_read(), and valid until the next write. */
	bool is_read;
	struct ldb_message *now; /* NULL if there is no such entry */
	struct fast_row row;	 /* of now */

	/* Private. */
	size_t read_bytes;
	bool is_unlisted;
	struct fast_touched *next_unlisted;
};

struct fast_overlay {
	const struct fast_snapshot *snapshot; /* need not be pinned */
	struct fast_table touched;	      /* by casefolded DN */
	size_t before_bytes;

	/* Private. */
	size_t read_bytes;
	bool has_overflowed;	       /* not all that was read could be kept */
	struct fast_table by_guid;     /* where each was last seen */
	struct fast_touched *unlisted; /* replaced since that was filled */
};

/* NULL when out of memory. */
struct fast_overlay *fast_overlay_new(TALLOC_CTX *mem_ctx,
				      const struct fast_snapshot *snapshot);

/*
 * Call it before stock gets a write that names dn, with replaces set unless
 * that is a modify. After a failure, the overlay is incomplete.
 */
bool fast_overlay_touch(struct fast_overlay *overlay, struct ldb_dn *dn,
			bool replaces);

/* NULL if the DN is untouched, as it is when overlay is NULL. */
static inline struct fast_touched *
fast_overlay_find(const struct fast_overlay *overlay, struct ldb_val fold)
{
	return overlay == NULL ? NULL
			       : fast_table_find(&overlay->touched, fold.data,
						 fold.length);
}

/* Stock must have finished every write that it was given. */
bool fast_overlay_read(struct fast_overlay *overlay, struct fast_touched *t);

/* Whether a search can afford to look at every entry. */
static inline bool fast_overlay_is_small(const struct fast_overlay *overlay)
{
	return overlay->touched.count <= FAST_OVERLAY_WALK_MAX &&
	       !overlay->has_overflowed;
}

/*
 * Reads the entry that has this GUID now, if it came to its DN in the
 * transaction. Otherwise *found is NULL.
 */
bool fast_overlay_find_guid(struct fast_overlay *overlay, const uint8_t *guid,
			    struct fast_touched **found);

static inline bool fast_touched_has_guid(const struct fast_touched *t,
					 const uint8_t *guid)
{
	return t->now != NULL && t->row.guid != NULL &&
	       memcmp(t->row.guid, guid, FAST_GUID_SIZE) == 0;
}

/* Frees what fast_overlay_read() gave. */
void fast_overlay_unread(struct fast_overlay *overlay, struct fast_touched *t);

#endif
