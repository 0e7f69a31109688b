/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/fuzz/fuzz.h"

static void *scratch;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	/* libFuzzer saves the input only when it sees a crash. */
	require_aborts = true;
	return 0;
}

static void remove_scratch(void)
{
	scratch_teardown(&scratch);
}

const struct scratch *fuzz_scratch(void)
{
	if (scratch == NULL) {
		scratch_setup(&scratch);
		require(atexit(remove_scratch) == 0);
	}
	return scratch;
}

struct ldb_val fuzz_bytes(struct ldb_val *input, size_t length)
{
	struct ldb_val taken =
		fast_val(input->data, FAST_MIN(length, input->length));

	input->data += taken.length;
	input->length -= taken.length;
	return taken;
}

uint64_t fuzz_number(struct ldb_val *input, size_t length)
{
	struct ldb_val bytes = fuzz_bytes(input, length);
	uint64_t number = 0;

	fast_put((uint8_t *)&number, bytes.data, bytes.length);
	return le64toh(number);
}

bool fuzz_within(struct ldb_val part, struct ldb_val whole)
{
	uintptr_t offset = (uintptr_t)part.data - (uintptr_t)whole.data;

	return offset <= whole.length && part.length <= whole.length - offset;
}
