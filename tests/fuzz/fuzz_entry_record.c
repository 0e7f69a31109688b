/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Whatever is read from a cached entry lies inside it, and ends in a NUL. */
#include "tests/fuzz/fuzz.h"

#include "ldb-fast/store/entry_record.h"

static void check_field(struct ldb_val record, const struct fast_field *field)
{
	struct ldb_val *values = NULL;

	require(field->place <= FAST_IN_STOCK);
	require(fuzz_within(fast_val(field->name, strlen(field->name) + 1),
			    record));
	/* The caller allocates by the count, so it must be modest. */
	require(field->count < record.length);
	values = talloc_array(NULL, struct ldb_val, field->count);
	if (fast_field_values(field, values)) {
		for (uint32_t i = 0; i < field->count; i++) {
			require(fuzz_within(values[i], record));
			require(values[i].data[values[i].length] == '\0');
		}
	}
	talloc_free(values);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ldb_val record = fast_val(data, size);
	uint32_t count = 0;

	if (!fast_entry_record_open(record, &count)) {
		return 0;
	}
	for (uint32_t i = 0; i < count; i++) {
		struct fast_field field;

		if (fast_entry_record_field(record, i, &field)) {
			check_field(record, &field);
		}
	}
	return 0;
}
