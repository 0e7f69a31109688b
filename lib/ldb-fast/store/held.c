/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/held.h"

#include <stdlib.h>

struct fast_packed_batch {
	uint8_t *bytes;
	size_t size;
	struct fast_block rest;
	struct fast_id_run run; /* what is left of it */
};

bool fast_held_pack(struct fast_held *held)
{
	struct fast_batch *batch = &held->batch;
	struct fast_packed_batch *packs = NULL;
	struct fast_run_writer writer = {0};
	uint8_t *bytes = NULL;
	size_t size = 0;

	fast_batch_normalise(batch);
	if (batch->failed || batch->count == 0) {
		return !batch->failed;
	}
	packs = reallocarray(held->packs, held->count + 1, sizeof(*packs));
	if (packs == NULL) {
		return false;
	}
	held->packs = packs;
	for (size_t i = 0; i < batch->count; i++) {
		size += fast_block_cost(batch->postings, i);
	}
	bytes = malloc(size);
	if (bytes == NULL) {
		return false;
	}
	writer.at = bytes;
	for (size_t i = 0; i < batch->count; i++) {
		fast_posting_write(&writer, &batch->postings[i]);
	}
	size = (size_t)(writer.at - bytes);
	packs[held->count++] =
		(struct fast_packed_batch){.bytes = bytes, .size = size};
	held->bytes += size;
	fast_batch_clear(batch);
	return true;
}

/* Ids rise from pack to pack, so postings come out in order within a key too.
 */
static bool precedes(const struct fast_packed_batch *a,
		     const struct fast_packed_batch *b)
{
	const struct fast_id_run *x = &a->run;
	const struct fast_id_run *y = &b->run;
	int order = fast_compare(x->key.data, x->key.length, y->key.data,
				 y->key.length);

	return order != 0 ? order < 0
			  : fast_load32(x->ids) < fast_load32(y->ids);
}

static void swap(struct fast_packed_batch *a, struct fast_packed_batch *b)
{
	struct fast_packed_batch was = *a;

	*a = *b;
	*b = was;
}

static void sink(struct fast_held *held, size_t at)
{
	struct fast_packed_batch *packs = held->packs;

	for (size_t child = at * 2 + 1; child < held->live;
	     child = at * 2 + 1) {
		if (child + 1 < held->live &&
		    precedes(&packs[child + 1], &packs[child])) {
			child++;
		}
		if (!precedes(&packs[child], &packs[at])) {
			return;
		}
		swap(&packs[at], &packs[child]);
		at = child;
	}
}

void fast_held_rewind(struct fast_held *held)
{
	held->live = held->count;
	for (size_t i = held->count; i-- > 0;) {
		struct fast_packed_batch *pack = &held->packs[i];

		pack->rest.next = pack->bytes;
		pack->rest.end = pack->bytes + pack->size;
		fast_block_next(&pack->rest, &pack->run);
		sink(held, i);
	}
}

void fast_held_take(struct fast_held *held, size_t count,
		    const struct fast_ids *removed, struct fast_batch *out)
{
	for (; count > 0 && held->live > 0; count--) {
		struct fast_packed_batch *pack = held->packs;
		struct fast_id_run *run = &pack->run;
		uint32_t id = fast_load32(run->ids);

		if (removed == NULL) {
			fast_batch_add(out, run->key, id, 1);
		} else if (fast_ids_has(removed, id)) {
			fast_batch_add(out, run->key, id, -1);
		}
		run->ids += sizeof(id);
		if (--run->count > 0) {
			continue;
		}
		if (!fast_block_next(&pack->rest, run)) {
			swap(pack, &held->packs[--held->live]);
		}
		sink(held, 0);
	}
}

void fast_held_free(struct fast_held *held)
{
	for (size_t i = 0; i < held->count; i++) {
		free(held->packs[i].bytes);
	}
	free(held->packs);
	fast_batch_free(&held->batch);
	*held = (struct fast_held){0};
}
