/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/pin/reads.h"

#include "ldb-fast/pin/pin.h"
#include "ldb-fast/samba/schema.h"
#include "ldb-fast/session/request.h"
#include "ldb-fast/store/keys.h"
#include "ldb-fast/value/canonical.h"

/* A longer list would take as long to test as the search takes to run. */
#define LIST_MAX 16
#define READS_MAX 8192

/* A list if it has a key, a row if it has an id, and otherwise the file. */
struct read {
	struct fast_file *file;
	struct ldb_val key;
	uint32_t count;
	uint32_t id;
	uint64_t version;
};

struct fast_reads {
	uint64_t held_at; /* the last state in which they found the same */
	bool failed;
	unsigned count;
	struct read *items;
};

static bool voids_everything(const struct fast_file *file)
{
	const struct fast_session *session = file->session;

	return file == session->files || file == session->config_file ||
	       file == session->schema_file;
}

static const struct fast_stamp *locked_stamp(struct fast_file *file)
{
	const bool is_locked =
		file->read_locks > 0 ||
		fast_lock_state(file->session->lock) == FAST_LOCK_DEFERRED;

	return is_locked && !fast_backend_in_transaction(&file->backend)
		       ? fast_file_stamp(file)
		       : NULL;
}

static bool see(struct fast_history *history, struct fast_file *file)
{
	const struct fast_stamp *stamp = locked_stamp(file);
	const struct fast_slot *slot =
		fast_file_has_store(file) ? fast_file_slot(file) : NULL;
	const uint64_t epoch = slot == NULL ? 0 : slot->epoch;
	struct fast_seen *seen = &file->seen;

	if (stamp == NULL) {
		return false;
	}
	if (epoch == seen->epoch &&
	    memcmp(stamp, &seen->stamp, sizeof(*stamp)) == 0) {
		return true;
	}
	history->now++;
	if (seen->since == 0 || epoch != seen->epoch ||
	    voids_everything(file)) {
		history->voided_at = history->now;
	}
	*seen = (struct fast_seen){*stamp, epoch, history->now};
	return true;
}

bool fast_history_update(struct fast_history *history,
			 struct fast_session *session)
{
	const struct fast_schema_tag *schema = fast_session_schema(session);
	size_t files = 0;

	for (struct fast_file *file = session->files; file != NULL;
	     file = file->next) {
		if (schema == NULL || !see(history, file)) {
			return false;
		}
		files++;
	}
	if (schema != NULL && (schema->serial != history->schema_serial ||
			       files != history->files)) {
		history->schema_serial = schema->serial;
		history->files = files;
		history->voided_at = ++history->now;
	}
	return fast_lock_is_valid(session->lock);
}

static void add(struct read read)
{
	struct fast_reads *reads = read.file->session->reads;

	if (!reads->failed &&
	    reads->count == talloc_array_length(reads->items)) {
		reads->items = talloc_realloc(reads, reads->items, struct read,
					      FAST_MAX(reads->count * 2, 4));
	}
	if (read.key.length > 0) {
		read.key = ldb_val_dup(reads, &read.key);
		reads->failed |= read.key.data == NULL;
	}
	reads->failed |= reads->items == NULL || reads->count == READS_MAX;
	if (!reads->failed) {
		reads->items[reads->count++] = read;
	}
}

struct fast_reads *fast_reads_begin(TALLOC_CTX *mem_ctx,
				    struct fast_session *session,
				    const struct fast_history *history)
{
	for (struct fast_file *file = session->files; file != NULL;
	     file = file->next) {
		file->unnoted_reads = 0;
	}
	session->reads = talloc_zero(mem_ctx, struct fast_reads);
	if (session->reads != NULL) {
		session->reads->held_at = history->now;
	}
	return session->reads;
}

bool fast_reads_end(struct fast_session *session)
{
	struct fast_reads *reads = session->reads;

	for (struct fast_file *file = session->files; file != NULL;
	     file = file->next) {
		if (file->unnoted_reads != 0 && !voids_everything(file)) {
			add((struct read){.file = file});
		}
		reads->failed |= file->snapshot.txn != NULL &&
				 fast_pin_check(file) != FAST_ANSWERED;
	}
	session->reads = NULL;
	return !reads->failed && fast_lock_is_valid(session->lock);
}

/*
 * Whether its ids are those of the store that the history knows. The option
 * that makes a missing base an error has no version, so it must be on.
 */
static bool is_comparable(const struct fast_file *file)
{
	return file->snapshot.meta.epoch == file->seen.epoch &&
	       file->snapshot.meta.check_base;
}

/* Returns how many there are, or LIST_MAX + 1 if there are more. */
static uint32_t list(const struct fast_file *file, struct ldb_val key,
		     uint32_t ids[LIST_MAX])
{
	struct fast_id_run run;
	struct fast_scan scan;
	uint32_t count = 0;

	fast_scan_start(&scan, file->snapshot.txn, key, key);
	while (fast_scan_next(&scan, &run)) {
		if (count + run.count > LIST_MAX) {
			return LIST_MAX + 1;
		}
		for (uint32_t i = 0; i < run.count; i++) {
			ids[count++] = fast_run_id(&run, i);
		}
	}
	return count;
}

