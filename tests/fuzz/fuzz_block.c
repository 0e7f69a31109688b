/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The input is a bound's length, the bound, and a block. */
#include "tests/fuzz/fuzz.h"

#include "ldb-fast/store/block.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ldb_val payload = fast_val(data, size);
	struct ldb_val bound = fuzz_bytes(&payload, fuzz_number(&payload, 1));
	struct fast_block block;
	struct fast_id_run run;

	if (!fast_block_open(&block, bound, payload)) {
		return 0;
	}
	require(fuzz_within(fast_val(block.low.key, block.low.len), payload));
	require(fuzz_within(fast_val(block.high.key, block.high.len), bound));
	require(fast_posting_compare(&block.high, &block.low) > 0);
	while (fast_block_next(&block, &run)) {
		require(run.key.length <= FAST_KEY_MAX);
		require(fuzz_within(run.key, payload));
		require(fuzz_within(fast_val(run.ids, (size_t)run.count * 4),
				    payload));
	}
	require(block.next <= block.end);
	return 0;
}
