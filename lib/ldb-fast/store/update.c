/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/update.h"

#include <errno.h>
#include <sys/random.h>

#include "ldb-fast/store/keys.h"
#include "ldb-fast/store/versions.h"

#define BATCH_LIMIT 200000
#define INSTANCE_TYPE_NC_HEAD 1U

uint32_t fast_store_find(struct fast_txn *txn, const struct fast_meta *meta,
			 struct ldb_val fold)
{
	struct fast_key key;

	return fast_postings_first(
		txn, fast_key_dn(&key, meta, FAST_TAG_NAME, fold));
}

const struct ldb_val *fast_descriptor_of(const struct ldb_message *msg)
{
	const struct ldb_message_element *el =
		ldb_msg_find_element(msg, "nTSecurityDescriptor");

	return el != NULL && el->num_values == 1 ? el->values : NULL;
}

bool fast_row_describe(TALLOC_CTX *mem_ctx, const struct fast_backend *backend,
		       const struct ldb_message *msg, struct fast_row *row)
{
	const struct ldb_val *guid = ldb_msg_find_ldb_val(msg, "objectGUID");
	const struct ldb_val *sid = ldb_msg_find_ldb_val(msg, "objectSid");
	const struct ldb_message_element *classes =
		ldb_msg_find_element(msg, "objectClass");
	unsigned type = ldb_msg_find_attr_as_uint(msg, "instanceType", 0);
	const char *fold =
		row->fold.data == NULL ? ldb_dn_get_casefold(msg->dn) : "";

	row->key = fast_backend_key(mem_ctx, backend, msg);
	if (fold == NULL || row->key.data == NULL) {
		return false;
	}
	row->dn = fast_text(ldb_dn_get_linearized(msg->dn));
	if (row->fold.data == NULL) {
		row->fold = fast_text(fold);
	}
	row->flags = fast_is_deleted(msg) ? FAST_ROW_DELETED : 0;
	if ((type & INSTANCE_TYPE_NC_HEAD) != 0) {
		row->flags |= FAST_ROW_NC_HEAD;
	}
	if (guid != NULL && guid->length == FAST_GUID_SIZE) {
		row->flags |= FAST_ROW_HAS_GUID;
		row->guid = guid->data;
	}
	if (sid != NULL) {
		row->flags |= FAST_ROW_HAS_SID;
		row->sid = *sid;
	}
	if (classes != NULL && classes->num_values > 0) {
		row->class_name = classes->values[classes->num_values - 1];
	}
	return true;
}

static struct ldb_val descriptor_key(struct fast_key *key, uint64_t hash)
{
	return fast_key(key, FAST_TAG_DESCRIPTOR,
			fast_val(&hash, sizeof(hash)));
}

static bool is_in_use(struct fast_txn *txn, uint32_t descriptor)
{
	const struct ldb_val number = fast_val(&descriptor, sizeof(descriptor));
	struct fast_id_run run;
	struct fast_scan scan;
	struct fast_key from;
	struct fast_key to;

	fast_key(&to, FAST_TAG_PROFILE, number);
	fast_scan_start(&scan, txn, fast_key(&from, FAST_TAG_PROFILE, number),
			fast_key_last(&to));
	return fast_scan_next(&scan, &run);
}

static uint32_t find_descriptor(struct fast_update *update,
				struct ldb_val bytes)
{
	struct fast_ids numbers = {0};
	struct fast_key key;

	fast_postings_get(update->txn,
			  descriptor_key(&key, fast_descriptor_hash(bytes)),
			  &update->batch.arena, &numbers);
	for (uint32_t i = 0; i < numbers.count; i++) {
		struct ldb_val stored = {0};

		if (fast_record_get(update->txn, FAST_ID_LIMIT + numbers.ids[i],
				    &stored) &&
		    fast_same(stored, bytes)) {
			return numbers.ids[i];
		}
	}
	return 0;
}

static uint32_t next_number(struct fast_update *update, uint32_t *last)
{
	if (*last >= FAST_ID_LIMIT - 1) {
		fast_txn_fail(update->txn, EOVERFLOW);
		return 0;
	}
	return ++*last;
}

/* Equal bytes get one number, and a number is never given to other bytes. */
static uint32_t intern_descriptor(struct fast_update *update,
				  struct ldb_val bytes)
{
	uint32_t number = find_descriptor(update, bytes);
	struct fast_batch posting = {0};
	struct fast_key key;

