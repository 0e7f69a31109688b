/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/support.h"

#include "ldb-fast/stats/shape.h"
#include "ldb-fast/util/bytes.h"

static TALLOC_CTX *mem_ctx;

static struct ldb_parse_tree *parse(const char *filter)
{
	struct ldb_parse_tree *tree = ldb_parse_tree(mem_ctx, filter);

	assert_non_null(tree);
	return tree;
}

static uint64_t hash(const char *filter)
{
	return fast_shape_hash(parse(filter), LDB_SCOPE_SUBTREE);
}

/* Each filter, and its shape. No two are of the same shape. */
static const char *const examples[][2] = {
	{"(cn=a)", "(cn=?)"},
	{"(sn=a)", "(sn=?)"},
	{"(cn=*)", "(cn=*)"},
	{"(cn=a*)", "(cn=?*)"},
	{"(cn=*a)", "(cn=*?)"},
	{"(cn=*a*)", "(cn=*?*)"},
	{"(cn=a*b)", "(cn=?*?)"},
	{"(cn=a*b*c)", "(cn=?*?*?)"},
	{"(cn>=a)", "(cn>=?)"},
	{"(cn<=a)", "(cn<=?)"},
	{"(cn~=a)", "(cn~=?)"},
	{"(cn:1.2.803:=2)", "(cn:1.2.803:=?)"},
	{"(cn:1.2.804:=2)", "(cn:1.2.804:=?)"},
	{"(cn:dn:1.2.804:=2)", "(cn:dn:1.2.804:=?)"},
	{"(extensionAttribute1=a)", "(extensionAttribute1=?)"},
	{"(extensionAttribute2=a)", "(extensionAttribute2=?)"},
	{"(!(cn=a))", "(!(cn=?))"},
	{"(!(!(cn=a)))", "(!(!(cn=?)))"},
	{"(&(cn=a)(sn=b))", "(&(cn=?)(sn=?))"},
	{"(&(cn=a)(cn=b))", "(&(cn=?)(cn=?))"},
	{"(&(cn=a)(cn=b)(cn=c))", "(&(cn=?)(cn=?)(cn=?))"},
	{"(|(cn=a)(sn=b))", "(|(cn=?)(sn=?))"},
	{"(|(cn=a)(cn=b)(cn=c))", "(|(cn=?)...)"},
	{"(|(cn=a)(cn=b)(sn=c)(cn=d))", "(|(cn=?)...(sn=?)(cn=?))"},
	{"(|(&(a=1)(b=2))(&(a=3)(b=4)))", "(|(&(a=?)(b=?))...)"},
};

static void test_text_masks_values_unless_asked(void **state)
{
	for (size_t i = 0; i < FAST_ARRAY_SIZE(examples); i++) {
		struct ldb_parse_tree *tree = parse(examples[i][0]);

		assert_string_equal(fast_shape_text(mem_ctx, tree, false),
				    examples[i][1]);
		assert_string_equal(fast_shape_text(mem_ctx, tree, true),
				    examples[i][0]);
	}
}

static void test_other_shapes_hash_apart(void **state)
{
	for (size_t i = 0; i < FAST_ARRAY_SIZE(examples); i++) {
		for (size_t j = 0; j < i; j++) {
			assert_int_not_equal(hash(examples[i][0]),
					     hash(examples[j][0]));
		}
	}
	assert_int_not_equal(hash("(cn=a)"),
			     fast_shape_hash(parse("(cn=a)"), LDB_SCOPE_BASE));
}

static void test_values_case_and_runs_do_not_count(void **state)
{
	assert_int_equal(hash("(&(sAMAccountName=a)(cn=b*))"),
			 hash("(&(SAMACCOUNTNAME=xy)(CN=z*))"));
	assert_int_equal(hash("(|(cn=a)(CN=b)(sn=c))"),
			 hash("(|(cn=a)(sn=b)(sn=c)(sn=d))"));
}

/* Over LDAP a name may hold any byte, as a value may. */
static void test_no_byte_gets_through_unescaped(void **state)
{
	struct ldb_parse_tree *tree =
		parse("(a=\\0a\\1b[2J\\00\\22\\29\\c2\\9b)");

	tree->u.equality.attr = "x=1)\r\n\\\x7f";
	assert_string_equal(fast_shape_text(mem_ctx, tree, true),
			    "(x\\3D1\\29\\0D\\0A\\5C\\7F="
			    "\\0A\\1B[2J\\00\\22\\29\\C2\\9B)");
}

static void check_bounded(const struct ldb_parse_tree *tree)
{
	assert_int_not_equal(fast_shape_hash(tree, LDB_SCOPE_BASE), 0);
	for (int values = 0; values < 2; values++) {
		const char *text = fast_shape_text(mem_ctx, tree, values);

		assert_true(strlen(text) < FAST_SHAPE_TEXT_MAX);
		assert_non_null(strstr(text, "..."));
	}
}

/* A node that is its own child makes a tree of endless depth and width. */
static void test_work_and_text_are_bounded(void **state)
{
	struct ldb_parse_tree *children[1000];
	struct ldb_parse_tree tree = {.operation = LDB_OP_NOT};

	check_bounded(NULL);
	tree.u.isnot.child = &tree;
	check_bounded(&tree);

	for (size_t i = 0; i < FAST_ARRAY_SIZE(children); i++) {
		children[i] = &tree;
	}
	tree.u.list.elements = children;
	tree.u.list.num_elements = FAST_ARRAY_SIZE(children);
	tree.operation = LDB_OP_AND;
	check_bounded(&tree);
	tree.operation = LDB_OP_OR;
	check_bounded(&tree);
}

static void test_a_line_is_cut_between_escapes(void **state)
{
	char buffer[12];
	struct fast_line line = fast_line_in(buffer, sizeof(buffer));

	fast_line_escape(&line, "\n\n\n", 3, "");
	fast_line_add(&line, "x");
	assert_string_equal(buffer, "\\0A\\0A...");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_text_masks_values_unless_asked),
		cmocka_unit_test(test_other_shapes_hash_apart),
		cmocka_unit_test(test_values_case_and_runs_do_not_count),
		cmocka_unit_test(test_no_byte_gets_through_unescaped),
		cmocka_unit_test(test_work_and_text_are_bounded),
		cmocka_unit_test(test_a_line_is_cut_between_escapes),
	};
	int failures = 0;

	mem_ctx = talloc_new(NULL);
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	talloc_free(mem_ctx);
	return failures;
}
