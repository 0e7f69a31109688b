/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Checks each store and cache against its database file, under one read lock.
 * What fails is marked as damaged, so that nothing uses it again.
 */
#include "ldb-fast/admin/verbs.h"

#include <errno.h>

#include "ldb-fast/db/lock.h"
#include "ldb-fast/db/view.h"
#include "ldb-fast/entry/record.h"
#include "ldb-fast/stock/walk.h"
#include "ldb-fast/store/keys.h"

#define PROBLEMS_SHOWN 20
#define PROGRESS_INTERVAL 1024

struct audit {
	struct fast_admin *admin;
	struct fast_db *db;
	struct fast_batch batch;
	uint64_t entries;
	uint64_t postings; /* a sum of hashes: those due, less those stored */
	unsigned problems;
	uint8_t cached[FAST_CACHE_MAX_RECORD];
	uint8_t due[FAST_CACHE_MAX_RECORD];
};

static void problem(struct audit *a, const char *subject, const char *what)
{
	if (a->problems++ < PROBLEMS_SHOWN) {
		fast_json_string(&a->admin->json, NULL,
				 talloc_asprintf(a, "%s: %s", subject, what));
	}
}

static bool row_agrees(const struct audit *a, struct ldb_message *msg,
		       const struct fast_row *row)
{
	const struct ldb_val *descriptor = fast_descriptor_of(msg);
	struct fast_row due = {.version = row->version,
			       .descriptor = row->descriptor};
	struct ldb_val stored = fast_row_format(msg, row);
	struct ldb_val made = {0};

	if (fast_row_describe(msg, &a->db->backend, msg, &due)) {
		made = fast_row_format(msg, &due);
	}
	/* Running out of memory says nothing against the store. */
	if (stored.data == NULL || made.data == NULL) {
		a->admin->failed = true;
		return false;
	}
	if (!fast_same(made, stored)) {
		return false;
	}
	if (descriptor == NULL) {
		return row->descriptor == 0;
	}
	return fast_record_get(a->db->view.txn, FAST_ID_LIMIT + row->descriptor,
			       &stored) &&
	       fast_same(stored, *descriptor);
}

static bool cache_agrees(struct audit *a, const struct ldb_message *msg,
			 const struct fast_row *row)
{
	const struct fast_store *store = &a->db->store;
	const struct fast_cache_key key = {store->epoch, row->version, row->id};
	size_t size = fast_cache_get(store->cache, &key, true, a->cached);

	return size == 0 ||
	       fast_same(fast_val(a->cached, size),
			 fast_val(a->due, fast_entry_record_write(
						  a->due, sizeof(a->due), msg,
						  store->catalogue)));
}

static void add_postings_due(struct audit *a, struct ldb_message *msg,
			     uint32_t id)
{
	const struct fast_terms terms = {
		.catalogue = a->db->store.catalogue,
		.syntaxes = &a->db->ctx->syntaxes,
		.batch = &a->batch,
		.scratch = talloc_new(msg),
		.id = id,
	};

	if (terms.scratch == NULL) {
		a->admin->failed = true;
		return;
	}
	fast_terms_change(&terms, NULL, msg);
	for (size_t i = 0; i < a->batch.count; i++) {
		const struct fast_posting *p = &a->batch.postings[i];

		a->postings += fast_hash(p->key, p->len, p->id);
	}
	a->admin->failed |= a->batch.failed;
	fast_batch_free(&a->batch);
}

static bool check_entry(void *data, struct ldb_message *msg)
{
	struct audit *a = data;
	const char *fold = ldb_dn_get_casefold(msg->dn);
	const char *dn = ldb_dn_get_linearized(msg->dn);
	struct fast_row row;
	uint32_t id = 0;

	a->entries++;
	if (fold == NULL) {
		fast_admin_fail(a->admin, "%s: could not be read", dn);
		return true;
	}
	id = fast_store_find(a->db->view.txn, fast_text(fold));
	if (id == 0 || !fast_view_row(a->db, id, &row)) {
		problem(a, dn, "is not in the index");
		return true;
	}
	if (!row_agrees(a, msg, &row)) {
		problem(a, dn, "differs in the index");
	}
	if (!cache_agrees(a, msg, &row)) {
		problem(a, dn, "differs in the cache");
	}
	add_postings_due(a, msg, id);
	return true;
}

