/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Checks each store and cache against its database file. What fails is marked
 * as damaged, so that nothing uses it again.
 *
 * The work is done in slices, each under a read lock and a snapshot of its own.
 * Whatever is compared within one slice belongs to one state. Postings are not:
 * a first pass sums the hashes of those stored for each id, and a second
 * compares each sum with what the entry is due. That is sound for an entry
 * whose row is no newer than the first slice, since every change to an entry's
 * postings renews its row, and no id is used twice. The postings of an entry
 * that is written meanwhile are left to the next run.
 */
#include "ldb-fast/admin/verbs.h"

#include <errno.h>
#include <unistd.h>

#include "ldb-fast/maintain/upkeep.h"
#include "ldb-fast/value/canonical.h"
#include "ldb-fast/snapshot/snapshot.h"
#include "ldb-fast/store/entry_record.h"
#include "ldb-fast/stock/walk.h"
#include "ldb-fast/store/keys.h"
#include "ldb-fast/store/versions.h"

#define PROBLEMS_SHOWN 20

/* A slice ends after this many nanoseconds, or this much work. */
#define SLICE 20000000U
#define SLICE_WORK 65536U
#define WORK_PER_ENTRY 256U

/* Lets a waiting writer take the lock. */
#define PAUSE_US 1000

/* For a slice that meets a commit, and for a file that meets a rebuild. */
#define SLICE_TRIES 100
#define FILE_TRIES 3

/* What the store lists for one id. */
struct listed {
	uint64_t postings; /* a sum of hashes */
	bool met;	   /* the database has the entry */
};

struct audit {
	struct fast_admin *admin;
	struct fast_file *file;
	enum fast_state state;
	uint64_t epoch; /* these two as of the first slice */
	uint64_t commits;
	bool rebuilt;
	uint64_t entries;
	unsigned problems;
	const char *odd[PROBLEMS_SHOWN]; /* entries, each with an attribute */
	unsigned odd_count;
	bool miscounted; /* postings are missing, or left over */

	/* Where each pass goes on. */
	struct fast_key next_key;
	struct fast_walk walk;
	const struct fast_item *next_listed;

	/* Of the slice under way. */
	uint64_t deadline;
	uint64_t work;

	struct fast_table listed; /* by id */
	struct fast_batch batch;
	uint8_t cached[FAST_CACHE_MAX_RECORD];
	uint8_t due[FAST_CACHE_MAX_RECORD];
};

/* Does a slice of a pass. True when the pass is over. */
typedef bool (*pass_fn)(struct audit *a);

static bool has_time(const struct audit *a)
{
	return a->work < SLICE_WORK && !a->admin->failed &&
	       a->file->snapshot.txn->error == 0 &&
	       fast_clock(CLOCK_MONOTONIC) < a->deadline;
}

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
			       .commit = row->commit,
			       .descriptor = row->descriptor};
	struct ldb_val stored = fast_row_format(msg, row);
	struct ldb_val made = {0};

	if (descriptor != NULL) {
		due.descriptor_hash = fast_descriptor_hash(*descriptor);
	}
	if (fast_row_describe(msg, &a->file->backend, msg, &due)) {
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
	return fast_record_get(a->file->snapshot.txn,
			       FAST_ID_LIMIT + row->descriptor, &stored) &&
	       fast_same(stored, *descriptor);
}

static bool cache_agrees(struct audit *a, const struct ldb_message *msg,
			 const struct fast_row *row)
{
	const struct fast_store *store = &a->file->store;
	const struct fast_cache_key key = {store->epoch, row->version, row->id};
	size_t size = fast_cache_get(store->cache, &key, true, a->cached);
	const struct ldb_val due = fast_val(
		a->due, fast_entry_record_write(a->due, sizeof(a->due), msg,
						store->catalogue));

	return size == 0 || fast_same(fast_val(a->cached, size), due);
}

static uint64_t postings_due(struct audit *a, struct ldb_message *msg,
			     const struct fast_row *row)
{
	const struct fast_terms terms = {
		.catalogue = a->file->store.catalogue,
		.meta = &a->file->snapshot.meta,
		.syntaxes = &a->file->session->syntaxes,
		.batch = &a->batch,
		.scratch = talloc_new(msg),
		.id = row->id,
	};
	uint64_t sum = 0;

	if (terms.scratch == NULL) {
		a->admin->failed = true;
		return 0;
	}
	fast_terms_change(&terms, NULL, msg);
	fast_terms_access(&a->batch, row, 1);
	for (size_t i = 0; i < a->batch.count; i++) {
		const struct fast_posting *p = &a->batch.postings[i];

		sum += fast_hash(p->key, p->len, p->id);
	}
	a->admin->failed |= a->batch.failed;
	fast_batch_free(&a->batch);
	return sum;
}

