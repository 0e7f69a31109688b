/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Any base gets stock's answer, in each scope. The first byte picks the filter.
 * If it is below "a" the rest is the base, and otherwise edits to a stored DN.
 */
#include "tests/fuzz/awkward.h"

#define EDITS_MAX 4

static const char *const filters[] = {"(objectClass=*)", "(objectClass=top)",
				      "(cn=ann)"};

static const char *edited_dn(TALLOC_CTX *mem_ctx, struct ldb_val input)
{
	const struct ldb_message *msg = awkward_entry(fuzz_number(&input, 1));
	struct ldb_val dn = fast_text(ldb_dn_get_linearized(msg->dn));

	for (int i = 0; i < EDITS_MAX; i++) {
		dn = awkward_edit(mem_ctx, dn, &input);
	}
	return (const char *)dn.data;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const attrs[] = {"distinguishedName", NULL};
	const struct directory *directory = awkward_directory();
	struct ldb_val input = fast_val(data, size);
	const uint64_t choice = fuzz_number(&input, 1);
	struct query query = {.attrs = attrs};

	query.tree = ldb_parse_tree(NULL,
				    filters[choice % FAST_ARRAY_SIZE(filters)]);
	require(query.tree != NULL);
	query.base = choice < 'a' ? talloc_strndup(query.tree,
						   (const char *)input.data,
						   input.length)
				  : edited_dn(query.tree, input);
	for (query.scope = LDB_SCOPE_BASE; query.scope <= LDB_SCOPE_SUBTREE;
	     query.scope++) {
		directory_compare(directory, &query);
	}
	talloc_free(query.tree);
	return 0;
}
