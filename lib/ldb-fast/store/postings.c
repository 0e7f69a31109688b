/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/postings.h"

#include <errno.h>
#include <stdlib.h>

/* Small enough that LMDB keeps a few blocks, with their keys, in one page. */
#define BLOCK_BYTES 1000

static const struct fast_posting lowest = {0};
static const struct fast_posting highest = {
	.key = (const uint8_t *)"\xff",
	.len = 1,
	.id = UINT32_MAX,
};

static struct fast_posting posting(struct ldb_val key, uint32_t id)
{
	return (struct fast_posting){
		.key = key.data, .len = (uint8_t)key.length, .id = id};
}

/* Finds the block that must hold target, if it is anywhere. */
static bool seek(struct fast_txn *txn, const struct fast_posting *target,
		 struct fast_block *block)
{
	uint8_t buffer[FAST_BOUND_MAX];
	struct ldb_val bound = fast_bound_write(buffer, target);
	struct ldb_val payload = {0};

	if (!fast_txn_get(txn, FAST_POSTINGS, MDB_SET_RANGE, &bound,
			  &payload) ||
	    !fast_block_open(block, bound, payload) ||
	    fast_posting_compare(&block->low, target) >= 0 ||
	    fast_posting_compare(&block->high, target) < 0) {
		return fast_txn_fail(txn, MDB_CORRUPTED);
	}
	return true;
}

/* Moves from the block that the cursor is on, which is not the last. */
static bool step(struct fast_txn *txn, struct fast_block *block)
{
	struct fast_posting previous = block->high;
	struct ldb_val bound = {0};
	struct ldb_val payload = {0};

	if (!fast_txn_get(txn, FAST_POSTINGS, MDB_NEXT, &bound, &payload) ||
	    !fast_block_open(block, bound, payload) ||
	    fast_posting_compare(&block->low, &previous) != 0) {
		return fast_txn_fail(txn, MDB_CORRUPTED);
	}
	return true;
}

static int compare_keys(struct ldb_val a, struct ldb_val b)
{
	return fast_compare(a.data, a.length, b.data, b.length);
}

void fast_scan_start(struct fast_scan *scan, struct fast_txn *txn,
		     struct ldb_val from, struct ldb_val to)
{
	struct fast_posting first = posting(from, 1);

	*scan = (struct fast_scan){.txn = txn, .from = from, .to = to};
	scan->done = !seek(txn, &first, &scan->block);
}

void fast_scan_start_in(struct fast_scan *scan, struct fast_txn *txn,
			struct ldb_val runs, struct ldb_val from,
			struct ldb_val to)
{
	*scan = (struct fast_scan){.txn = txn, .from = from, .to = to};
	scan->block.high = highest;
	scan->block.next = runs.data;
	scan->block.end = runs.data + runs.length;
}

static bool step_on(struct fast_scan *scan)
{
	struct fast_posting high = scan->block.high;

	return (!scan->shares_cursor || seek(scan->txn, &high, &scan->block)) &&
	       step(scan->txn, &scan->block);
}

bool fast_scan_next(struct fast_scan *scan, struct fast_id_run *run)
{
	struct fast_block *block = &scan->block;

	while (!scan->done) {
		if (fast_block_next(block, run)) {
			scan->started = scan->started ||
					compare_keys(run->key, scan->from) >= 0;
			if (!scan->started) {
				continue;
			}
			scan->done = compare_keys(run->key, scan->to) > 0;
			return !scan->done;
		}
		if (block->next != block->end) {
			fast_txn_fail(scan->txn, MDB_CORRUPTED);
		}
		scan->done = fast_compare(block->high.key, block->high.len,
					  scan->to.data, scan->to.length) > 0 ||
			     !step_on(scan);
	}
	return false;
}

bool fast_postings_get(struct fast_txn *txn, struct ldb_val key,
		       struct fast_arena *arena, struct fast_ids *ids)
{
	struct fast_id_run run;
	struct fast_scan scan;