/* They are no fault of the store's, but their owner may want to mend them. */
static void note_odd_values(struct audit *a, struct ldb_message *msg)
{
	for (unsigned i = 0; i < msg->num_elements; i++) {
		const struct ldb_message_element *el = &msg->elements[i];

		if (a->odd_count == PROBLEMS_SHOWN ||
		    fast_attrs_has(&a->file->store.catalogue->secrets,
				   fast_name(el->name)) ||
		    !fast_has_odd_value(msg, &a->file->session->syntaxes, el)) {
			continue;
		}
		a->odd[a->odd_count++] = talloc_asprintf(
			a, "%s: %s", ldb_dn_get_linearized(msg->dn), el->name);
	}
}

static bool check_entry(void *data, struct ldb_message *msg)
{
	struct audit *a = data;
	const char *fold = ldb_dn_get_casefold(msg->dn);
	const char *dn = ldb_dn_get_linearized(msg->dn);
	struct listed *listed = NULL;
	struct fast_row row;
	uint32_t id = 0;

	a->entries++;
	a->work += WORK_PER_ENTRY;
	if (fold == NULL) {
		fast_admin_fail(a->admin, "%s: could not be read", dn);
		return true;
	}
	id = fast_store_find(a->file->snapshot.txn, &a->file->snapshot.meta,
			     fast_text(fold));
	if (id == 0 || !fast_snapshot_row(&a->file->snapshot, id, &row)) {
		problem(a, dn, "is not in the index");
		return true;
	}
	if (!row_agrees(a, msg, &row)) {
		problem(a, dn, "differs in the index");
	}
	if (!cache_agrees(a, msg, &row)) {
		problem(a, dn, "differs in the cache");
	}
	note_odd_values(a, msg);
	if (row.commit > a->commits) {
		return true;
	}
	listed = fast_table_find(&a->listed, &id, sizeof(id));
	if (listed == NULL || listed->postings != postings_due(a, msg, &row)) {
		a->miscounted = true;
	} else {
		listed->met = true;
	}
	return true;
}

static bool check_entries(struct audit *a)
{
	while (!fast_walk_at_end(&a->walk) && has_time(a)) {
		if (fast_walk_step(&a->walk, check_entry, a) != LDB_SUCCESS) {
			fast_admin_fail(a->admin, "%s: could not be read",
					a->file->backend.path);
		}
	}
	return fast_walk_at_end(&a->walk);
}

static void add_posting(struct audit *a, struct ldb_val key, uint32_t id)
{
	struct listed *listed = fast_table_find(&a->listed, &id, sizeof(id));
	struct fast_row row;

	if (listed == NULL) {
		/* Later, a missing row could be that of a deleted entry. */
		a->miscounted |=
			!fast_row_peek(a->file->snapshot.txn, id, &row);
		listed = fast_table_add(&a->listed, &id, sizeof(id),
					sizeof(*listed));
	}
	if (listed == NULL) {
		a->admin->failed = true;
		return;
	}
	listed->postings += fast_hash(key.data, key.length, id);
}

/* A slice ends only between keys, where the next one can take up. */
static bool sum_postings(struct audit *a)
{
	const struct fast_key from = a->next_key;
	struct fast_key *current = &a->next_key;
	struct fast_key last = {0};
	struct fast_id_run run;
	struct fast_scan scan;

	fast_key(&last, FAST_TAG_ATTRIBUTE, fast_text(""));
	fast_scan_start(&scan, a->file->snapshot.txn,
			fast_val(from.bytes, from.len), fast_key_last(&last));
	while (fast_scan_next(&scan, &run)) {
		uint8_t tag = run.key.length == 0 ? 0 : run.key.data[0];

		if (!fast_same(run.key,
			       fast_val(current->bytes, current->len))) {
			current->len = run.key.length;
			fast_put(current->bytes, run.key.data, current->len);
			if (!has_time(a)) {
				return false;
			}
		}
		if (tag == FAST_TAG_DESCRIPTOR) {
			continue;
		}
		for (size_t i = 0; i < run.count; i++) {
			add_posting(a, run.key, fast_run_id(&run, i));
		}
		a->work += run.count;
	}
	return true;
}

static bool count_entries(struct audit *a)
{
	struct fast_key buffer;
	struct ldb_val key = fast_key(&buffer, FAST_TAG_ALL, fast_text(""));
	struct fast_id_run run;
	struct fast_scan scan;
	uint64_t count = 0;

	fast_scan_start(&scan, a->file->snapshot.txn, key, key);
	while (fast_scan_next(&scan, &run)) {
		count += run.count;
	}
	a->miscounted |= count != a->file->snapshot.meta.entries;
	/* No other pass tests this record's checksum. */
	fast_versions_get(a->file->snapshot.txn, 0);
	return true;
}

/* Looks for an entry that the store has had all along, and the file has not. */
static bool find_leftovers(struct audit *a)
{
	for (; a->next_listed != NULL && has_time(a);
	     a->next_listed = a->next_listed->next) {
		const struct listed *listed =
			(const struct listed *)a->next_listed->value;
		uint32_t id = fast_load32(a->next_listed->key);
		struct fast_row row;

		if (!listed->met &&
		    fast_row_peek(a->file->snapshot.txn, id, &row) &&
		    row.commit <= a->commits) {
			a->miscounted = true;
		}
	}
	return a->next_listed == NULL;
}

