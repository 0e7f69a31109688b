/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/records.h"

#define ROW_FIELDS 5
#define ROW_GUID 32
#define ROW_LENGTHS 48
#define ROW_HEAD 68

static bool move(struct fast_txn *txn, MDB_cursor_op op, uint32_t number,
		 struct ldb_val *payload)
{
	struct ldb_val key = fast_val(&number, sizeof(number));

	return fast_txn_get(txn, FAST_RECORDS, op, &key, payload) &&
	       fast_same(key, fast_val(&number, sizeof(number)));
}

/* A search reads its rows in order, and a step is cheaper than a lookup. */
static bool find(struct fast_txn *txn, uint32_t number, struct ldb_val *payload)
{
	const bool is_next =
		!txn->writable && number > 1 && number == txn->last_record + 1;

	txn->last_record = number;
	return (is_next && move(txn, MDB_NEXT, number, payload)) ||
	       move(txn, MDB_SET_KEY, number, payload);
}

bool fast_record_get(struct fast_txn *txn, uint32_t number,
		     struct ldb_val *payload)
{
	return find(txn, number, payload) || fast_txn_fail(txn, MDB_CORRUPTED);
}

bool fast_record_put(struct fast_txn *txn, uint32_t number,
		     struct ldb_val payload)
{
	return fast_txn_put(txn, FAST_RECORDS,
			    fast_val(&number, sizeof(number)), payload);
}

bool fast_record_delete(struct fast_txn *txn, uint32_t number)
{
	return fast_txn_delete(txn, FAST_RECORDS,
			       fast_val(&number, sizeof(number)));
}

bool fast_meta_get(struct fast_txn *txn, struct fast_meta *meta)
{
	struct ldb_val payload = {0};

	if (!fast_record_get(txn, 0, &payload)) {
		return false;
	}
	if (payload.length != sizeof(*meta) ||
	    fast_load32(payload.data) != FAST_FORMAT) {
		return fast_txn_fail(txn, MDB_VERSION_MISMATCH);
	}
	memcpy(meta, payload.data, sizeof(*meta));
	return true;
}

bool fast_meta_put(struct fast_txn *txn, const struct fast_meta *meta)
{
	return fast_record_put(txn, 0, fast_val(meta, sizeof(*meta)));
}

bool fast_row_parse(struct ldb_val payload, struct fast_row *row)
{
	struct ldb_val *fields[ROW_FIELDS] = {
		&row->key, &row->sid, &row->class_name, &row->dn, &row->fold};
	const uint8_t *p = payload.data;
	size_t at = ROW_HEAD;

	if (payload.length < ROW_HEAD) {
		return false;
	}
	row->version = fast_load64(p);
	row->commit = fast_load64(p + 8);
	row->descriptor_hash = fast_load64(p + 16);
	row->descriptor = fast_load32(p + 24);
	row->flags = fast_load32(p + 28);
	row->guid = p + ROW_GUID;
	for (size_t i = 0; i < ROW_FIELDS; i++) {
		size_t len = fast_load32(p + ROW_LENGTHS + i * 4);

		if (len >= payload.length - at || p[at + len] != '\0') {
			return false;
		}
		*fields[i] = fast_val(p + at, len);
		at += len + 1;
	}
	return at == payload.length;
}

bool fast_row_peek(struct fast_txn *txn, uint32_t id, struct fast_row *row)
{
	struct ldb_val payload = {0};

	row->id = id;
	return id != 0 && id < FAST_ID_LIMIT && find(txn, id, &payload) &&
	       fast_row_parse(payload, row);
}

bool fast_row_get(struct fast_txn *txn, uint32_t id, struct fast_row *row)
{
	return fast_row_peek(txn, id, row) || fast_txn_fail(txn, MDB_CORRUPTED);
}

struct ldb_val fast_row_format(TALLOC_CTX *mem_ctx, const struct fast_row *row)
{
	const struct ldb_val fields[ROW_FIELDS] = {
		row->key, row->sid, row->class_name, row->dn, row->fold};
	size_t size = ROW_HEAD;
	uint8_t *out = NULL;
	uint8_t *at = NULL;

	for (size_t i = 0; i < ROW_FIELDS; i++) {
		size += fields[i].length + 1;
	}
	out = talloc_zero_size(mem_ctx, size);
	if (out == NULL) {
		return fast_val(NULL, 0);
	}
	at = fast_put64(fast_put64(out, row->version), row->commit);
	at = fast_put64(at, row->descriptor_hash);
	fast_put32(fast_put32(at, row->descriptor), row->flags);
	if ((row->flags & FAST_ROW_HAS_GUID) != 0) {
		memcpy(out + ROW_GUID, row->guid, FAST_GUID_SIZE);
	}
	at = out + ROW_HEAD;
	for (size_t i = 0; i < ROW_FIELDS; i++) {
		fast_put32(out + ROW_LENGTHS + i * 4,
			   (uint32_t)fields[i].length);
		at = fast_put(at, fields[i].data, fields[i].length) + 1;
	}
	return fast_val(out, size);
}