	fast_scan_start(&scan, txn, key, key);
	while (fast_scan_next(&scan, &run)) {
		if (!fast_ids_append(arena, ids, run.ids, run.count)) {
			return fast_txn_fail(txn, ENOMEM);
		}
	}
	return txn->error == 0;
}

uint32_t fast_postings_first(struct fast_txn *txn, struct ldb_val key)
{
	struct fast_id_run run;
	struct fast_scan scan;

	fast_scan_start(&scan, txn, key, key);
	if (!fast_scan_next(&scan, &run) || run.count == 0) {
		return 0;
	}
	return fast_load32(run.ids);
}

bool fast_postings_has(struct fast_txn *txn, struct ldb_val key, uint32_t id)
{
	struct fast_posting target = posting(key, id);
	struct fast_block block = {0};
	struct fast_id_run run;

	if (!seek(txn, &target, &block)) {
		return false;
	}
	while (fast_block_next(&block, &run)) {
		if (!fast_same(run.key, key)) {
			continue;
		}
		for (size_t i = 0; i < run.count; i++) {
			if (fast_run_id(&run, i) == id) {
				return true;
			}
		}
	}
	return false;
}

static bool put_block(struct fast_txn *txn, const struct fast_posting *high,
		      const uint8_t *start, const uint8_t *end)
{
	uint8_t bound[FAST_BOUND_MAX];

	return fast_txn_put(txn, FAST_POSTINGS, fast_bound_write(bound, high),
			    fast_val(start, (size_t)(end - start)));
}

bool fast_postings_create(struct fast_txn *txn)
{
	uint8_t out[FAST_BOUND_MAX + 1];

	return put_block(txn, &highest, out, fast_block_start(out, &lowest).at);
}

void fast_batch_add(struct fast_batch *batch, struct ldb_val key, uint32_t id,
		    int change)
{
	struct fast_posting added = posting(key, id);

	if (batch->count == batch->room) {
		size_t room = batch->room == 0 ? 256 : batch->room * 2;
		struct fast_posting *grown =
			reallocarray(batch->postings, room, sizeof(*grown));

		if (grown == NULL) {
			batch->failed = true;
			return;
		}
		batch->postings = grown;
		batch->room = room;
	}
	added.key = fast_arena_dup(&batch->arena, key.data, key.length);
	added.change = (int8_t)change;
	if (added.key == NULL) {
		batch->failed = true;
		return;
	}
	batch->postings[batch->count++] = added;
}

void fast_batch_clear(struct fast_batch *batch)
{
	fast_arena_free(&batch->arena);
	batch->count = 0;
}

void fast_batch_free(struct fast_batch *batch)
{
	fast_arena_free(&batch->arena);
	free(batch->postings);
	*batch = (struct fast_batch){0};
}

static int compare_postings(const void *a, const void *b)
{
	return fast_posting_compare(a, b);
}

static bool is_sorted(const struct fast_posting *postings, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		if (fast_posting_compare(&postings[i - 1], &postings[i]) > 0) {
			return false;
		}
	}
	return true;
}

void fast_batch_normalise(struct fast_batch *batch)
{
	struct fast_posting *all = batch->postings;
	size_t kept = 0;

	if (!is_sorted(all, batch->count)) {
		qsort(all, batch->count, sizeof(*all), compare_postings);
	}
	for (size_t i = 0; i < batch->count; i++) {
		if (kept > 0 && all[kept - 1].change != all[i].change &&
		    fast_posting_compare(&all[kept - 1], &all[i]) == 0) {
			kept--;
		} else {
			all[kept++] = all[i];
		}
	}
	batch->count = kept;
}

/* A block that is being copied, with changes. */
struct edit {
	struct fast_block old;
	struct fast_id_run run; /* read from it, and not yet copied */
	struct fast_run_writer out;
};