	if (number != 0) {
		return number;
	}
	number = next_number(update, &update->meta.last_descriptor);
	fast_record_put(update->txn, FAST_ID_LIMIT + number, bytes);
	/* At once, so that the next entry with these bytes finds it. */
	fast_batch_add(&posting,
		       descriptor_key(&key, fast_descriptor_hash(bytes)),
		       number, 1);
	fast_postings_apply(update->txn, &posting);
	fast_batch_free(&posting);
	return number;
}

static bool same_access(const struct fast_row *a, const struct fast_row *b)
{
	return a != NULL && b != NULL && a->descriptor == b->descriptor &&
	       a->flags == b->flags && fast_same(a->sid, b->sid) &&
	       fast_same(a->class_name, b->class_name) &&
	       fast_same(a->fold, b->fold);
}

/* Either row may be NULL. */
static void change_access(struct fast_update *update,
			  const struct fast_row *old,
			  const struct fast_row *new)
{
	struct fast_table *dropped = &update->dropped_descriptors;
	const uint32_t from = old == NULL ? 0 : old->descriptor;
	uint64_t *hash = NULL;

	if (same_access(old, new)) {
		return;
	}
	update->meta.access_version = update->meta.version;
	if (new != NULL) {
		fast_terms_access(&update->batch, new, 1);
	}
	if (old != NULL) {
		fast_terms_access(&update->batch, old, -1);
	}
	if (from == 0 ||
	    fast_table_find(dropped, &from, sizeof(from)) != NULL) {
		return;
	}
	hash = fast_table_add(dropped, &from, sizeof(from), sizeof(*hash));
	if (hash == NULL) {
		fast_txn_fail(update->txn, ENOMEM);
	} else {
		*hash = old->descriptor_hash;
	}
}

static bool same_descriptor(const struct ldb_message *a,
			    const struct ldb_message *b)
{
	const struct ldb_val *x = fast_descriptor_of(a);
	const struct ldb_val *y = fast_descriptor_of(b);

	return x != NULL && y != NULL && fast_same(*x, *y);
}

/* Writes an entry's row, in place of that of before unless that is NULL. */
static void put_row(struct fast_update *update, uint32_t id,
		    const struct ldb_message *before,
		    const struct ldb_message *after)
{
	TALLOC_CTX *scratch = update->terms.scratch;
	const struct ldb_val *descriptor = fast_descriptor_of(after);
	const bool kept = before != NULL && same_descriptor(before, after);
	struct fast_row row = {
		.id = id,
		.version = update->held != NULL ? 0 : update->meta.version,
		.commit = update->meta.commits,
	};
	struct ldb_val payload = {0};
	struct fast_row old = {0};

	if (descriptor != NULL && !kept) {
		row.descriptor = intern_descriptor(update, *descriptor);
		row.descriptor_hash = fast_descriptor_hash(*descriptor);
	}
	/* A row that was read lasts only until the next write. */
	if (before != NULL && !fast_row_get(update->txn, id, &old)) {
		return;
	}
	if (fast_same_dn(before, after)) {
		row.fold = old.fold;
	}
	if (kept) {
		row.descriptor = old.descriptor;
		row.descriptor_hash = old.descriptor_hash;
	}
	if (fast_row_describe(scratch, update->backend, after, &row)) {
		payload = fast_row_format(scratch, &row);
	}
	if (payload.data == NULL) {
		fast_txn_fail(update->txn, ENOMEM);
	}
	change_access(update, before != NULL ? &old : NULL, &row);
	fast_record_put(update->txn, id, payload);
	talloc_free_children(scratch);
}

static void delete_row(struct fast_update *update, const struct fast_row *row)
{
	change_access(update, row, NULL);
	fast_record_delete(update->txn, row->id);
	update->meta.entries--;
}

static void apply_batch(struct fast_update *update)
{
	fast_batch_normalise(&update->batch);
	fast_versions_raise(update->txn, &update->batch,
			    update->store->catalogue->count,
			    update->meta.version);
	fast_postings_apply(update->txn, &update->batch);
}

static void add(struct fast_update *update, const struct ldb_message *msg)
{
	uint32_t id = next_number(update, &update->meta.last_id);
	const char *fold = ldb_dn_get_casefold(msg->dn);
	struct fast_terms terms = update->terms;
	struct fast_key key;

	update->meta.entries++;
	put_row(update, id, NULL, msg);
	terms.id = id;
	if (update->held != NULL && fold != NULL) {
		struct ldb_val name = fast_key_dn(
			&key, &update->meta, FAST_TAG_NAME, fast_text(fold));

		fast_batch_add(&update->batch, name, id, 1);
		fast_batch_add(update->held, name, id, -1);
		terms.batch = update->held;
	}
	fast_terms_change(&terms, NULL, msg);
}

