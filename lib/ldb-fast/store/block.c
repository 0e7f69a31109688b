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

uint8_t *fast_groups_write(uint8_t *at, const struct fast_posting *postings,
			   size_t count)
{
	size_t i = 0;

	while (i < count) {
		uint8_t *count_at = NULL;
		size_t first = i;

		*at++ = postings[i].len;
		count_at = fast_put(at, postings[i].key, postings[i].len);
		at = count_at + 2;
		do {
			at = fast_put32(at, postings[i++].id);
		} while (i < count && !starts_group(postings, i));
		fast_put16(count_at, (uint16_t)(i - first));
	}
	return at;
}

struct ldb_val fast_block_write(uint8_t *out, const struct fast_posting *low,
				const struct fast_posting *postings,
				size_t count)
{
	uint8_t *at = out;

	*at++ = low->len;
	at += fast_bound_write(at, low).length;
	at = fast_groups_write(at, postings, count);
	return fast_val(out, (size_t)(at - out));
}
