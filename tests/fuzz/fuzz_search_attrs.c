/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Any list of attributes gets stock's answer, from the fast path. Each name
 * ends with a comma. A byte from 0x80 up stands for a stored attribute's name.
 */
#include "tests/fuzz/awkward.h"

#define NAMES_MAX 300

static const char *take_name(TALLOC_CTX *mem_ctx, struct ldb_val *input)
{
	const uint8_t *comma = memchr(input->data, ',', input->length);
	struct ldb_val name = {0};

	if (input->data[0] >= 0x80) {
		const struct ldb_message *msg =
			awkward_entry(fuzz_number(input, 1));
		const size_t n = fuzz_number(input, 1) % msg->num_elements;

		name = awkward_edit(mem_ctx, fast_text(msg->elements[n].name),
				    input);
		return (const char *)name.data;
	}
	name = fuzz_bytes(input, comma != NULL ? (size_t)(comma - input->data)
					       : input->length);
	fuzz_bytes(input, 1);
	return talloc_strndup(mem_ctx, (const char *)name.data, name.length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct directory *directory = awkward_directory();
	const uint64_t before = directory_answered(directory);
	struct ldb_val input = fast_val(data, size);
	const char *attrs[NAMES_MAX + 1] = {0};
	struct query query = {ROOT, LDB_SCOPE_SUBTREE,
			      ldb_parse_tree(NULL, "(cn=*)"), attrs};

	for (size_t i = 0; i < NAMES_MAX && input.length > 0; i++) {
		attrs[i] = take_name(query.tree, &input);
	}
	directory_compare(directory, &query);
	query.base = "cn=group," ROOT;
	query.scope = LDB_SCOPE_BASE;
	directory_compare(directory, &query);
	require(directory_answered(directory) == before + 2);
	talloc_free(query.tree);
	return 0;
}
