/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/store_support.h"

#include "ldb-fast/store/keys.h"

static struct fast_row sample_row(void)
{
	return (struct fast_row){
		.commit = 3,
		.descriptor_hash = UINT64_MAX - 1,
		.descriptor = 7,
		.flags = FAST_ROW_HAS_GUID | FAST_ROW_DELETED,
		.version = UINT64_C(1) << 40,
		.guid = (const uint8_t *)"0123456789abcdef",
		.key = fast_val("GUID=\0\1\0", 8),
		.class_name = fast_text("user"),
		.dn = fast_text("CN=Ann,DC=x"),
		.fold = fast_text("CN=ANN,DC=X"),
	};
}

static void test_a_row_comes_back_from_the_store(void **state)
{
	struct fast_env *env = store_create(*state);
	struct fast_txn *txn = store_begin(env, true);
	struct fast_row put = sample_row();
	struct ldb_val payload = fast_row_format(NULL, &put);
	struct fast_row got = {0};

	assert_true(fast_record_put(txn, 5, payload));
	assert_true(fast_row_get(txn, 5, &got));
	assert_int_equal(got.id, 5);
	assert_int_equal(got.commit, put.commit);
	assert_int_equal(got.descriptor_hash, put.descriptor_hash);
	assert_int_equal(got.descriptor, put.descriptor);
	assert_int_equal(got.flags, put.flags);
	assert_int_equal(got.version, put.version);
	assert_memory_equal(got.guid, put.guid, FAST_GUID_SIZE);
	assert_true(fast_same(got.key, put.key));
	assert_true(fast_same(got.sid, put.sid));
	assert_true(fast_same(got.class_name, put.class_name));
	assert_true(fast_same(got.fold, put.fold));
	assert_string_equal((const char *)got.dn.data, "CN=Ann,DC=x");
	talloc_free(payload.data);
	fast_txn_end(txn);
	fast_env_close(env, true);
}

static void test_a_missing_row_is_damage_unless_guessed(void **state)
{
	struct fast_env *env = store_create(*state);
	struct fast_txn *txn = store_begin(env, true);
	struct fast_row row = sample_row();
	struct ldb_val payload = fast_row_format(NULL, &row);
	struct fast_meta meta;

	assert_true(fast_record_put(txn, 5, payload));
	assert_true(fast_record_delete(txn, 5));
	assert_true(fast_record_put(txn, FAST_ID_LIMIT + 1, payload));
	assert_false(fast_row_peek(txn, 0, &row));
	assert_false(fast_row_peek(txn, 5, &row));
	assert_false(fast_row_peek(txn, FAST_ID_LIMIT + 1, &row));
	assert_true(fast_meta_get(txn, &meta));

	assert_false(fast_row_get(txn, 5, &row));
	assert_false(fast_meta_get(txn, &meta));
	assert_true(fast_env_is_damage(fast_txn_commit(txn)));
	talloc_free(payload.data);
	fast_env_close(env, true);
}

static void test_a_row_must_fill_its_bytes(void **state)
{
	struct fast_row row = sample_row();
	struct ldb_val payload = fast_row_format(NULL, &row);

	for (size_t length = 1; length < payload.length + 4; length++) {
		uint8_t *copy = calloc(1, length);

		fast_put(copy, payload.data, FAST_MIN(length, payload.length));
		assert_int_equal(fast_row_parse(fast_val(copy, length), &row),
				 length == payload.length);
		free(copy);
	}
	talloc_free(payload.data);
}

static void test_another_format_is_refused(void **state)
{
	struct fast_env *env = store_create(*state);

	for (unsigned shorter = 0; shorter < 2; shorter++) {
		struct fast_meta meta = {.format = FAST_FORMAT + !shorter};
		struct fast_txn *txn = store_begin(env, true);

		assert_true(fast_record_put(
			txn, 0, fast_val(&meta, sizeof(meta) - shorter)));
		assert_false(fast_meta_get(txn, &meta));
		assert_int_equal(fast_txn_commit(txn), MDB_VERSION_MISMATCH);
	}
	fast_env_close(env, true);
}

static void test_keys_tell_texts_of_any_length_apart(void **state)
{
	uint8_t text[2 * FAST_KEY_MAX];
	struct fast_key keys[3];
	struct ldb_val last = {0};

	memset(text, 0xff, sizeof(text));
	fast_key_attribute(&keys[2], 1, FAST_INDEX_VALUE, fast_val(text, 1));
	last = fast_key_last(&keys[2]);
	for (size_t length = 1; length <= sizeof(text); length++) {
		struct ldb_val made[2];

		for (unsigned i = 0; i < 2; i++) {
			text[length - 1] = (uint8_t)(0xfe + i);
			made[i] = fast_key_attribute(&keys[i], 1,
						     FAST_INDEX_VALUE,
						     fast_val(text, length));
		}
		assert_false(fast_same(made[0], made[1]));
		assert_true(fast_compare(made[1].data, made[1].length,
					 last.data, last.length) < 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_a_row_comes_back_from_the_store),
		scratch_test(test_a_missing_row_is_damage_unless_guessed),
		cmocka_unit_test(test_a_row_must_fill_its_bytes),
		scratch_test(test_another_format_is_refused),
		cmocka_unit_test(test_keys_tell_texts_of_any_length_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
