/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/store_support.h"

#define MAX_POSTINGS 70000

static const struct fast_posting lowest = {0};
static const struct fast_posting highest = {
	.key = (const uint8_t *)"\xff", .len = 1, .id = UINT32_MAX};
static struct fast_posting postings[MAX_POSTINGS];

static struct fast_posting posting(unsigned key, uint32_t id)
{
	struct ldb_val text = model_key(key);

	return (struct fast_posting){
		.key = text.data, .len = (uint8_t)text.length, .id = id};
}

/* Allocates just what fast_block_cost() asks for, so ASan sees an overrun. */
static struct ldb_val write_block(const struct fast_posting *low, size_t count)
{
	size_t size = (size_t)low->len + 5;
	struct fast_run_writer writer = {0};
	struct ldb_val payload = {0};

	for (size_t i = 0; i < count; i++) {
		size += fast_block_cost(postings, i);
	}
	payload = fast_val(malloc(size), size);
	writer = fast_block_start(payload.data, low);
	for (size_t i = 0; i < count; i++) {
		fast_posting_write(&writer, &postings[i]);
	}
	assert_int_equal(writer.at - payload.data, size);
	return payload;
}

/* How many of the postings the bytes hold, or -1 if they are no block. */
static long read_block(struct ldb_val payload, const struct fast_posting *low)
{
	uint8_t bound[FAST_BOUND_MAX];
	struct fast_block block;
	struct fast_id_run run;
	long count = 0;

	if (!fast_block_open(&block, fast_bound_write(bound, &highest),
			     payload)) {
		return -1;
	}
	assert_int_equal(fast_posting_compare(&block.low, low), 0);
	assert_int_equal(fast_posting_compare(&block.high, &highest), 0);
	while (fast_block_next(&block, &run)) {
		for (size_t i = 0; i < run.count; i++) {
			const struct fast_posting *p = &postings[count++];

			assert_true(
				fast_same(run.key, fast_val(p->key, p->len)));
			assert_int_equal(fast_load32(run.ids + i * 4), p->id);
		}
	}
	return block.next == block.end ? count : -1;
}

static void test_what_is_written_is_read(void **state)
{
	uint64_t seed = 1;

	for (size_t count = 0; count < 200; count++) {
		unsigned key = (unsigned)random_below(&seed, 12);
		struct fast_posting low = posting(key, 0);
		struct ldb_val payload = {0};

		for (size_t i = 0; i < count; i++) {
			key += key + 1 < MODEL_KEYS &&
			       random_below(&seed, 5) == 0;
			postings[i] = posting(key, (uint32_t)i / 2 + 1);
		}
		payload = write_block(&low, count);
		assert_int_equal(read_block(payload, &low), count);
		free(payload.data);
	}
}

static void test_a_group_may_outgrow_its_count(void **state)
{
	struct ldb_val payload = {0};

	for (size_t i = 0; i < MAX_POSTINGS; i++) {
		postings[i] = posting(3, 7);
	}
	payload = write_block(&lowest, MAX_POSTINGS);
	assert_int_equal(read_block(payload, &lowest), MAX_POSTINGS);
	free(payload.data);
}

/* A cut between runs is for the checksum to notice. */
static void test_a_cut_inside_a_group_is_noticed(void **state)
{
	const uint32_t runs = 6;
	struct ldb_val payload = {0};
	unsigned whole = 0;

	for (uint32_t i = 0; i < runs * 3; i++) {
		postings[i] = posting(i / 3, i + 1);
	}
	payload = write_block(&lowest, runs * 3);
	for (size_t length = 1; length < payload.length; length++) {
		uint8_t *cut = memcpy(malloc(length), payload.data, length);

		whole += read_block(fast_val(cut, length), &lowest) >= 0;
		free(cut);
	}
	assert_int_equal(whole, runs);
	assert_int_equal(read_block(fast_val(NULL, 0), &lowest), -1);
	free(payload.data);
}

static void test_bounds_must_ascend(void **state)
{
	struct ldb_val payload = write_block(&highest, 0);

	assert_int_equal(read_block(payload, &highest), -1);
	free(payload.data);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_what_is_written_is_read),
		cmocka_unit_test(test_a_group_may_outgrow_its_count),
		cmocka_unit_test(test_a_cut_inside_a_group_is_noticed),
		cmocka_unit_test(test_bounds_must_ascend),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
