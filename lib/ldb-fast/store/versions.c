/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/versions.h"

#include <errno.h>

#include "ldb-fast/store/keys.h"

uint64_t fast_versions_get(struct fast_txn *txn, uint16_t slot)
{
	const size_t at = slot * sizeof(uint64_t);
	struct ldb_val all = {0};

	if (!fast_record_get(txn, FAST_RECORD_VERSIONS, &all) ||
	    at + sizeof(uint64_t) > all.length) {
		return 0;
	}
	return fast_load64(all.data + at);
}

/* NULL on failure. */
static uint8_t *copy_record(struct fast_txn *txn, struct fast_arena *arena,
			    size_t size)
{
	uint8_t *copy = fast_arena_alloc(arena, size);
	struct ldb_val old = {0};

	if (copy == NULL) {
		fast_txn_fail(txn, ENOMEM);
		return NULL;
	}
	if (!fast_record_get(txn, FAST_RECORD_VERSIONS, &old)) {
		return NULL;
	}
	memset(copy, 0, size);
	fast_put(copy, old.data, FAST_MIN(old.length, size));
	return copy;
}

void fast_versions_raise(struct fast_txn *txn, struct fast_batch *batch,
			 size_t slots, uint64_t version)
{
	const size_t size = slots * sizeof(uint64_t);
	uint8_t *all = NULL;

	for (size_t i = 0; i < batch->count; i++) {
		const uint8_t *key = batch->postings[i].key;

		if (key[0] != FAST_TAG_ATTRIBUTE) {
			continue;
		}
		if (all == NULL) {
			all = copy_record(txn, &batch->arena, size);
		}
		if (all == NULL) {
			return;
		}
		fast_put64(all + fast_key_slot(key) * sizeof(uint64_t),
			   version);
	}
	if (all != NULL) {
		fast_record_put(txn, FAST_RECORD_VERSIONS, fast_val(all, size));
	}
}
