/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/access/readable.h"

#include <stdlib.h>

#include "ldb-fast/snapshot/snapshot.h"
#include "ldb-fast/store/versions.h"

/*
 * Stock takes several times as long over one candidate as the pass does over
 * this many keys. Their true number would count hidden values, so each entry is
 * taken to have one value, with this many grams.
 */
#define KEYS_PER_CANDIDATE 128U
#define GRAMS_PER_VALUE 16U

/* A run's key length and count. */
#define RUN_HEAD 3U

/* It is compared as bytes, and has no padding. */
struct source {
	uint64_t inode;
	uint64_t head;
	uint64_t epoch;
	uint64_t version;
	uint8_t hidden[FAST_HIDDEN_DIGEST_SIZE];
};

enum form {
	WHOLE_INDEX,
	COPY,
	TOO_LARGE
};

struct fast_readable {
	struct fast_readable *older;
	struct source source;
	enum form form;
	size_t bytes; /* that a copy takes */
	struct ldb_val runs;
	uint32_t *starts; /* of each run */
	uint32_t count;
};

struct pass {
	struct fast_txn *txn;
	const struct fast_hidden *hidden;
	struct ldb_val from;
	struct ldb_val to;
};

/* Sets the form, and the most that a copy would need. */
static void measure(const struct pass *pass, struct fast_readable *r)
{
	struct fast_id_run run;
	struct fast_scan scan;
	size_t runs = 0;

	fast_scan_start(&scan, pass->txn, pass->from, pass->to);
	while (fast_scan_next(&scan, &run)) {
		size_t shown = 0;

		for (size_t i = 0; i < run.count; i++) {
			shown += !fast_is_hidden(pass->hidden,
						 fast_run_id(&run, i));
		}
		if (shown < run.count) {
			r->form = COPY;
		}
		if (shown > 0) {
			runs++;
			r->runs.length += RUN_HEAD + run.key.length +
					  shown * sizeof(uint32_t);
		}
	}
	r->bytes = r->runs.length + runs * sizeof(*r->starts);
	r->count = (uint32_t)runs;
	if (r->form == COPY && r->bytes > FAST_READABLE_BYTES_MAX) {
		r->form = TOO_LARGE;
	}
	if (r->form != COPY) {
		r->bytes = 0;
	}
}

static void copy_run(const struct pass *pass, struct fast_run_writer *out,
		     const struct fast_id_run *run)
{
	struct fast_id_run part = {.key = run->key, .ids = run->ids};

	for (size_t i = 0; i < run->count; i++) {
		if (fast_is_hidden(pass->hidden, fast_run_id(run, i))) {
			fast_run_write(out, part);
			part.ids = run->ids + (i + 1) * sizeof(uint32_t);
			part.count = 0;
		} else {
			part.count++;
		}
	}
	fast_run_write(out, part);
}

/* A key's runs are joined, since hidden neighbours decide where blocks end. */
static bool copy(const struct pass *pass, struct fast_readable *r)
{
	struct fast_run_writer out = {0};
	struct fast_block block = {0};
	struct fast_id_run run;
	struct fast_scan scan;

	r->runs.data = talloc_size(r, r->runs.length);
	r->starts = talloc_array(r, uint32_t, r->count);
	if (r->runs.data == NULL || r->starts == NULL) {
		return false;
	}
	out.at = r->runs.data;
	fast_scan_start(&scan, pass->txn, pass->from, pass->to);
	while (fast_scan_next(&scan, &run)) {
		copy_run(pass, &out, &run);
	}
	r->runs.length = (size_t)(out.at - r->runs.data);
	block.next = r->runs.data;
	block.end = out.at;
	for (r->count = 0; fast_block_next(&block, &run); r->count++) {
		r->starts[r->count] =
			(uint32_t)(run.key.data - 1 - r->runs.data);
	}
	return true;
}

static struct fast_readable *make(TALLOC_CTX *mem_ctx, struct fast_txn *txn,
				  const struct fast_hidden *hidden,
				  const uint8_t *head, bool has_changed)
{
	struct fast_readable *r = talloc_zero(mem_ctx, struct fast_readable);
	struct fast_key last = {.len = FAST_KEY_ATTRIBUTE_HEAD};
	struct pass pass = {
		.txn = txn,
		.hidden = hidden,
		.from = fast_val(head, FAST_KEY_ATTRIBUTE_HEAD),
	};

	if (r == NULL) {
		return NULL;
	}
	fast_put(last.bytes, head, last.len);
	pass.to = fast_key_last(&last);
	/* LMDB's branch pages can keep a key that was removed. */
	r->form = has_changed ? COPY : WHOLE_INDEX;
	measure(&pass, r);
	if (txn->error != 0 || (r->form == COPY && !copy(&pass, r)) ||
	    txn->error != 0) {
		TALLOC_FREE(r);
	}
	return r;
}