static void replace(struct fast_update *update, uint32_t id,
		    const struct ldb_message *before,
		    const struct ldb_message *after)
{
	struct fast_row old = {0};
	struct fast_key key;

	if (!fast_row_get(update->txn, id, &old)) {
		return;
	}
	fast_cache_forget(update->store->cache, id);
	if (old.version != 0 || id <= update->meta.posted) {
		if (after != NULL) {
			put_row(update, id, before, after);
		} else {
			delete_row(update, &old);
		}
		update->terms.id = id;
		fast_terms_change(&update->terms, before, after);
		return;
	}
	fast_batch_add(
		&update->batch,
		fast_key_dn(&key, &update->meta, FAST_TAG_NAME, old.fold), id,
		-1);
	fast_batch_add(&update->batch,
		       fast_key(&key, FAST_TAG_ORPHAN, fast_text("")), id, 1);
	delete_row(update, &old);
	if (after != NULL) {
		add(update, after);
	}
}

void fast_update_entry(struct fast_update *update, struct ldb_val fold,
		       const struct ldb_message *before,
		       const struct ldb_message *after)
{
	struct fast_txn *txn = update->txn;
	uint32_t id = 0;

	if (txn->error != 0) {
		return;
	}
	id = fast_store_find(txn, &update->meta, fold);
	if (update->meta.complete && (id != 0) != (before != NULL)) {
		fast_txn_fail(txn, MDB_CORRUPTED);
	} else if (id != 0 && before != NULL) {
		replace(update, id, before, after);
	} else if (id == 0 && after != NULL) {
		add(update, after);
	}
	if (update->batch.count > BATCH_LIMIT) {
		apply_batch(update);
	}
}

void fast_update_release(struct fast_update *update, struct fast_arena *arena,
			 struct fast_ids *orphans)
{
	struct fast_key buffer;
	struct ldb_val key = fast_key(&buffer, FAST_TAG_ORPHAN, fast_text(""));

	fast_postings_get(update->txn, key, arena, orphans);
	for (uint32_t i = 0; i < orphans->count; i++) {
		fast_batch_add(update->held, key, orphans->ids[i], 1);
	}
	update->meta.posted = update->meta.last_id;
}

int fast_update_prepare(struct fast_update *update)
{
	struct fast_txn *txn = update->txn;

	apply_batch(update);
	for (struct fast_item *item = update->dropped_descriptors.first;
	     item != NULL; item = item->next) {
		uint32_t number = fast_load32(item->key);
		struct fast_key key;

		if (!is_in_use(txn, number)) {
			fast_batch_add(
				&update->batch,
				descriptor_key(&key, fast_load64(item->value)),
				number, -1);
			fast_record_delete(txn, FAST_ID_LIMIT + number);
		}
	}
	fast_table_free(&update->dropped_descriptors);
	apply_batch(update);
	return txn->error;
}

static int abandon(struct fast_update *update)
{
	fast_txn_end(update->txn);
	fast_batch_free(&update->batch);
	fast_table_free(&update->dropped_descriptors);
	return 0;
}

int fast_update_begin(struct fast_store *store,
		      const struct fast_backend *backend,
		      struct fast_syntaxes *syntaxes,
		      struct fast_update **update)
{
	struct fast_update *u = NULL;
	int ret = ENOMEM;

	*update = NULL;
	if (store->updates == NULL) {
		store->updates = talloc_new(NULL);
	}
	if (store->updates != NULL) {
		u = talloc_zero(store->updates, struct fast_update);
	}
	if (u == NULL) {
		return ret;
	}
	talloc_set_destructor(u, abandon);
	u->store = store;
	u->backend = backend;
	u->terms = (struct fast_terms){
		.catalogue = store->catalogue,
		.meta = &u->meta,
		.syntaxes = syntaxes,
		.batch = &u->batch,
		.scratch = talloc_new(u),
	};
	if (u->terms.scratch != NULL) {
		ret = fast_txn_begin(store->env, true, &u->txn);
	}
	if (ret == 0 && !fast_meta_get(u->txn, &u->meta)) {
		ret = u->txn->error;
	}
	if (ret == 0 && getrandom(&u->meta.version, sizeof(uint64_t), 0) !=
				sizeof(uint64_t)) {
		ret = EAGAIN;
	}
	if (ret != 0) {
		talloc_free(u);
		return ret;
	}
	u->meta.version |= 1;
	u->meta.commits++;
	*update = u;
	return 0;
}

int fast_update_commit(struct fast_update *update)
{
	int ret = 0;

	fast_update_prepare(update);
	fast_meta_put(update->txn, &update->meta);
	ret = fast_txn_commit(update->txn);
	update->txn = NULL;
	talloc_free(update);
	return ret;
}
