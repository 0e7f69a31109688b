/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Whatever bytes the cache has for an attribute, its values end in a NUL. */
#include "tests/fuzz/fuzz.h"

#include "ldb-fast/store/large_values.h"
#include "tests/unit/cache_support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct fast_large large = {.key.id = 1};
	struct ldb_val input = fast_val(data, size);
	struct fast_excerpt excerpt = {.detail = FAST_AS_STORED};
	TALLOC_CTX *mem_ctx = talloc_new(NULL);
	struct ldb_message_element el = {0};

	if (large.cache == NULL) {
		large.cache = cache_open(fuzz_scratch(), MIB);
	}
	excerpt.first = (uint32_t)fuzz_number(&input, 1);
	excerpt.last = (uint32_t)fuzz_number(&input, 1) - 1;
	large.key.version++;
	fast_parts_put(
		&(struct fast_parts){.cache = large.cache, .key = large.key},
		input.data, input.length);
	if (fast_large_get(mem_ctx, &large, &excerpt, &el)) {
		for (unsigned i = 0; i < el.num_values; i++) {
			require(el.values[i].length < size);
			require(el.values[i].data[el.values[i].length] == '\0');
		}
	}
	talloc_free(mem_ctx);
	return 0;
}
