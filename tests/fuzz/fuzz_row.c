/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Whatever parses as a row is written back as the same bytes. */
#include "tests/fuzz/fuzz.h"

#include "ldb-fast/store/records.h"

#define EDITS 2

static void check(struct ldb_val payload)
{
	struct ldb_val again = {0};
	struct fast_row row = {0};

	if (!fast_row_parse(payload, &row)) {
		return;
	}
	require(fuzz_within(fast_val(row.guid, FAST_GUID_SIZE), payload));
	require(strlen((const char *)row.fold.data) <= row.fold.length);
	again = fast_row_format(NULL, &row);
	require(again.length == payload.length);
	if ((row.flags & FAST_ROW_HAS_GUID) == 0) {
		memcpy(again.data + (row.guid - payload.data), row.guid,
		       FAST_GUID_SIZE);
	}
	require(fast_same(again, payload));
	talloc_free(again.data);
}

/* Random bytes are seldom a row, so also make one and spoil it a little. */
static void check_made(struct ldb_val input)
{
	struct fast_row row = {.version = fuzz_number(&input, 2)};
	struct ldb_val *fields[] = {&row.key, &row.sid, &row.class_name,
				    &row.dn, &row.fold};
	struct ldb_val payload = {0};

	for (size_t i = 0; i < FAST_ARRAY_SIZE(fields); i++) {
		*fields[i] = fuzz_bytes(&input, fuzz_number(&input, 1) % 8);
	}
	payload = fast_row_format(NULL, &row);
	require(fast_row_parse(payload, &row));
	for (unsigned i = 0; i < EDITS; i++) {
		size_t at = fuzz_number(&input, 1) % payload.length;

		payload.data[at] ^= (uint8_t)fuzz_number(&input, 1);
		check(payload);
	}
	talloc_free(payload.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check(fast_val(data, size));
	check_made(fast_val(data, size));
	return 0;
}
