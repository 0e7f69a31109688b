/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Attributes that are kept in the cache's parts. */
#include "tests/unit/cache_support.h"

#include "ldb-fast/cache/layout.h"
#include "ldb-fast/store/large_values.h"

#define COUNT 300
#define LENGTH 200
#define PARTS 4 /* that those take */
#define GUID "<GUID=00112233-4455-6677-8899-aabbccddeeff>;"

static uint8_t bytes[COUNT][LENGTH];
static struct ldb_val values[COUNT];
static const struct ldb_message_element many = {.num_values = COUNT,
						.values = values};

static struct fast_large put_many(void **state, size_t cache_size)
{
	const struct fast_large large = {
		.cache = cache_open(*state, cache_size), .key = {5, 6, 7}};

	fast_large_put(&large, FAST_AS_STORED, &many);
	return large;
}

/* True on a hit, which must be right. */
static bool has(const struct fast_large *large, uint32_t first, uint32_t last)
{
	const struct fast_excerpt excerpt = {FAST_AS_STORED, first, last};
	TALLOC_CTX *mem_ctx = talloc_new(NULL);
	struct ldb_message_element el = {0};
	const bool hit = fast_large_get(mem_ctx, large, &excerpt, &el);

	require(!hit || el.num_values == FAST_MIN(last, COUNT - 1U) + 1);
	for (unsigned i = 0; hit && i < el.num_values; i++) {
		require(fast_same(el.values[i],
				  i < first ? fast_text("") : values[i]));
	}
	talloc_free(mem_ctx);
	return hit;
}

static void test_a_range_reads_only_its_parts(void **state)
{
	const struct fast_large large = put_many(state, 8 * MIB);
	uint64_t seed = 1;

	assert_true(has(&large, 0, UINT32_MAX));
	assert_int_equal(cache_stats(large.cache).hits, PARTS);
	assert_true(has(&large, COUNT - 2, COUNT));
	assert_int_equal(cache_stats(large.cache).hits, PARTS + 2);
	for (unsigned i = 0; i < 300; i++) {
		const uint32_t first = (uint32_t)random_below(&seed, COUNT + 9);

		assert_true(has(&large, first,
				first + (uint32_t)random_below(&seed, 200)));
	}
	fast_cache_close(large.cache);
}

static void test_only_the_exact_name_hits(void **state)
{
	struct fast_large large = put_many(state, 8 * MIB);
	const struct fast_large others[] = {
		{large.cache, {4, 6, 7}, 0, false},
		{large.cache, {5, 7, 7}, 0, false},
		{large.cache, {5, 6, 8}, 0, false},
		{large.cache, {5, 6, 7}, 1, false},
	};

	for (size_t i = 0; i < FAST_ARRAY_SIZE(others); i++) {
		assert_false(has(&others[i], 0, COUNT));
	}
	fast_cache_clear(large.cache);
	assert_false(has(&large, 0, COUNT));
	fast_cache_close(large.cache);
}

static void test_any_evicted_part_is_a_miss(void **state)
{
	const struct fast_large large = put_many(state, 8 * MIB);
	unsigned starts_found = 0;
	unsigned parts = 0;

	for (size_t i = 0; i < large.cache->slot_count[1]; i++) {
		_Atomic uint64_t *slot =
			cache_slot(large.cache, CACHE_PART_ID | (uint32_t)i);

		if (slot != NULL && atomic_exchange(slot, 0) != 0) {
			parts++;
			assert_false(has(&large, 0, COUNT));
			starts_found += has(&large, 0, 9);
			fast_large_put(&large, FAST_AS_STORED, &many);
			assert_true(has(&large, 0, COUNT));
		}
	}
	assert_int_equal(parts, PARTS);
	assert_int_equal(starts_found, PARTS - 1);
	fast_cache_close(large.cache);
}

static void test_a_new_version_takes_the_old_ones_room(void **state)
{
	struct fast_large large = put_many(state, 8 * MIB);
	const uint64_t used = cache_stats(large.cache).used;

	while (large.key.version++ < 100) {
		fast_large_put(&large, FAST_AS_STORED, &many);
		assert_true(has(&large, 0, COUNT));
	}
	assert_int_equal(cache_stats(large.cache).used, used);
	fast_cache_close(large.cache);
}