static bool may_go_on(const struct audit *a)
{
	return a->state == FAST_STATE_CURRENT && !a->rebuilt &&
	       !a->admin->failed;
}

/* Takes the lock unless the call fails, and sets the state. */
static bool lock(struct audit *a)
{
	for (int tries = 1; fast_admin_lock(a->admin); tries++) {
		a->state = fast_admin_state(a->file);
		if (a->state != FAST_STATE_UNKNOWN || tries == SLICE_TRIES) {
			return true;
		}
		fast_admin_unlock(a->admin);
		usleep(PAUSE_US);
	}
	return false;
}

static bool slice(struct audit *a, pass_fn pass)
{
	const struct fast_snapshot *snapshot = &a->file->snapshot;
	bool over = false;

	if (a->epoch == 0) {
		a->epoch = snapshot->meta.epoch;
		a->commits = snapshot->meta.commits;
	}
	a->rebuilt = snapshot->meta.epoch != a->epoch;
	if (a->rebuilt) {
		return true;
	}
	a->deadline = fast_clock(CLOCK_MONOTONIC) + SLICE;
	a->work = 0;
	over = pass(a);
	if (snapshot->txn->error == ENOMEM) {
		a->admin->failed = true;
	} else if (snapshot->txn->error != 0) {
		problem(a, a->file->backend.path,
			"its index fails its checksums");
		a->state = FAST_STATE_DAMAGED;
	}
	return over;
}

static void report_progress(struct audit *a, double fraction)
{
	const struct ldb_fast_call *call = a->admin->call;

	if (call->progress != NULL && may_go_on(a) &&
	    !call->progress(call->private_data, a->file->backend.path,
			    a->entries, fraction)) {
		fast_admin_fail(a->admin, "the check was stopped");
	}
}

static void run_pass(struct audit *a, pass_fn pass)
{
	bool over = false;

	while (!over && may_go_on(a) && lock(a)) {
		over = a->state != FAST_STATE_CURRENT || slice(a, pass);
		fast_admin_unlock(a->admin);
		if (pass == check_entries) {
			report_progress(a, fast_walk_progress(&a->walk));
		} else if (pass == sum_postings) {
			report_progress(a, 0);
		}
		usleep(PAUSE_US);
	}
}

static void check_store(struct audit *a)
{
	const struct fast_backend *backend = &a->file->backend;

	run_pass(a, count_entries);
	run_pass(a, sum_postings);
	if (may_go_on(a) &&
	    fast_walk_start(&a->walk, backend, FAST_ANY_ORDER) != LDB_SUCCESS) {
		fast_admin_fail(a->admin, "%s: could not be read",
				backend->path);
	}
	run_pass(a, check_entries);
	a->next_listed = a->listed.first;
	run_pass(a, find_leftovers);
	if (a->miscounted && a->state != FAST_STATE_DAMAGED) {
		problem(a, backend->path,
			"its index lists other values than it holds");
	}
	fast_walk_free(&a->walk);
	fast_table_free(&a->listed);
}

/* Starts again if a sound store is replaced meanwhile. */
static void check_file(struct audit *a, struct fast_admin *admin,
		       struct fast_file *file)
{
	for (int tries = 0; tries < FILE_TRIES; tries++) {
		*a = (struct audit){.admin = admin,
				    .file = file,
				    .state = FAST_STATE_CURRENT};
		check_store(a);
		if (a->problems > 0 || !a->rebuilt) {
			return;
		}
	}
	fast_admin_fail(admin,
			"%s: its index is being rebuilt again and again; "
			"see: ldb-fast status",
			file->backend.path);
}

static bool verify_file(struct fast_admin *admin, struct fast_file *file)
{
	struct audit *a = talloc_zero(admin->mem_ctx, struct audit);
	enum fast_state state = FAST_STATE_UNKNOWN;
	struct fast_json *json = &admin->json;

	if (a == NULL) {
		admin->failed = true;
		return false;
	}
	fast_json_open(json, NULL, '{');
	fast_json_string(json, "path", file->backend.path);
	fast_json_open(json, "problems", '[');
	check_file(a, admin, file);
	state = a->problems > 0 ? FAST_STATE_DAMAGED : a->state;
	if (a->problems > 0 && !admin->failed &&
	    file->store.epoch == a->epoch) {
		fast_upkeep_contain(file, FAST_STATE_DAMAGED);
	}
	fast_json_close(json, ']');
	fast_json_open(json, "odd_values", '[');
	for (unsigned i = 0; i < a->odd_count; i++) {
		fast_json_string(json, NULL, a->odd[i]);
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
	for (struct fast_file *file = fast_files_with_stores(admin->session);
	     file != NULL && !admin->failed; file = file->next) {
		if (!file->left_to_stock) {
			ok = verify_file(admin, file) && ok;
		}
	}
	fast_json_close(&admin->json, ']');
	fast_json_bool(&admin->json, "ok", ok);
}