static bool holds(const struct read *read)
{
	struct fast_file *file = read->file;
	uint32_t ids[LIST_MAX];
	struct fast_row row;
	bool same = false;

	if ((read->key.length == 0 && read->id == 0) ||
	    fast_pin(file) != FAST_ANSWERED || !is_comparable(file)) {
		return false;
	}
	if (read->id != 0) {
		same = fast_row_peek(file->snapshot.txn, read->id, &row) &&
		       row.version == read->version;
	} else {
		same = list(file, read->key, ids) == read->count;
	}
	return same && fast_pin_check(file) == FAST_ANSWERED;
}

bool fast_reads_hold(struct fast_reads *reads,
		     const struct fast_history *history)
{
	if (reads->held_at < history->voided_at) {
		return false;
	}
	for (unsigned i = 0; reads->held_at < history->now && i < reads->count;
	     i++) {
		const struct read *read = &reads->items[i];

		if (read->file->seen.since > reads->held_at && !holds(read)) {
			return false;
		}
	}
	reads->held_at = history->now;
	return true;
}

static void note_row(struct fast_file *file, const struct fast_row *row)
{
	add((struct read){
		.file = file, .id = row->id, .version = row->version});
}

static bool note_list(struct fast_file *file, struct ldb_val key)
{
	uint32_t ids[LIST_MAX];
	const uint32_t count = list(file, key, ids);
	struct fast_row row;

	if (count > LIST_MAX) {
		return false;
	}
	add((struct read){.file = file, .key = key, .count = count});
	for (uint32_t i = 0; i < count; i++) {
		if (!fast_snapshot_row(&file->snapshot, ids[i], &row)) {
			return false;
		}
		note_row(file, &row);
	}
	return true;
}

/* A link matches by its text or by its GUID, so no one key lists them all. */
static bool note_equal(struct fast_file *file, const char *name,
		       struct ldb_val value)
{
	struct fast_syntaxes *syntaxes = file->snapshot.syntaxes;
	const struct fast_attr *attr =
		fast_catalogue_find(file->snapshot.catalogue, fast_name(name));
	const struct ldb_schema_attribute *handler =
		fast_session_handler(file->session, name);
	TALLOC_CTX *scratch = talloc_new(NULL);
	struct fast_canonical canonical;
	struct fast_key key;
	const bool noted =
		scratch != NULL && attr != NULL &&
		(attr->flags & FAST_ATTR_INDEXED) != 0 &&
		attr->kind != FAST_KIND_LINK &&
		attr->kind == fast_kind_of(syntaxes, handler) &&
		fast_canonicalise(scratch, syntaxes, handler, value, false,
				  &canonical) == FAST_VALUE_GOOD &&
		note_list(file, fast_key_equal(&key, &file->snapshot.meta, attr,
					       canonical.text));

	talloc_free(scratch);
	return noted;
}

/* No key stands for a malformed value. It may match, or make a search fail. */
static bool note_malformed(struct fast_file *file, const char *name)
{
	struct fast_key key;

	return note_list(file, fast_key_named(&key, FAST_TAG_MALFORMED, name));
}

static int find_unnoted(struct ldb_parse_tree *tree, void *file)
{
	const char *name = fast_tree_attribute(tree);

	return name != NULL && !note_malformed(file, name);
}

/* Notes the entries of one equality that every match must pass. */
static bool note_anchor(struct fast_file *file,
			const struct ldb_parse_tree *tree)
{
	if (tree->operation == LDB_OP_EQUALITY) {
		return note_equal(file, tree->u.equality.attr,
				  tree->u.equality.value);
	}
	for (unsigned i = 0;
	     tree->operation == LDB_OP_AND && i < tree->u.list.num_elements;
	     i++) {
		if (note_anchor(file, tree->u.list.elements[i])) {
			return true;
		}
	}
	return false;
}

static bool is_to_be_noted(const struct fast_file *file)
{
	return file->session->reads != NULL && !voids_everything(file) &&
	       is_comparable(file);
}

void fast_reads_note_search(struct fast_file *file,
			    const struct ldb_search *search,
			    struct ldb_val fold, const struct fast_row *row)
{
	struct fast_key key;
	bool noted = true;

	if (!is_to_be_noted(file)) {
		return;
	}
	if (row != NULL) {
		note_row(file, row);
	} else if (fold.length > 0) {
		noted = note_list(file, fast_key_dn(&key, &file->snapshot.meta,
						    FAST_TAG_NAME, fold));
	}
	if (search->scope != LDB_SCOPE_BASE) {
		noted = noted && note_anchor(file, search->tree) &&
			ldb_parse_tree_walk(search->tree, find_unnoted, file) ==
				0;
	}
	file->unnoted_reads -= noted;
}

void fast_reads_note_value(struct fast_file *file, const char *attribute,
			   struct ldb_val value)
{
	file->unnoted_reads -= is_to_be_noted(file) &&
			       note_equal(file, attribute, value) &&
			       note_malformed(file, attribute);
}

/* Stock takes any other file's searches only while something is amiss. */
void fast_reads_note_stock(struct fast_file *file)
{
	struct fast_reads *reads = file->session->reads;

	if (reads != NULL) {
		file->unnoted_reads++;
		reads->failed |= !file->left_to_stock;
	}
}