static bool is_outdated(const struct source *old, const struct source *new)
{
	return old->inode == new->inode &&
	       (old->epoch != new->epoch ||
		(old->head == new->head && old->version != new->version));
}

/* One that a request is using lives on, as that request's child. */
static void make_room(struct fast_schema_tag *tag)
{
	struct fast_readable *newest = tag->readable;
	struct fast_readable **place = &newest->older;
	size_t bytes = newest->bytes;
	unsigned kept = 1;

	while (*place != NULL) {
		struct fast_readable *r = *place;

		if (kept == FAST_READABLE_MAX ||
		    bytes + r->bytes > FAST_READABLE_BYTES_MAX ||
		    is_outdated(&r->source, &newest->source)) {
			*place = r->older;
			talloc_unlink(tag, r);
		} else {
			bytes += r->bytes;
			kept++;
			place = &r->older;
		}
	}
}

/* Moves it to the front. */
static struct fast_readable *find(struct fast_schema_tag *tag,
				  const struct source *source)
{
	for (struct fast_readable **place = &tag->readable; *place != NULL;
	     place = &(*place)->older) {
		struct fast_readable *r = *place;

		if (memcmp(&r->source, source, sizeof(*source)) == 0) {
			*place = r->older;
			r->older = tag->readable;
			tag->readable = r;
			return r;
		}
	}
	return NULL;
}

static bool is_worth_a_pass(const struct fast_snapshot *snapshot,
			    const uint8_t *head, uint64_t candidates)
{
	const uint64_t per_entry =
		fast_key_index(head) == FAST_INDEX_GRAM ? GRAMS_PER_VALUE : 1;

	return candidates * KEYS_PER_CANDIDATE >=
	       snapshot->meta.entries * per_entry;
}

const struct fast_readable *fast_readable_get(
	TALLOC_CTX *mem_ctx, struct fast_schema_tag *tag,
	const struct fast_snapshot *snapshot, const struct fast_hidden *hidden,
	const uint8_t head[FAST_KEY_ATTRIBUTE_HEAD], uint64_t candidates)
{
	struct source source = {
		.inode = snapshot->backend->inode,
		.head = fast_load32(head),
		.epoch = snapshot->meta.epoch,
		.version =
			fast_versions_get(snapshot->txn, fast_key_slot(head)),
	};
	struct fast_readable *r = NULL;

	if (tag == NULL || snapshot->txn->error != 0) {
		return NULL;
	}
	memcpy(source.hidden, hidden->digest, sizeof(source.hidden));
	r = find(tag, &source);
	if (r == NULL && is_worth_a_pass(snapshot, head, candidates)) {
		r = make(tag, snapshot->txn, hidden, head, source.version != 0);
		if (r != NULL) {
			r->source = source;
			r->older = tag->readable;
			tag->readable = r;
			make_room(tag);
		}
	}
	if (r == NULL || r->form == TOO_LARGE) {
		return NULL;
	}
	return talloc_reference(mem_ctx, r);
}

void fast_readable_scan(const struct fast_readable *readable,
			struct fast_scan *scan, struct fast_txn *txn,
			struct ldb_val from, struct ldb_val to)
{
	const struct ldb_val runs = readable->runs;
	uint32_t low = 0;
	uint32_t high = readable->count;
	size_t start = 0;

	if (readable->form == WHOLE_INDEX) {
		fast_scan_start(scan, txn, from, to);
		return;
	}
	while (low < high) {
		const uint32_t middle = low + (high - low) / 2;
		const uint8_t *run = runs.data + readable->starts[middle];

		if (fast_compare(run + 1, run[0], from.data, from.length) < 0) {
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	start = low < readable->count ? readable->starts[low] : runs.length;
	fast_scan_start_in(scan, txn,
			   fast_val(runs.data + start, runs.length - start),
			   from, to);
}

static int compare_ids(const void *a, const void *b)
{
	return (fast_load32(a) > fast_load32(b)) -
	       (fast_load32(a) < fast_load32(b));
}

bool fast_readable_has(const struct fast_readable *readable,
		       struct fast_txn *txn, struct ldb_val key, uint32_t id)
{
	struct fast_id_run run;
	struct fast_scan scan;

	if (readable->form == WHOLE_INDEX) {
		return fast_postings_has(txn, key, id);
	}
	fast_readable_scan(readable, &scan, txn, key, key);
	while (fast_scan_next(&scan, &run)) {
		if (bsearch(&id, run.ids, run.count, sizeof(id), compare_ids) !=
		    NULL) {
			return true;
		}
	}
	return false;
}
