/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/support.h"

#include <glob.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "ldb-fast/shm/segment.h"
#include "ldb-fast/shm/shared.h"

#define SIZE MIB
#define RACERS 8

static struct fast_segment *open_segment(const struct scratch *scratch,
					 bool reserve_all)
{
	struct fast_segment *segment = NULL;

	require(fast_segment_open(scratch->path, SIZE, &scratch->owner,
				  reserve_all, &segment) == 0);
	return segment;
}

static int open_error(const struct scratch *scratch, size_t size)
{
	struct fast_segment *segment = NULL;
	int ret = fast_segment_open(scratch->path, size, &scratch->owner, true,
				    &segment);

	require((ret == 0) == (segment != NULL));
	fast_segment_close(segment);
	return ret;
}

static void test_a_new_file_has_the_owner_and_mode(void **state)
{
	struct scratch *scratch = *state;
	mode_t mask = umask(0777);
	struct stat st;

	scratch->owner.mode = S_IFREG | S_ISUID | 0640;
	if (geteuid() == 0) {
		scratch->owner.uid = 4711;
		scratch->owner.gid = 4712;
	}
	assert_int_equal(open_error(scratch, SIZE), 0);
	umask(mask);
	assert_int_equal(stat(scratch->path, &st), 0);
	assert_int_equal(st.st_mode, S_IFREG | 0640);
	assert_int_equal(st.st_uid, scratch->owner.uid);
	assert_int_equal(st.st_gid, scratch->owner.gid);
	assert_true(file_footprint(scratch->path) >= SIZE);
}

static void test_a_file_that_is_not_ours_is_refused(void **state)
{
	struct scratch *scratch = *state;

	assert_int_equal(open_error(scratch, 0), EINVAL);
	assert_int_equal(open_error(scratch, SIZE), 0);
	assert_int_equal(open_error(scratch, 2 * SIZE), ERANGE);

	assert_int_equal(chmod(scratch->path, 0660), 0);
	assert_int_equal(open_error(scratch, SIZE), EPERM);
	scratch->owner.mode = 0666;
	assert_int_equal(open_error(scratch, SIZE), 0);
	scratch->owner.gid++;
	assert_int_equal(open_error(scratch, SIZE), EPERM);
	scratch->owner.gid--;
	scratch->owner.uid++;
	assert_int_equal(open_error(scratch, SIZE), EPERM);
}

static void test_links_and_fifos_are_refused(void **state)
{
	struct scratch *scratch = *state;

	assert_int_equal(symlink("target", scratch->path), 0);
	assert_int_equal(open_error(scratch, SIZE), ELOOP);
	assert_int_equal(access(scratch->path, F_OK), -1);

	assert_int_equal(unlink(scratch->path), 0);
	assert_int_equal(mkfifo(scratch->path, 0600), 0);
	assert_int_equal(open_error(scratch, SIZE), EPERM);
}

static void open_and_count(void *scratch, unsigned index)
{
	struct fast_segment *segment = open_segment(scratch, index % 2 == 0);

	fast_shared_add(segment->base, 1);
	fast_segment_close(segment);
}

static void test_racing_openers_share_one_file(void **state)
{
	struct scratch *scratch = *state;
	char pattern[PATH_MAX + 1];
	glob_t litter;

	for (unsigned round = 0; round < 30; round++) {
		struct fast_segment *segment = NULL;

		threads_run(RACERS, open_and_count, scratch);
		segment = open_segment(scratch, false);
		assert_int_equal(fast_shared_load(segment->base), RACERS);
		assert_false(fast_segment_replaced(segment));
		assert_int_equal(unlink(scratch->path), 0);
		fast_segment_close(segment);
	}
	snprintf(pattern, sizeof(pattern), "%s*", scratch->path);
	assert_int_equal(glob(pattern, 0, NULL, &litter), GLOB_NOMATCH);
}

static void test_replacement_is_noticed(void **state)
{
	struct scratch *scratch = *state;
	struct fast_segment *segment = open_segment(scratch, true);

	assert_int_equal(unlink(scratch->path), 0);
	assert_true(fast_segment_replaced(segment));
	assert_int_equal(open_error(scratch, SIZE), 0);
	assert_true(fast_segment_replaced(segment));
	assert_false(fast_segment_broken(segment));
	fast_segment_close(segment);
}

static void test_room_is_reserved_on_request(void **state)
{
	struct scratch *scratch = *state;
	struct fast_segment *segment = open_segment(scratch, false);

	assert_true(file_footprint(scratch->path) < 16 * KIB);
	memcpy(segment->base, "kept", 5);
	assert_true(fast_segment_reserve(segment, 0, 128 * KIB));
	assert_in_range(file_footprint(scratch->path), 128 * KIB, 256 * KIB);
	assert_string_equal(segment->base, "kept");
	assert_false(fast_segment_reserve(segment, SIZE, 1));
	assert_false(fast_segment_reserve(segment, 1, SIZE_MAX));
	fast_segment_close(segment);

	inject("write", 1);
	assert_int_equal(open_error(scratch, SIZE), ENOSPC);
}

static void test_a_reused_descriptor_is_left_alone(void **state)
{
	int number = dup(STDERR_FILENO);
	struct fast_segment *segment = NULL;

	close(number);
	segment = open_segment(*state, false);
	assert_int_equal(close(number), 0);
	assert_int_equal(memfd_create("other", 0), number);
	assert_false(fast_segment_reserve(segment, 0, SIZE));
	fast_segment_close(segment);
	assert_int_equal(close(number), 0);
}

static void open_over_the_limit(void *scratch)
{
	const struct rlimit limit = {SIZE / 2, SIZE / 2};

	require(setrlimit(RLIMIT_FSIZE, &limit) == 0);
	require(open_error(scratch, SIZE) == EFBIG);
}

static void test_a_file_size_limit_is_an_error(void **state)
{
	assert_int_equal(child_run(open_over_the_limit, *state), 0);
}

static void use_truncated(void *arg)
{
	const struct scratch *scratch = arg;
	struct fast_segment *segment = open_segment(scratch, true);
	struct fast_segment *unchecked = open_segment(scratch, true);
	volatile char *bytes = segment->base;

	bytes[0] = 1;
	fast_segment_check(segment);
	require(!fast_segment_broken(segment) && bytes[0] == 1);
	require(truncate(scratch->path, SIZE / 2) == 0);
	require(unlink(scratch->path) == 0);
	fast_segment_check(segment);
	require(fast_segment_broken(segment));
	bytes[SIZE - 1] = 2;
	require(bytes[0] == 0 && bytes[SIZE - 1] == 2);
	require(!fast_segment_reserve(segment, 0, 1));

	/* No handler carries a process past a fault. */
	bytes = unchecked->base;
	bytes[SIZE - 1] = 2;
}

static void test_a_truncated_segment_turns_to_zeroes(void **state)
{
	assert_int_equal(child_run(use_truncated, *state), -SIGBUS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_a_truncated_segment_turns_to_zeroes),
		scratch_test(test_a_new_file_has_the_owner_and_mode),
		scratch_test(test_a_file_that_is_not_ours_is_refused),
		scratch_test(test_links_and_fifos_are_refused),
		scratch_test(test_racing_openers_share_one_file),
		scratch_test(test_replacement_is_noticed),
		scratch_test(test_room_is_reserved_on_request),
		scratch_test(test_a_reused_descriptor_is_left_alone),
		scratch_test(test_a_file_size_limit_is_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