static int compare_to_key(struct ldb_val key, const struct fast_posting *p)
{
	return fast_compare(key.data, key.length, p->key, p->len);
}

/* Copies whole runs as they are, up to the first that is not below the key. */
static void copy_runs_below(struct edit *edit, const struct fast_posting *stop)
{
	const uint8_t *from = edit->old.next;
	const uint8_t *to = from;

	edit->run.count = 0;
	while (fast_block_next(&edit->old, &edit->run) &&
	       compare_to_key(edit->run.key, stop) < 0) {
		to = edit->old.next;
	}
	if (to == edit->old.next) {
		edit->run.count = 0;
	}
	edit->out.at = fast_put(edit->out.at, from, (size_t)(to - from));
	if (to != from) {
		edit->out.last = NULL;
	}
}

/* Copies the postings below stop. Returns whether the next one equals it. */
static bool copy_below(struct edit *edit, const struct fast_posting *stop)
{
	struct fast_id_run *run = &edit->run;

	do {
		const int order =
			run->count == 0 ? -1 : compare_to_key(run->key, stop);
		struct fast_id_run part = *run;

		if (order > 0) {
			return false;
		}
		for (; order == 0 && run->count > 0; run->count--) {
			if (fast_load32(run->ids) >= stop->id) {
				part.count -= run->count;
				fast_run_write(&edit->out, part);
				return fast_load32(run->ids) == stop->id;
			}
			run->ids += 4;
		}
		fast_run_write(&edit->out, part);
		copy_runs_below(edit, stop);
	} while (run->count > 0);
	return false;
}

/* False if a posting to remove is not there. */
static bool copy_with_changes(struct edit *edit,
			      const struct fast_posting *changes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const bool is_there = copy_below(edit, &changes[i]);

		if (changes[i].change > 0) {
			fast_posting_write(&edit->out, &changes[i]);
		} else if (is_there) {
			edit->run.ids += 4;
			edit->run.count--;
		} else {
			return false;
		}
	}
	fast_run_write(&edit->out, edit->run);
	edit->out.at = fast_put(edit->out.at, edit->old.next,
				(size_t)(edit->old.end - edit->old.next));
	return true;
}

/*
 * Makes a changed copy of a block, outside LMDB's pages, which the next write
 * may move. Returns where its payload starts, or NULL.
 */
static const uint8_t *change_block(struct fast_txn *txn,
				   struct fast_arena *scratch,
				   struct fast_block *block,
				   const struct fast_posting *changes,
				   size_t count)
{
	size_t room =
		2 * FAST_BOUND_MAX + 1 + (size_t)(block->end - block->next);
	struct edit edit = {.old = *block};
	uint8_t *high = NULL;
	uint8_t *start = NULL;

	for (size_t i = 0; i < count; i++) {
		room += (size_t)changes[i].len + 7;
	}
	high = fast_arena_alloc(scratch, room);
	if (high == NULL) {
		fast_txn_fail(txn, ENOMEM);
		return NULL;
	}
	start = fast_put(high, block->high.key, block->high.len);
	edit.out = fast_block_start(start, &block->low);
	block->high.key = high;
	block->low.key = start + 1;
	block->next = edit.out.at;
	if (!copy_with_changes(&edit, changes, count)) {
		fast_txn_fail(txn, MDB_CORRUPTED);
		return NULL;
	}
	block->end = edit.out.at;
	return start;
}

/* Writes a block as several of about equal size. */
static bool split_block(struct fast_txn *txn, struct fast_arena *scratch,
			struct fast_block *block)
{
	const size_t size = (size_t)(block->end - block->next);
	const size_t share = size / (size / BLOCK_BYTES + 1) + 1;
	uint8_t *start = fast_arena_alloc(scratch, FAST_BOUND_MAX + 1 + size);
	struct fast_posting last = block->low;
	struct fast_run_writer out = {0};
	const uint8_t *runs = NULL;
	struct fast_id_run run;

