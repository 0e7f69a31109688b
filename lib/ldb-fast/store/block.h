/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The format of the posting tree.
 *
 * A posting is a key and an entry id, ordered by key and then by id. The same
 * posting may occur more than once: each value of an entry adds and removes
 * its own postings without looking at its neighbours.
 *
 * The postings are cut into blocks. A block holds all those above its low
 * bound, up to and including its high bound, and each block's low bound is the
 * high bound of the one before. So one checksummed block proves that a posting
 * is absent, as well as that it is present, and a block that is lost or damaged
 * is noticed. A high bound is always its block's last posting, so that the
 * work of a lookup does not turn on a key that was removed.
 *
 *   LMDB key   the high bound:  key, id (4)
 *   payload    the low bound:   key length (1), key, id (4)
 *              then runs, in key order:
 *                               key length (1), key, count (2), ids (4 each)
 *
 * Numbers are in the machine's byte order: a store never leaves its machine.
 * The first low bound is ("", 0), and the last high bound (0xff, 0xffffffff).
 */
#ifndef LDB_FAST_STORE_BLOCK_H
#define LDB_FAST_STORE_BLOCK_H

#include "ldb-fast/util/bytes.h"

#define FAST_KEY_MAX 248
#define FAST_BOUND_MAX (FAST_KEY_MAX + 4)

struct fast_posting {
	const uint8_t *key;
	uint32_t id;
	uint8_t len;
	int8_t change; /* in a batch: +1 to add it, -1 to remove it */
};

struct fast_id_run {
	struct ldb_val key;
	const uint8_t *ids; /* unaligned */
	uint32_t count;
};

static inline uint32_t fast_run_id(const struct fast_id_run *run, size_t i)
{
	return fast_load32(run->ids + i * sizeof(uint32_t));
}

struct fast_block {
	struct fast_posting low;
	struct fast_posting high;
	const uint8_t *next; /* the runs not yet read */
	const uint8_t *end;
};

static inline int fast_posting_compare(const struct fast_posting *a,
				       const struct fast_posting *b)
{
	int order = fast_compare(a->key, a->len, b->key, b->len);

	return order != 0 ? order : (a->id > b->id) - (a->id < b->id);
}

/* Bytes that are no bound read as the lowest posting. */
static inline struct fast_posting fast_bound_read(struct ldb_val bound)
{
	if (bound.length < 4 || bound.length > FAST_BOUND_MAX) {
		return (struct fast_posting){0};
	}
	return (struct fast_posting){
		.key = bound.data,
		.len = (uint8_t)(bound.length - 4),
		.id = fast_load32(bound.data + bound.length - 4),
	};
}

static inline struct ldb_val fast_bound_write(uint8_t out[FAST_BOUND_MAX],
					      const struct fast_posting *p)
{
	fast_put32(fast_put(out, p->key, p->len), p->id);
	return fast_val(out, (size_t)p->len + 4);
}

/* False when the bytes are not a block. */
bool fast_block_open(struct fast_block *block, struct ldb_val bound,
		     struct ldb_val payload);

/* False after the last run. The block was whole if next is then at end. */
static inline bool fast_block_next(struct fast_block *block,
				   struct fast_id_run *run)
{
	const uint8_t *at = block->next;
	size_t left = (size_t)(block->end - at);
	size_t size = 0;

	if (left == 0 || at[0] > FAST_KEY_MAX || left < (size_t)at[0] + 3) {
		return false;
	}
	run->key = fast_val(at + 1, at[0]);
	run->count = fast_load16(at + 1 + at[0]);
	run->ids = at + 3 + at[0];
	size = (size_t)at[0] + 3 + (size_t)run->count * 4;
	if (size > left) {
		return false;
	}
	block->next += size;
	return true;
}

/* Writes runs, in order. The caller sees to it that there is room. */
struct fast_run_writer {
	uint8_t *at;
	uint8_t *last; /* the last run written, or NULL */
};

/* The most that postings[i] adds to runs that start with postings[0]. */
size_t fast_block_cost(const struct fast_posting *postings, size_t i);

/* Writes a block's low bound, which takes up to FAST_BOUND_MAX + 1 bytes. */
struct fast_run_writer fast_block_start(uint8_t *out,
					const struct fast_posting *low);

/* Extends the last run if that has the same key. */
void fast_run_write(struct fast_run_writer *writer, struct fast_id_run run);
void fast_posting_write(struct fast_run_writer *writer,
			const struct fast_posting *posting);

#endif
