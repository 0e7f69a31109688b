/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/support.h"

#include "ldb-fast/process/marker.h"

#define STRANGER 54321

static TALLOC_CTX *mem_ctx;

static const struct fast_marker *parse(const char *text)
{
	return fast_marker_parse(mem_ctx, fast_text(text));
}

/* Makes the database, and a marker that names this one. Returns its path. */
static const char *mark(const struct scratch *scratch, const char *named)
{
	const char *path = talloc_asprintf(mem_ctx, "%s" FAST_MARKER_SUFFIX,
					   scratch->path);
	FILE *file = fopen(path, "w");

	require(file != NULL);
	fprintf(file, "database = %s\ndirectory = /derived\n", named);
	fclose(file);
	close(creat(scratch->path, 0600));
	return path;
}

static void test_lines_may_come_in_any_order(void **state)
{
	const struct fast_marker *marker = parse("# database = /comment\r\n"
						 "directory=/a b=c\r\n"
						 "later = /version\n\n"
						 "database = /sam.ldb");

	require(marker != NULL);
	assert_string_equal(marker->database, "/sam.ldb");
	assert_string_equal(marker->directory, "/a b=c");
	assert_null(marker->configfile);

	marker = parse("database = /a\ndirectory = /b\nconfigfile = /c\n");
	require(marker != NULL);
	assert_string_equal(marker->configfile, "/c");
	assert_null(marker->accepted);

	marker = parse("accepted = x:1 y:2\ndatabase = /a\ndirectory = /b\n");
	require(marker != NULL);
	assert_string_equal(marker->accepted, "x:1 y:2");
}

static void test_both_paths_are_needed_and_absolute(void **state)
{
	assert_null(fast_marker_parse(mem_ctx, fast_val(NULL, 0)));
	assert_null(parse("database = /a\n"));
	assert_null(parse("directory = /b\n"));
	assert_null(parse("database = /a\ndirectory = b\n"));
	assert_null(parse("database = /a\ndirectory ="));
	assert_null(parse("databases = /a\ndirectory = /b\n"));
}

static void test_a_marker_counts_only_for_its_own_database(void **state)
{
	const struct scratch *scratch = *state;
	const struct fast_marker *marker = NULL;

	assert_false(fast_marker_exists(scratch->path));
	assert_null(fast_marker_read(mem_ctx, scratch->path));

	mark(scratch, "/the/original.ldb");
	assert_true(fast_marker_exists(scratch->path));
	assert_null(fast_marker_read(mem_ctx, scratch->path));

	mark(scratch, scratch->path);
	marker = fast_marker_read(mem_ctx, scratch->path);
	require(marker != NULL);
	assert_string_equal(marker->directory, "/derived");
	assert_int_equal(marker->owned_by_root, geteuid() == 0);
}

static void test_links_and_fifos_are_refused(void **state)
{
	const struct scratch *scratch = *state;
	const char *path = mark(scratch, scratch->path);
	const char *moved = talloc_asprintf(mem_ctx, "%s.moved", path);

	require(rename(path, moved) == 0 && symlink(moved, path) == 0);
	assert_null(fast_marker_read(mem_ctx, scratch->path));
	require(unlink(path) == 0 && mkfifo(path, 0600) == 0);
	assert_null(fast_marker_read(mem_ctx, scratch->path));
}

static void test_a_strangers_marker_is_refused(void **state)
{
	const struct scratch *scratch = *state;
	const char *path = mark(scratch, scratch->path);
	const struct fast_marker *marker = NULL;

	if (chown(path, STRANGER, STRANGER) != 0) {
		skip();
	}
	assert_null(fast_marker_read(mem_ctx, scratch->path));
	require(chown(scratch->path, STRANGER, STRANGER) == 0);
	marker = fast_marker_read(mem_ctx, scratch->path);
	require(marker != NULL);
	assert_false(marker->owned_by_root);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_lines_may_come_in_any_order),
		cmocka_unit_test(test_both_paths_are_needed_and_absolute),
		scratch_test(test_a_marker_counts_only_for_its_own_database),
		scratch_test(test_links_and_fifos_are_refused),
		scratch_test(test_a_strangers_marker_is_refused),
	};
	int failures = 0;

	mem_ctx = talloc_new(NULL);
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	talloc_free(mem_ctx);
	return failures;
}