	if (start == NULL) {
		return fast_txn_fail(txn, ENOMEM);
	}
	out = fast_block_start(start, &last);
	runs = out.at;
	while (fast_block_next(block, &run)) {
		for (size_t i = 0; i < run.count; i++) {
			const struct fast_posting p =
				posting(run.key, fast_run_id(&run, i));

			/* A bound can't part equal postings. */
			if ((size_t)(out.at - runs) >= share &&
			    fast_posting_compare(&last, &p) != 0) {
				put_block(txn, &last, start, out.at);
				out = fast_block_start(start, &last);
				runs = out.at;
			}
			fast_posting_write(&out, &p);
			last = p;
		}
	}
	return block->next == block->end
		       ? put_block(txn, &block->high, start, out.at)
		       : fast_txn_fail(txn, MDB_CORRUPTED);
}

/* Removes a block's record. Its range above the bound passes to the next one.
 */
static bool pass_range_on(struct fast_txn *txn, struct fast_arena *scratch,
			  const struct fast_block *block,
			  const struct fast_posting *above)
{
	uint8_t bound[FAST_BOUND_MAX];
	struct fast_block next = *block;
	const uint8_t *start = NULL;

	if (!step(txn, &next)) {
		return false;
	}
	next.low = *above;
	start = change_block(txn, scratch, &next, NULL, 0);
	return start != NULL &&
	       fast_txn_delete(txn, FAST_POSTINGS,
			       fast_bound_write(bound, &block->high)) &&
	       put_block(txn, &next.high, start, next.end);
}

/* Its low bound, if it is empty. */
static struct fast_posting last_posting(struct fast_block block)
{
	struct fast_posting last = block.low;
	struct fast_id_run run;

	while (fast_block_next(&block, &run)) {
		if (run.count > 0) {
			last = posting(run.key,
				       fast_run_id(&run, run.count - 1));
		}
	}
	return last;
}

/* After the posting at the high bound was removed. False if none is left. */
static bool lower_bound(struct fast_txn *txn, struct fast_arena *scratch,
			struct fast_block *block)
{
	const struct fast_posting last = last_posting(*block);

	if (fast_posting_compare(&last, &block->high) != 0) {
		pass_range_on(txn, scratch, block, &last);
		block->high = last;
	}
	return block->next != block->end && txn->error == 0;
}

/* Applies the changes that fall in one block, and returns how many. */
static size_t apply_some(struct fast_txn *txn, struct fast_arena *scratch,
			 const struct fast_posting *changes, size_t left)
{
	struct fast_block block = {0};
	const uint8_t *start = NULL;
	size_t taken = 1;

	if (!seek(txn, changes, &block)) {
		return left;
	}
	while (taken < left &&
	       fast_posting_compare(&changes[taken], &block.high) <= 0) {
		taken++;
	}
	start = change_block(txn, scratch, &block, changes, taken);
	if (start == NULL) {
		return left;
	}
	if (fast_posting_compare(&changes[taken - 1], &block.high) == 0 &&
	    !lower_bound(txn, scratch, &block)) {
		return taken;
	}
	if (block.end - block.next >= BLOCK_BYTES) {
		split_block(txn, scratch, &block);
	} else {
		put_block(txn, &block.high, start, block.end);
	}
	return taken;
}

bool fast_postings_apply(struct fast_txn *txn, struct fast_batch *batch)
{
	struct fast_arena scratch = {0};
	size_t done = 0;

	if (batch->failed) {
		fast_txn_fail(txn, ENOMEM);
	}
	fast_batch_normalise(batch);
	while (done < batch->count && txn->error == 0) {
		done += apply_some(txn, &scratch, batch->postings + done,
				   batch->count - done);
		fast_arena_free(&scratch);
	}
	fast_batch_clear(batch);
	return txn->error == 0;
}
