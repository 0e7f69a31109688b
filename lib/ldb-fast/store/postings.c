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
			if (fast_load32(run.ids + i * 4) == id) {
				return true;
			}
		}
	}
	return false;
}

static bool put_block(struct fast_txn *txn, struct fast_arena *scratch,
		      const struct fast_posting bounds[2],
		      const struct fast_posting *postings, size_t count,
		      size_t bytes)
{
	uint8_t bound[FAST_BOUND_MAX];
	uint8_t *out = fast_arena_alloc(scratch, FAST_BOUND_MAX + 1 + bytes);

	if (out == NULL) {
		return fast_txn_fail(txn, ENOMEM);
	}
	return fast_txn_put(txn, FAST_POSTINGS,
			    fast_bound_write(bound, &bounds[1]),
			    fast_block_write(out, &bounds[0], postings, count));
}

bool fast_postings_create(struct fast_txn *txn)
{
	const struct fast_posting bounds[2] = {lowest, highest};
	struct fast_arena scratch = {0};
	bool ok = put_block(txn, &scratch, bounds, NULL, 0, 0);

	fast_arena_free(&scratch);
	return ok;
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
	fast_arena_reset(&batch->arena);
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

/* Moves a block out of LMDB's pages, which the next write may change. */
static bool detach(struct fast_txn *txn, struct fast_arena *scratch,
		   struct fast_block *block)
{
	size_t size = (size_t)(block->end - block->next);

	block->low.key =
		fast_arena_dup(scratch, block->low.key, block->low.len);
	block->high.key =
		fast_arena_dup(scratch, block->high.key, block->high.len);
	block->next = fast_arena_dup(scratch, block->next, size);
	if (block->low.key == NULL || block->high.key == NULL ||
	    block->next == NULL) {
		return fast_txn_fail(txn, ENOMEM);
	}
	block->end = block->next + size;
	return true;
}

/* Returns the block's postings with the changes made, or NULL. */
static struct fast_posting *merge(struct fast_txn *txn,
				  struct fast_arena *scratch,
				  struct fast_block *block,
				  const struct fast_posting *change,
				  const struct fast_posting *end, size_t *count)
{
	size_t room =
		(size_t)(block->end - block->next) / 4 + (size_t)(end - change);
	struct fast_posting *out =
		fast_arena_alloc(scratch, room * sizeof(*out));
	struct fast_id_run run;
	size_t n = 0;

	if (out == NULL) {
		fast_txn_fail(txn, ENOMEM);
		return NULL;
	}
	while (fast_block_next(block, &run)) {
		for (size_t i = 0; i < run.count; i++) {
			struct fast_posting old =
				posting(run.key, fast_load32(run.ids + i * 4));

			while (change < end && change->change > 0 &&
			       fast_posting_compare(change, &old) < 0) {
				out[n++] = *change++;
			}
			if (change < end && change->change < 0 &&
			    fast_posting_compare(change, &old) == 0) {
				change++;
			} else {
				out[n++] = old;
			}
		}
	}
	while (change < end && change->change > 0) {
		out[n++] = *change++;
	}
	if (change != end || block->next != block->end) {
		fast_txn_fail(txn, MDB_CORRUPTED);
		return NULL;
	}
	*count = n;
	return out;
}

/* Writes the postings as blocks of about equal size, over block's range. */
static bool put_blocks(struct fast_txn *txn, struct fast_arena *scratch,
		       const struct fast_block *block,
		       const struct fast_posting *postings, size_t count)
{
	struct fast_posting bounds[2] = {block->low, block->high};
	size_t share = 0;

	for (size_t i = 0; i < count; i++) {
		share += fast_block_cost(postings, i);
	}
	share = share / (share / BLOCK_BYTES + 1) + 1;
	do {
		size_t bytes = 0;
		size_t n = 0;

		/* Equal postings stay together: a bound can't part them. */
		while (n < count && (bytes < share ||
				     fast_posting_compare(&postings[n - 1],
							  &postings[n]) == 0)) {
			bytes += fast_block_cost(postings, n++);
		}
		bounds[1] = n < count ? postings[n - 1] : block->high;
		if (!put_block(txn, scratch, bounds, postings, n, bytes)) {
			return false;
		}
		bounds[0] = bounds[1];
		postings += n;
		count -= n;
	} while (count > 0);
	return true;
}

/* Removes an empty block, whose range passes to the next one. */
static bool drop_block(struct fast_txn *txn, struct fast_arena *scratch,
		       const struct fast_block *empty)
{
	uint8_t bound[FAST_BOUND_MAX];
	struct fast_block next = *empty;
	struct fast_posting *postings = NULL;
	size_t count = 0;

	if (!step(txn, &next) || !detach(txn, scratch, &next)) {
		return false;
	}
	postings = merge(txn, scratch, &next, &lowest, &lowest, &count);
	next.low = empty->low;
	return postings != NULL &&
	       fast_txn_delete(txn, FAST_POSTINGS,
			       fast_bound_write(bound, &empty->high)) &&
	       put_blocks(txn, scratch, &next, postings, count);
}

/* Applies the changes that fall in one block, and returns how many. */
static size_t apply_some(struct fast_txn *txn, struct fast_arena *scratch,
			 const struct fast_posting *changes, size_t left)
{
	struct fast_posting *postings = NULL;
	struct fast_block block = {0};
	size_t taken = 1;
	size_t count = 0;

	if (!seek(txn, changes, &block) || !detach(txn, scratch, &block)) {
		return left;
	}
	while (taken < left &&
	       fast_posting_compare(&changes[taken], &block.high) <= 0) {
		taken++;
	}
	postings =
		merge(txn, scratch, &block, changes, changes + taken, &count);
	if (postings == NULL) {
		return left;
	}
	if (count == 0 && fast_posting_compare(&block.high, &highest) != 0) {
		drop_block(txn, scratch, &block);
	} else {
		put_blocks(txn, scratch, &block, postings, count);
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
		fast_arena_reset(&scratch);
	}
	fast_arena_free(&scratch);
	fast_batch_clear(batch);
	return txn->error == 0;
}
