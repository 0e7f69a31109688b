/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/block.h"

bool fast_block_open(struct fast_block *block, struct ldb_val bound,
		     struct ldb_val payload)
{
	size_t low_size = payload.length > 0 ? (size_t)payload.data[0] + 4 : 0;

	if (low_size == 0 || low_size > FAST_BOUND_MAX ||
	    low_size >= payload.length) {
		return false;
	}
	*block = (struct fast_block){
		.low = fast_bound_read(fast_val(payload.data + 1, low_size)),
		.high = fast_bound_read(bound),
		.next = payload.data + 1 + low_size,
		.end = payload.data + payload.length,
	};
	return fast_posting_compare(&block->low, &block->high) < 0;
}

/* A group is also cut where its count would overflow. */
static bool starts_group(const struct fast_posting *postings, size_t i)
{
	const struct fast_posting *p = &postings[i];

	return i % UINT16_MAX == 0 || p->len != p[-1].len ||
	       (p->key != p[-1].key && memcmp(p->key, p[-1].key, p->len) != 0);
}

size_t fast_block_cost(const struct fast_posting *postings, size_t i)
{
	return starts_group(postings, i) ? (size_t)postings[i].len + 7 : 4;
}

struct fast_run_writer fast_block_start(uint8_t *out,
					const struct fast_posting *low)
{
	*out++ = low->len;
	out += fast_bound_write(out, low).length;
	return (struct fast_run_writer){.at = out};
}

/* Returns the count of a run that can take another id under the key. */
static uint8_t *open_run(struct fast_run_writer *writer, struct ldb_val key)
{
	uint8_t *run = writer->last;

	if (run == NULL || !fast_same(fast_val(run + 1, run[0]), key) ||
	    fast_load16(run + 1 + key.length) == UINT16_MAX) {
		run = writer->last = writer->at;
		run[0] = (uint8_t)key.length;
		writer->at =
			fast_put16(fast_put(run + 1, key.data, key.length), 0);
	}
	return run + 1 + key.length;
}

void fast_run_write(struct fast_run_writer *writer, struct fast_id_run run)
{
	while (run.count > 0) {
		uint8_t *count = open_run(writer, run.key);
		const uint32_t had = fast_load16(count);
		const uint32_t more = FAST_MIN(run.count, UINT16_MAX - had);

		fast_put16(count, (uint16_t)(had + more));
		writer->at = fast_put(writer->at, run.ids, (size_t)more * 4);
		run.ids += (size_t)more * 4;
		run.count -= more;
	}
}

void fast_posting_write(struct fast_run_writer *writer,
			const struct fast_posting *posting)
{
	uint8_t *count = open_run(writer, fast_val(posting->key, posting->len));

	fast_put16(count, (uint16_t)(fast_load16(count) + 1));
	writer->at = fast_put32(writer->at, posting->id);
}