static void test_a_scan_stops_at_a_quarter(void **state)
{
	const struct fast_large hot = put_many(state, 2 * MIB);
	struct fast_large scanned = hot;

	assert_int_equal(cache_put_range(hot.cache, 1, 100, false), 100);
	scanned.scan = true;
	while (scanned.key.id++ < 100) {
		fast_large_put(&scanned, FAST_AS_STORED, &many);
	}
	assert_in_range(cache_stats(hot.cache).used, MIB / 2,
			MIB / 2 + sizeof(bytes) + 9000);
	assert_true(has(&hot, 0, COUNT));
	assert_int_equal(cache_has_range(hot.cache, 1, 100, false), 100);
	fast_cache_close(hot.cache);
}

static void test_nothing_takes_over_a_quarter(void **state)
{
	const struct fast_large large = put_many(state, MIB / 8);

	assert_false(has(&large, 0, 0));
	assert_int_equal(cache_stats(large.cache).used, 0);
	fast_cache_close(large.cache);
}

static void test_only_shortened_values_may_be_very_many(void **state)
{
	static struct ldb_val more[COUNT * 2];
	const struct ldb_message_element el = {.num_values = COUNT * 2,
					       .values = more};
	const struct fast_large large = {.cache = cache_open(*state, 8 * MIB),
					 .key = {5, 6, 7}};

	memcpy(more, values, sizeof(values));
	memcpy(more + COUNT, values, sizeof(values));
	fast_large_put(&large, FAST_AS_STORED, &el);
	assert_int_equal(cache_stats(large.cache).used, 0);
	fast_large_put(&large, FAST_PLAIN_LINKS, &el);
	assert_true(cache_stats(large.cache).used > 2 * sizeof(bytes));
	fast_cache_close(large.cache);
}

static void test_a_difference_is_found(void **state)
{
	const struct fast_large large = put_many(state, 8 * MIB);

	assert_true(fast_large_agrees(&large, &many));
	bytes[COUNT / 2][0] ^= 1;
	assert_false(fast_large_agrees(&large, &many));
	fast_cache_close(large.cache);
}

static void test_links_are_shortened_unless_they_take_parsing(void **state)
{
	static const char *const links[][FAST_DETAILS] = {
		{GUID "<RMD_FLAGS=0>;<SID=S-1-5>;CN=a", GUID "<SID=S-1-5>;CN=a",
		 "CN=a"},
		{GUID "<RMD_FLAGS=1>;CN=b", NULL, NULL},
		{GUID "<RMD_FLAGS=0>;CN=\\>", GUID "<RMD_FLAGS=0>;CN=\\>",
		 GUID "<RMD_FLAGS=0>;CN=\\>"},
		{"CN=d", "CN=d", "CN=d"},
	};
	const struct fast_large large = put_many(state, 8 * MIB);
	struct ldb_val stored[FAST_ARRAY_SIZE(links)];
	const struct ldb_message_element el = {
		.num_values = FAST_ARRAY_SIZE(links), .values = stored};
	TALLOC_CTX *mem_ctx = talloc_new(NULL);

	for (unsigned i = 0; i < el.num_values; i++) {
		stored[i] = fast_text(links[i][FAST_AS_STORED]);
	}
	for (unsigned detail = 0; detail < FAST_DETAILS; detail++) {
		const struct fast_excerpt all = {detail, 0, UINT32_MAX};
		struct ldb_message_element got = {0};
		unsigned count = 0;

		fast_large_put(&large, detail, &el);
		require(fast_large_get(mem_ctx, &large, &all, &got));
		for (unsigned i = 0; i < el.num_values; i++) {
			if (links[i][detail] != NULL) {
				assert_string_equal(got.values[count++].data,
						    links[i][detail]);
			}
		}
		assert_int_equal(got.num_values, count);
	}
	talloc_free(mem_ctx);
	fast_cache_close(large.cache);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_a_range_reads_only_its_parts),
		scratch_test(test_only_the_exact_name_hits),
		scratch_test(test_any_evicted_part_is_a_miss),
		scratch_test(test_a_new_version_takes_the_old_ones_room),
		scratch_test(test_a_scan_stops_at_a_quarter),
		scratch_test(test_nothing_takes_over_a_quarter),
		scratch_test(test_only_shortened_values_may_be_very_many),
		scratch_test(test_a_difference_is_found),
		scratch_test(test_links_are_shortened_unless_they_take_parsing),
	};
	uint64_t seed = 1;

	for (unsigned i = 0; i < COUNT; i++) {
		random_fill(&seed, bytes[i], LENGTH);
		values[i] = fast_val(bytes[i], LENGTH);
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
