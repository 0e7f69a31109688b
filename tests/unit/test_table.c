/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/support.h"

#include "ldb-fast/util/table.h"

#define KEYS 5000
#define KEY_MAX 64

/* Key 0 is empty. Others differ in length alone, or in a byte after NULs. */
static size_t make_key(uint8_t key[KEY_MAX], unsigned number)
{
	size_t length = number % KEY_MAX;

	memset(key, 0, KEY_MAX);
	if (number >= KEY_MAX) {
		length = length == 0 ? KEY_MAX : length;
		key[length - 1] = (uint8_t)(number / KEY_MAX);
	}
	return length;
}

static uint64_t *add(struct fast_table *table, unsigned number)
{
	uint8_t key[KEY_MAX];
	size_t length = make_key(key, number);

	return fast_table_add(table, key, length, sizeof(uint64_t));
}

static uint64_t *find(const struct fast_table *table, unsigned number)
{
	uint8_t key[KEY_MAX];
	size_t length = make_key(key, number);

	return fast_table_find(table, key, length);
}

static void test_items_keep_their_place_and_order(void **state)
{
	static uint64_t *values[KEYS];
	struct fast_table table = {0};
	unsigned seen = 0;

	for (unsigned i = 0; i < KEYS; i++) {
		assert_null(find(&table, i));
		values[i] = add(&table, i);
		require(values[i] != NULL);
		assert_int_equal(*values[i], 0);
		*values[i] = ~(uint64_t)i;
	}
	for (struct fast_item *item = table.first; item != NULL;
	     item = item->next, seen++) {
		uint8_t key[KEY_MAX];

		assert_ptr_equal(item->value, values[seen]);
		assert_ptr_equal(find(&table, seen), values[seen]);
		assert_int_equal(*values[seen], ~(uint64_t)seen);
		assert_int_equal(item->key_len, make_key(key, seen));
		assert_memory_equal(item->key, key, item->key_len);
		assert_int_equal(item->key[item->key_len], '\0');
	}
	assert_int_equal(seen, KEYS);
	assert_int_equal(table.count, KEYS);

	fast_table_free(&table);
	assert_null(find(&table, 1));
	assert_null(table.first);
}

static void test_a_failed_addition_loses_nothing_else(void **state)
{
	const unsigned keys = 20; /* enough to make the table grow */

	for (unsigned nth = 1; nth <= keys + 2; nth++) {
		struct fast_table table = {0};
		unsigned failed = keys;

		inject("alloc", nth);
		for (unsigned i = 0; i < keys; i++) {
			failed = add(&table, i) == NULL ? i : failed;
		}
		assert_int_equal(table.count, keys - 1);
		for (unsigned i = 0; i < keys; i++) {
			assert_int_equal(find(&table, i) == NULL, i == failed);
		}
		fast_table_free(&table);
	}
	inject(NULL, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_items_keep_their_place_and_order),
		cmocka_unit_test(test_a_failed_addition_loses_nothing_else),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
