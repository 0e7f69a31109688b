/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/support.h"

#include "ldb-fast/stats/slowlog.h"

#define WRITERS 4
#define LINES_EACH 200
#define NOBODY " attrs=\"*\" checked=no service=other client=none account=\"\""

static struct ldb_context *ldb;
static struct fast_who who;
static const char *const *attrs;

static void log_search(const struct scratch *scratch, const char *base,
		       const char *filter, bool values)
{
	const struct fast_search_report report = {
		.who = &who,
		.attrs = attrs,
		.tree = ldb_parse_tree(ldb, filter),
		.base = base != NULL ? ldb_dn_new(ldb, ldb, base) : NULL,
		.scope = LDB_SCOPE_ONELEVEL,
		.nanoseconds = 41005999,
		.entries_read = 90,
		.entries_returned = 1,
		.unindexed = "title",
	};
	const struct fast_slowlog log = {scratch->path, &scratch->owner,
					 values};

	fast_slowlog_search(&log, &report, "filter");
}

/* The log's only line, from the given field on. Removes the log. */
static const char *take_line(const struct scratch *scratch, const char *field)
{
	static char text[8192];
	int fd = open(scratch->path, O_RDONLY);
	ssize_t length = read(fd, text, sizeof(text) - 1);

	require(length > 0 && text[length - 1] == '\n');
	text[length - 1] = '\0';
	for (ssize_t i = 0; i < length - 1; i++) {
		assert_in_range(text[i], ' ', '~');
	}
	close(fd);
	unlink(scratch->path);
	return strstr(text, field);
}

static void test_values_are_masked_unless_asked(void **state)
{
	log_search(*state, "CN=Ann,DC=x", "(title=Boss)", false);
	assert_string_equal(take_line(*state, "ms="),
			    "ms=41.005 scope=one read=90 returned=1 "
			    "fallback=filter unindexed=title "
			    "base=\"CN=?,DC=?\" filter=\"(title=?)\"" NOBODY);
	log_search(*state, "CN=Ann,DC=x", "(title=Boss)", true);
	assert_string_equal(
		take_line(*state, "base="),
		"base=\"CN=Ann,DC=x\" filter=\"(title=Boss)\"" NOBODY);
}

static void test_odd_bases_are_masked_too(void **state)
{
	const char *const bases[][2] = {
		{NULL, "base=\"\" "},
		{"", "base=\"\" "},
		{"Ann", "base=\"?\" "},
	};

	for (size_t i = 0; i < 3; i++) {
		log_search(*state, bases[i][0], "(a=b)", false);
		assert_non_null(take_line(*state, bases[i][1]));
	}
}

static void test_a_client_can_forge_no_line_or_field(void **state)
{
	char *value = talloc_asprintf(ldb, "%09000d", 0);

	log_search(*state, "CN=\n\x1b\" ms=1", "(a=\\0a\\22 ms=2)", true);
	assert_string_equal(take_line(*state, "base="),
			    "base=\"CN=\\0A\\1B\\22 ms=1\" "
			    "filter=\"(a=\\0A\\22 ms=2)\"" NOBODY);

	log_search(*state, talloc_asprintf(ldb, "CN=%s", value),
		   talloc_asprintf(ldb, "(a=%s)", value), true);
	assert_non_null(take_line(*state, "0...\" filter=\"(a=0"));
}

static void test_nor_through_its_account_or_attributes(void **state)
{
	const char *value = talloc_asprintf(ldb, "%09000d", 0);
	struct fast_origin origin = {FAST_SERVICE_KDC, "::1", "A/B",
				     "x\" ms=1\n"};

	who = fast_who_of(&origin);
	attrs = (const char *const[]){"cn", "a,b\" \x1b", NULL};
	log_search(*state, "", "(a=b)", false);
	assert_string_equal(take_line(*state, "attrs="),
			    "attrs=\"cn,a\\2Cb\\22\\20\\1B\" checked=no "
			    "service=KDC client=::1 "
			    "account=\"A\\2FB/x\\22 ms\\3D1\\0A\"");

	origin.account = value;
	who = fast_who_of(&origin);
	attrs = (const char *const[]){value, value, value, value, value,
				      value, value, value, NULL};
	log_search(*state, talloc_asprintf(ldb, "CN=%s", value),
		   talloc_asprintf(ldb, "(a=%s)", value), true);
	assert_non_null(take_line(*state, "0...\" checked=no service=KDC"));
	who = (struct fast_who){0};
	attrs = NULL;
}

static void test_a_link_is_not_followed(void **state)
{
	struct scratch *scratch = *state;

	assert_int_equal(symlink("target", scratch->path), 0);
	log_search(scratch, "", "(a=b)", false);
	assert_int_equal(access(scratch->path, F_OK), -1);
}

static void write_lines(void *scratch)
{
	for (unsigned i = 0; i < LINES_EACH; i++) {
		log_search(scratch, "", "(a=b)", false);
	}
}

static unsigned count_whole_lines(const char *path, off_t from)
{
	FILE *file = fopen(path, "r");
	unsigned count = 0;
	char line[256];

	require(file != NULL && fseeko(file, from, SEEK_SET) == 0);
	for (; fgets(line, sizeof(line), file) != NULL; count++) {
		assert_ptr_equal(strstr(line, "Z pid="), line + 19);
		assert_non_null(strstr(line, " filter=\"(a=?)\"" NOBODY "\n"));
	}
	fclose(file);
	return count;
}

static void test_rotation_loses_no_line(void **state)
{
	const off_t nearly_full = FAST_SLOWLOG_MAX_BYTES - 20000;
	struct scratch *scratch = *state;
	const char *old = talloc_asprintf(ldb, "%s.old", scratch->path);
	pid_t writers[WRITERS];

	log_search(scratch, "", "(a=b)", false);
	assert_int_equal(truncate(scratch->path, nearly_full), 0);
	for (unsigned i = 0; i < WRITERS; i++) {
		writers[i] = child_start(write_lines, scratch);
	}
	for (unsigned i = 0; i < WRITERS; i++) {
		assert_int_equal(child_wait(writers[i]), 0);
	}
	log_search(scratch, "", "(a=b)", false);
	log_search(scratch, "", "(a=b)", false);
	assert_int_equal(count_whole_lines(old, nearly_full) +
				 count_whole_lines(scratch->path, 0),
			 WRITERS * LINES_EACH + 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_values_are_masked_unless_asked),
		scratch_test(test_odd_bases_are_masked_too),
		scratch_test(test_a_client_can_forge_no_line_or_field),
		scratch_test(test_nor_through_its_account_or_attributes),
		scratch_test(test_a_link_is_not_followed),
		scratch_test(test_rotation_loses_no_line),
	};
	int failures = 0;

	ldb = bare_ldb();
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	talloc_free(ldb);
	return failures;
}
