/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/support.h"

#include "ldb-fast/cache/cache.h"
#include "ldb-fast/store/entry_record.h"

#define MAX_VALUES 6

static TALLOC_CTX *mem_ctx;
static const struct fast_catalogue *catalogue;

static void add(struct ldb_message *msg, const char *name, struct ldb_val value)
{
	require(ldb_msg_add_value(msg, name, &value, NULL) == LDB_SUCCESS);
}

/* Allocates just the room, so that ASan sees an overrun. */
static struct ldb_val write_record(struct ldb_message *msg, size_t room)
{
	uint8_t *out = talloc_size(msg, room);

	return fast_val(out,
			fast_entry_record_write(out, room, msg, catalogue));
}

/* Where attribute i is kept. If in the record, its values must be msg's. */
static enum fast_place place_of(struct ldb_val record,
				const struct ldb_message *msg, uint32_t i)
{
	const struct ldb_message_element *el = &msg->elements[i];
	struct ldb_val values[MAX_VALUES];
	struct fast_field field;
	uint32_t count = 0;

	require(fast_entry_record_open(record, &count));
	assert_int_equal(count, msg->num_elements);
	assert_int_equal(fast_entry_record_hash(record, i),
			 fast_name(el->name).hash);
	require(fast_entry_record_field(record, i, &field));
	assert_string_equal(field.name, el->name);
	require(field.count ==
		(field.place == FAST_IN_RECORD ? el->num_values : 0));
	require(fast_field_values(&field, values));
	for (uint32_t n = 0; n < field.count; n++) {
		assert_true(fast_same(values[n], el->values[n]));
		assert_int_equal(values[n].data[values[n].length], '\0');
	}
	return field.place;
}

static struct ldb_message *random_message(uint64_t *seed)
{
	struct ldb_message *msg = ldb_msg_new(mem_ctx);

	for (size_t i = random_below(seed, 30); i > 0; i--) {
		const char *name = talloc_asprintf(msg, "attr%zu", i);

		for (size_t n = random_below(seed, MAX_VALUES); n > 0; n--) {
			size_t most = (size_t)1 << random_below(seed, 13);
			size_t length = random_below(seed, most);
			uint8_t *bytes = talloc_size(msg, length);

			random_fill(seed, bytes, length);
			add(msg, name, fast_val(bytes, length));
		}
	}
	return msg;
}

static void test_any_entry_comes_back_from_any_room(void **state)
{
	unsigned places[FAST_IN_STOCK + 1] = {0};
	unsigned refused = 0;
	uint64_t seed = 1;

	for (unsigned round = 0; round < 1000; round++) {
		struct ldb_message *msg = random_message(&seed);
		size_t room = random_below(&seed, FAST_CACHE_MAX_RECORD + 1);
		struct ldb_val record = write_record(msg, room);

		assert_true(record.length <= room);
		refused += record.length == 0;
		for (uint32_t i = 0; record.length > 0 && i < msg->num_elements;
		     i++) {
			places[place_of(record, msg, i)]++;
		}
		talloc_free(msg);
	}
	assert_true(refused > 0 && places[FAST_IN_STOCK] > 0);
	assert_true(places[FAST_IN_RECORD] > places[FAST_IN_STOCK]);
}

static void test_a_large_value_displaces_no_small_one(void **state)
{
	static const uint8_t photo[4000];
	struct ldb_message *msg = ldb_msg_new(mem_ctx);
	size_t whole = 0;

	add(msg, "photo", fast_val(photo, sizeof(photo)));
	add(msg, "cn", fast_text("Ann"));
	whole = write_record(msg, FAST_CACHE_MAX_RECORD).length;
	for (size_t room = whole - 1; room <= whole; room++) {
		struct ldb_val record = write_record(msg, room);

		assert_int_equal(place_of(record, msg, 0),
				 room == whole ? FAST_IN_RECORD
					       : FAST_IN_STOCK);
		assert_int_equal(place_of(record, msg, 1), FAST_IN_RECORD);
	}
}

static void test_secrets_and_descriptors_stay_out(void **state)
{
	struct ldb_message *msg = ldb_msg_new(mem_ctx);
	struct ldb_val record = {0};

	add(msg, "UNICODEPWD", fast_text("hidden"));
	add(msg, "nTSecurityDescriptor", fast_text("hidden"));
	record = write_record(msg, FAST_CACHE_MAX_RECORD);
	assert_int_equal(place_of(record, msg, 0), FAST_IN_STOCK);
	assert_int_equal(place_of(record, msg, 1), FAST_IN_STORE);
	assert_null(memmem(record.data, record.length, "hidden", 6));

	/* The store keeps a descriptor only for an entry that has just one. */
	add(msg, "nTSecurityDescriptor", fast_text("another"));
	record = write_record(msg, FAST_CACHE_MAX_RECORD);
	assert_int_equal(place_of(record, msg, 1), FAST_IN_RECORD);
}

static void test_a_cut_record_is_refused(void **state)
{
	struct ldb_message *msg = ldb_msg_new(mem_ctx);
	struct ldb_val record = {0};

	add(msg, "cn", fast_text("Ann"));
	add(msg, "cn", fast_text(""));
	record = write_record(msg, FAST_CACHE_MAX_RECORD);
	for (size_t length = 0; length <= record.length; length++) {
		struct ldb_val cut = fast_val(
			talloc_memdup(msg, record.data, length), length);
		struct ldb_val values[2];
		struct fast_field field;
		uint32_t count = 0;

		assert_int_equal(
			fast_entry_record_open(cut, &count) &&
				fast_entry_record_field(cut, 0, &field) &&
				fast_field_values(&field, values),
			length == record.length);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_any_entry_comes_back_from_any_room),
		cmocka_unit_test(test_a_large_value_displaces_no_small_one),
		cmocka_unit_test(test_secrets_and_descriptors_stay_out),
		cmocka_unit_test(test_a_cut_record_is_refused),
	};
	const struct fast_attr secret = {.name = fast_name("unicodePwd"),
					 .flags = FAST_ATTR_SECRET};
	const struct fast_fingerprints prints = {0};
	int failures = 0;

	mem_ctx = talloc_new(NULL);
	catalogue = fast_catalogue_parse(
		mem_ctx, fast_catalogue_format(mem_ctx, &prints, &secret, 1));
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	talloc_free(mem_ctx);
	return failures;
}
