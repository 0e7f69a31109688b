/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * One read-only state of one database file: its store as of one commit, with
 * the cache and the file behind it for whole entries.
 *
 * The first error sticks to the snapshot, and later reads find nothing. So a
 * reader checks it only before acting on what it read.
 */
#ifndef LDB_FAST_SNAPSHOT_SNAPSHOT_H
#define LDB_FAST_SNAPSHOT_SNAPSHOT_H

#include "ldb-fast/stats/control.h"
#include "ldb-fast/store/update.h"

struct fast_snapshot {
	/* Set once, by its owner. */
	const struct fast_backend *backend;
	struct fast_syntaxes *syntaxes;
	/* Reads a record of the file. It fails if that is in another state. */
	int (*read)(void *lock, TALLOC_CTX *mem_ctx,
		    const struct fast_backend *backend, struct ldb_val key,
		    struct ldb_message **msg);
	void *lock;

	struct fast_txn *txn; /* NULL once it has ended */
	uint64_t serial;      /* changes when it ends */
	struct fast_meta meta;
	const struct fast_catalogue *catalogue;
	struct fast_cache *cache; /* may be NULL */

	/* Kept from one snapshot to the next, until the store changes. */
	uint64_t odd_epoch;
	uint64_t odd_version;
	struct fast_arena odd_arena;
	struct fast_attrs malformed; /* attributes with such a value */
	struct fast_table odd_names; /* of DN components, each after its kind */
};

/* Both return a store's error. End the snapshot whatever they return. */
int fast_snapshot_begin(struct fast_snapshot *snapshot,
			const struct fast_store *store);
int fast_snapshot_load_oddities(struct fast_snapshot *snapshot);

void fast_snapshot_end(struct fast_snapshot *snapshot);

/* Frees what is kept between snapshots. */
void fast_snapshot_free(struct fast_snapshot *snapshot);

/* FAST_ANSWERED unless it has ended, or reading it has met an error. */
enum fast_fallback fast_snapshot_check(const struct fast_snapshot *snapshot);

/* The row points into the snapshot. These return false on an error too. */
bool fast_snapshot_row(const struct fast_snapshot *snapshot, uint32_t id,
		       struct fast_row *row);
bool fast_snapshot_find(const struct fast_snapshot *snapshot,
			struct ldb_val fold, struct fast_row *row);
bool fast_snapshot_find_guid(const struct fast_snapshot *snapshot,
			     const uint8_t *guid, struct fast_row *row);

/* For an id that is only a guess: whether its row has this GUID. */
bool fast_snapshot_try_id(const struct fast_snapshot *snapshot, uint32_t id,
			  const uint8_t *guid, struct fast_row *row);

/* Appends the entries that have this canonical value of an indexed attribute.
 */
bool fast_snapshot_ids(const struct fast_snapshot *snapshot,
		       const char *attribute, struct ldb_val canonical,
		       struct fast_arena *arena, struct fast_ids *ids);

/* The id of the entry with this objectGUID, or 0. */
uint32_t fast_snapshot_guid_id(const struct fast_snapshot *snapshot,
			       const uint8_t *guid);

#endif