static void check_entries(struct audit *a)
{
	const struct ldb_fast_call *call = a->admin->call;
	const struct fast_backend *backend = &a->db->backend;
	uint64_t reported = 0;
	struct fast_walk walk;
	int ret = fast_walk_start(&walk, backend);

	while (ret == LDB_SUCCESS && !fast_walk_at_end(&walk) &&
	       !a->admin->failed && a->db->view.txn->error == 0) {
		ret = fast_walk_step(&walk, check_entry, a);
		if (call->progress == NULL ||
		    (a->entries - reported < PROGRESS_INTERVAL &&
		     !fast_walk_at_end(&walk))) {
			continue;
		}
		reported = a->entries;
		if (!call->progress(call->private_data, backend->path,
				    a->entries, fast_walk_progress(&walk))) {
			fast_admin_fail(a->admin, "the check was stopped");
		}
	}
	if (ret != LDB_SUCCESS) {
		fast_admin_fail(a->admin, "%s: could not be read",
				backend->path);
	}
	fast_walk_free(&walk);
}

static void subtract_postings_stored(struct audit *a)
{
	struct fast_key last = {0};
	struct fast_group group;
	struct fast_scan scan;

	fast_key(&last, FAST_TAG_ATTRIBUTE, fast_text(""));
	fast_scan_start(&scan, a->db->view.txn, fast_text(""),
			fast_key_last(&last));
	while (fast_scan_next(&scan, &group)) {
		uint8_t tag = group.key.length == 0 ? 0 : group.key.data[0];

		for (size_t i = 0; i < group.count && tag != FAST_TAG_USERS &&
				   tag != FAST_TAG_DESCRIPTOR;
		     i++) {
			a->postings -=
				fast_hash(group.key.data, group.key.length,
					  fast_load32(group.ids + i * 4));
		}
	}
}

static void check_store(struct audit *a)
{
	struct fast_db *db = a->db;
	const char *path = db->backend.path;

	check_entries(a);
	subtract_postings_stored(a);
	if (db->view.txn->error == ENOMEM) {
		a->admin->failed = true;
	} else if (db->view.txn->error != 0) {
		problem(a, path, "its index fails its checksums");
	} else if (a->entries != db->view.meta.entries || a->postings != 0) {
		problem(a, path, "its index lists other values than it holds");
	}
}

static bool verify_file(struct fast_admin *admin, struct fast_db *db)
{
	struct audit *a = talloc_zero(admin->mem_ctx, struct audit);
	enum fast_state state = fast_admin_state(db);
	struct fast_json *json = &admin->json;

	if (a == NULL) {
		admin->failed = true;
		return false;
	}
	a->admin = admin;
	a->db = db;
	fast_json_open(json, NULL, '{');
	fast_json_string(json, "path", db->backend.path);
	fast_json_open(json, "problems", '[');
	if (state == FAST_STATE_CURRENT) {
		check_store(a);
	}
	if (a->problems > 0 && !admin->failed) {
		state = fast_db_failed(db, MDB_CORRUPTED);
	}
	fast_json_close(json, ']');
	fast_json_string(json, "state", fast_state_name(state));
	fast_json_number(json, "entries", a->entries);
	fast_json_close(json, '}');
	talloc_free(a);
	return state == FAST_STATE_CURRENT;
}

void fast_admin_verify(struct fast_admin *admin)
{
	bool ok = true;

	fast_json_open(&admin->json, "partitions", '[');
	for (struct fast_db *db = fast_admin_files(admin);
	     db != NULL && !admin->failed && fast_admin_lock(admin);
	     db = db->next) {
		ok = verify_file(admin, db) && ok;
		fast_unlock_all(admin->ctx);
	}
	fast_json_close(&admin->json, ']');
	fast_json_bool(&admin->json, "ok", ok);
}
