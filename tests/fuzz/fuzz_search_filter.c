/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Any filter gets stock's answer. An input that starts with "(" is its text.
 * Any other builds a tree, as an LDAP request does, from the stored values.
 */
#include "tests/fuzz/awkward.h"

#include "ldb-fast/samba/oids.h"

#define DEPTH_MAX 4
#define PARTS_MAX 4

static const enum ldb_parse_op operations[] = {
	LDB_OP_EQUALITY, LDB_OP_SUBSTRING, LDB_OP_GREATER,  LDB_OP_LESS,
	LDB_OP_PRESENT,	 LDB_OP_APPROX,	   LDB_OP_EXTENDED, LDB_OP_AND,
	LDB_OP_OR,	 LDB_OP_NOT,
};
#define LEAF_OPERATIONS 7

static const char *const rules[] = {
	LDB_OID_COMPARATOR_AND,
	LDB_OID_COMPARATOR_OR,
	FAST_OID_ALWAYS_FALSE,
	FAST_OID_IN_CHAIN,
	"1.2.3",
};

static const struct ldb_message_element *pick_element(struct ldb_val *input)
{
	const struct ldb_message *msg = awkward_entry(fuzz_number(input, 1));

	return &msg->elements[fuzz_number(input, 1) % msg->num_elements];
}

static struct ldb_val pick_value(TALLOC_CTX *mem_ctx,
				 const struct ldb_message_element *el,
				 struct ldb_val *input)
{
	const uint64_t choice = fuzz_number(input, 1);

	if (choice >= 224) {
		el = pick_element(input);
	}
	return awkward_edit(mem_ctx, el->values[choice % el->num_values],
			    input);
}

static void build_substring(struct ldb_parse_tree *tree,
			    const struct ldb_message_element *el,
			    struct ldb_val *input)
{
	const uint64_t shape = fuzz_number(input, 1);
	const unsigned count = 1 + shape / 4 % PARTS_MAX;
	struct ldb_val *values = talloc_array(tree, struct ldb_val, count);
	struct ldb_val **chunks =
		talloc_zero_array(tree, struct ldb_val *, count + 1);

	require(values != NULL && chunks != NULL);
	for (unsigned i = 0; i < count; i++) {
		values[i] = pick_value(tree, el, input);
		chunks[i] = &values[i];
	}
	tree->u.substring.attr = el->name;
	tree->u.substring.start_with_wildcard = (shape & 1) != 0;
	tree->u.substring.end_with_wildcard = (shape & 2) != 0;
	tree->u.substring.chunks = chunks;
}

static void build_term(struct ldb_parse_tree *tree, struct ldb_val *input)
{
	const struct ldb_message_element *el = pick_element(input);

	switch (tree->operation) {
	case LDB_OP_PRESENT:
		tree->u.present.attr = el->name;
		break;
	case LDB_OP_SUBSTRING:
		build_substring(tree, el, input);
		break;
	case LDB_OP_EQUALITY:
		tree->u.equality.attr = el->name;
		tree->u.equality.value = pick_value(tree, el, input);
		break;
	case LDB_OP_EXTENDED:
		tree->u.extended.attr = el->name;
		tree->u.extended.rule_id =
			rules[fuzz_number(input, 1) % FAST_ARRAY_SIZE(rules)];
		tree->u.extended.value = pick_value(tree, el, input);
		break;
	default:
		tree->u.comparison.attr = el->name;
		tree->u.comparison.value = pick_value(tree, el, input);
	}
}

static struct ldb_parse_tree *build(TALLOC_CTX *mem_ctx, struct ldb_val *input,
				    unsigned depth)
{
	struct ldb_parse_tree *tree =
		talloc_zero(mem_ctx, struct ldb_parse_tree);
	const size_t choices = depth == DEPTH_MAX ? LEAF_OPERATIONS
						  : FAST_ARRAY_SIZE(operations);
	const size_t choice = fuzz_number(input, 1) % choices;

	require(tree != NULL);
	tree->operation = operations[choice];
	if (choice < LEAF_OPERATIONS) {
		build_term(tree, input);
	} else if (tree->operation == LDB_OP_NOT) {
		tree->u.isnot.child = build(tree, input, depth + 1);
	} else {
		const unsigned count = 1 + fuzz_number(input, 1) % PARTS_MAX;
		struct ldb_parse_tree **parts =
			talloc_array(tree, struct ldb_parse_tree *, count);

		require(parts != NULL);
		for (unsigned i = 0; i < count; i++) {
			parts[i] = build(tree, input, depth + 1);
		}
		tree->u.list.num_elements = count;
		tree->u.list.elements = parts;
	}
	return tree;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const attrs[] = {"uid", NULL};
	const struct directory *directory = awkward_directory();
	struct ldb_val input = fast_val(data, size);
	char *text =
		talloc_strndup(NULL, size > 0 ? (const char *)data : "", size);
	struct query query = {ROOT, LDB_SCOPE_SUBTREE, NULL, attrs};

	require(text != NULL);
	query.tree = text[0] == '(' ? ldb_parse_tree(text, text)
				    : build(text, &input, 0);
	/* Stock plans each scope in its own way. */
	if (query.tree != NULL) {
		directory_compare(directory, &query);
		query.base = "ou=unit," ROOT;
		query.scope = LDB_SCOPE_ONELEVEL;
		directory_compare(directory, &query);
	}
	talloc_free(text);
	return 0;
}
