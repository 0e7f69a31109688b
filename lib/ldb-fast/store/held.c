/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/held.h"

#include <stdlib.h>

struct fast_run {
	uint8_t *bytes;
	size_t size;
	struct fast_block rest;
	struct fast_group group; /* what is left of it */
};

bool fast_held_pack(struct fast_held *held)
{
	struct fast_batch *batch = &held->batch;
	struct fast_run *runs = NULL;
	uint8_t *bytes = NULL;
	size_t size = 0;

	fast_batch_settle(batch);
	if (batch->failed || batch->count == 0) {
		return !batch->failed;
	}
	runs = reallocarray(held->runs, held->count + 1, sizeof(*runs));
	if (runs == NULL) {
		return false;
	}
	held->runs = runs;
	for (size_t i = 0; i < batch->count; i++) {
		size += fast_block_cost(batch->postings, i);
	}
	bytes = malloc(size);
	if (bytes == NULL) {
		return false;
	}
	fast_groups_write(bytes, batch->postings, batch->count);
	runs[held->count++] = (struct fast_run){.bytes = bytes, .size = size};
	held->bytes += size;
	fast_batch_clear(batch);
	return true;
}

/* Ids rise from run to run, so postings come out in order within a key too. */
static bool precedes(const struct fast_run *a, const struct fast_run *b)
{
	const struct fast_group *x = &a->group;
	const struct fast_group *y = &b->group;
	int order = fast_compare(x->key.data, x->key.length, y->key.data,
				 y->key.length);

	return order != 0 ? order < 0
			  : fast_load32(x->ids) < fast_load32(y->ids);
}

static void swap(struct fast_run *a, struct fast_run *b)
{
	struct fast_run was = *a;

	*a = *b;
	*b = was;
}

static void sink(struct fast_held *held, size_t at)
{
	struct fast_run *runs = held->runs;

	for (size_t child = at * 2 + 1; child < held->live;
	     child = at * 2 + 1) {
		if (child + 1 < held->live &&
		    precedes(&runs[child + 1], &runs[child])) {
			child++;
		}
		if (!precedes(&runs[child], &runs[at])) {
			return;
		}
		swap(&runs[at], &runs[child]);
		at = child;
	}
}

void fast_held_rewind(struct fast_held *held)
{
	held->live = held->count;
	for (size_t i = held->count; i-- > 0;) {
		struct fast_run *run = &held->runs[i];

		run->rest.next = run->bytes;
		run->rest.end = run->bytes + run->size;
		fast_block_next(&run->rest, &run->group);
		sink(held, i);
	}
}

void fast_held_take(struct fast_held *held, size_t count,
		    const struct fast_ids *removed, struct fast_batch *out)
{
	for (; count > 0 && held->live > 0; count--) {
		struct fast_run *run = held->runs;
		struct fast_group *group = &run->group;
		uint32_t id = fast_load32(group->ids);

		if (removed == NULL) {
			fast_batch_add(out, group->key, id, 1);
		} else if (fast_ids_has(removed, id)) {
			fast_batch_add(out, group->key, id, -1);
		}
		group->ids += sizeof(id);
		if (--group->count > 0) {
			continue;
		}
		if (!fast_block_next(&run->rest, group)) {
			swap(run, &held->runs[--held->live]);
		}
		sink(held, 0);
	}
}

void fast_held_free(struct fast_held *held)
{
	for (size_t i = 0; i < held->count; i++) {
		free(held->runs[i].bytes);
	}
	free(held->runs);
	fast_batch_free(&held->batch);
	*held = (struct fast_held){0};
}
