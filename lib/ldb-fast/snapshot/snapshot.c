/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/snapshot/snapshot.h"

#include <errno.h>

#include "ldb-fast/store/keys.h"

int fast_snapshot_begin(struct fast_snapshot *snapshot,
			const struct fast_store *store)
{
	int ret = fast_txn_begin(store->env, false, &snapshot->txn);

	if (ret != 0) {
		return ret;
	}
	snapshot->catalogue = store->catalogue;
	snapshot->cache = store->cache;
	fast_meta_get(snapshot->txn, &snapshot->meta);
	return snapshot->txn->error;
}

void fast_snapshot_end(struct fast_snapshot *snapshot)
{
	fast_txn_end(snapshot->txn);
	snapshot->txn = NULL;
	snapshot->serial++;
}

void fast_snapshot_free(struct fast_snapshot *snapshot)
{
	fast_arena_free(&snapshot->odd_arena);
	fast_table_free(&snapshot->odd_names);
	snapshot->malformed = (struct fast_attrs){0};
}

enum fast_fallback fast_snapshot_check(const struct fast_snapshot *snapshot)
{
	if (snapshot->txn == NULL) {
		return FAST_FALLBACK_STORE;
	}
	if (snapshot->txn->error == 0) {
		return FAST_ANSWERED;
	}
	return snapshot->txn->error == ENOMEM ? FAST_FALLBACK_MEMORY
					      : FAST_FALLBACK_STORE;
}

static bool note_oddity(struct fast_snapshot *snapshot, struct ldb_val key)
{
	const char *name = NULL;

	if (key.data[0] == FAST_TAG_ODD_DN) {
		return fast_table_find(&snapshot->odd_names, key.data + 1,
				       key.length - 1) != NULL ||
		       fast_table_add(&snapshot->odd_names, key.data + 1,
				      key.length - 1, 0) != NULL;
	}
	name = fast_arena_dup(&snapshot->odd_arena, key.data + 1,
			      key.length - 1);
	return name != NULL &&
	       fast_attrs_add(&snapshot->odd_arena, &snapshot->malformed, name);
}

int fast_snapshot_load_oddities(struct fast_snapshot *snapshot)
{
	static const enum fast_tag tags[] = {FAST_TAG_ODD_DN,
					     FAST_TAG_MALFORMED};

	if (snapshot->odd_epoch == snapshot->meta.epoch &&
	    snapshot->odd_version == snapshot->meta.version) {
		return 0;
	}
	fast_snapshot_free(snapshot);
	for (size_t i = 0; i < FAST_ARRAY_SIZE(tags); i++) {
		struct fast_id_run run;
		struct fast_scan scan;
		struct fast_key from;
		struct fast_key to;

		fast_key(&to, tags[i], fast_text(""));
		fast_scan_start(&scan, snapshot->txn,
				fast_key(&from, tags[i], fast_text("")),
				fast_key_last(&to));
		while (fast_scan_next(&scan, &run)) {
			if (!note_oddity(snapshot, run.key)) {
				fast_txn_fail(snapshot->txn, ENOMEM);
			}
		}
	}
	snapshot->odd_epoch =
		snapshot->txn->error == 0 ? snapshot->meta.epoch : 0;
	snapshot->odd_version = snapshot->meta.version;
	return snapshot->txn->error;
}

bool fast_snapshot_row(const struct fast_snapshot *snapshot, uint32_t id,
		       struct fast_row *row)
{
	row->snapshot = snapshot;
	return fast_row_get(snapshot->txn, id, row);
}

bool fast_snapshot_find(const struct fast_snapshot *snapshot,
			struct ldb_val fold, struct fast_row *row)
{
	const char *name = (const char *)fold.data;
	struct fast_cache *cache = snapshot->cache;
	uint32_t id = 0;

	/* A hint may be from a later snapshot, or an earlier name. */
	if (fast_cache_find_name(cache, name, fold.length, &id) &&
	    fast_row_peek(snapshot->txn, id, row) &&
	    fast_same(row->fold, fold)) {
		row->snapshot = snapshot;
		return true;
	}
	id = fast_store_find(snapshot->txn, &snapshot->meta, fold);
	if (id == 0) {
		return false;
	}
	fast_cache_put_name(cache, name, fold.length, id);
	return fast_snapshot_row(snapshot, id, row);
}

/* Empty unless the attribute is indexed. */
static struct ldb_val value_key(const struct fast_snapshot *snapshot,
				const char *attribute, struct ldb_val canonical,
				struct fast_key *key)
{
	const struct fast_attr *attr =
		fast_catalogue_find(snapshot->catalogue, fast_name(attribute));

	if (attr == NULL || (attr->flags & FAST_ATTR_INDEXED) == 0) {
		return fast_val(NULL, 0);
	}
	return fast_key_equal(key, &snapshot->meta, attr, canonical);
}

bool fast_snapshot_ids(const struct fast_snapshot *snapshot,
		       const char *attribute, struct ldb_val canonical,
		       struct fast_arena *arena, struct fast_ids *ids)
{
	struct fast_key buffer;
	struct ldb_val key = value_key(snapshot, attribute, canonical, &buffer);

	return key.length > 0 &&
	       fast_postings_get(snapshot->txn, key, arena, ids);
}

uint32_t fast_snapshot_guid_id(const struct fast_snapshot *snapshot,
			       const uint8_t *guid)
{
	struct fast_key buffer;
	struct ldb_val key = value_key(snapshot, "objectGUID",
				       fast_val(guid, FAST_GUID_SIZE), &buffer);

	return key.length == 0 ? 0 : fast_postings_first(snapshot->txn, key);
}

bool fast_snapshot_try_id(const struct fast_snapshot *snapshot, uint32_t id,
			  const uint8_t *guid, struct fast_row *row)
{
	row->snapshot = snapshot;
	return fast_row_peek(snapshot->txn, id, row) &&
	       (row->flags & FAST_ROW_HAS_GUID) != 0 &&
	       memcmp(row->guid, guid, FAST_GUID_SIZE) == 0;
}

bool fast_snapshot_find_guid(const struct fast_snapshot *snapshot,
			     const uint8_t *guid, struct fast_row *row)
{
	struct fast_cache *cache = snapshot->cache;
	const char *name = (const char *)guid;
	uint32_t id = 0;

	if (fast_cache_find_name(cache, name, FAST_GUID_SIZE, &id) &&
	    fast_snapshot_try_id(snapshot, id, guid, row)) {
		return true;
	}
	id = fast_snapshot_guid_id(snapshot, guid);
	if (id == 0) {
		return false;
	}
	fast_cache_put_name(cache, name, FAST_GUID_SIZE, id);
	return fast_snapshot_row(snapshot, id, row);
}
