/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Which deaths count as inside. Each victim is a child with its own slot. */
#include "tests/unit/support.h"

#include "ldb-fast/fault/boundary.h"
#include "ldb-fast/stats/control.h"

#define BOOT 1

static struct fast_watch *open_watch(const struct scratch *scratch,
				     uint64_t boot)
{
	struct fast_watch *watch = NULL;

	require(fast_watch_open(scratch->folder, &scratch->owner, boot,
				&watch) == 0);
	return watch;
}

static void die_inside(void *scratch)
{
	FAST_INSIDE(open_watch(scratch, BOOT), "test");

	abort();
}

static void die_afterwards(void *scratch)
{
	{
		FAST_INSIDE(open_watch(scratch, BOOT), "test");
	}
	abort();
}

static void exit_inside(void *scratch)
{
	FAST_INSIDE(open_watch(scratch, BOOT), "test");

	exit(0);
}

static void pass_through(void *watch, unsigned index)
{
	FAST_INSIDE(watch, "test");
}

static void die_after_other_threads_left(void *scratch)
{
	struct fast_watch *watch = open_watch(scratch, BOOT);
	FAST_INSIDE(watch, "test");

	threads_run(4, pass_through, watch);
	abort();
}

static void die_on_an_inherited_watch(void *watch)
{
	FAST_INSIDE(watch, "test");

	abort();
}

static void outlive_a_child(void *scratch)
{
	child_run(die_on_an_inherited_watch, open_watch(scratch, BOOT));
	abort();
}

static void test_only_a_death_inside_is_reported_and_once(void **state)
{
	static const struct {
		void (*end)(void *);
		bool reported;
	} cases[] = {
		{die_inside, true},	  {die_afterwards, false},
		{exit_inside, false},	  {die_after_other_threads_left, true},
		{outlive_a_child, false},
	};
	struct fast_watch *watch = open_watch(*state, BOOT);

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		(void)fflush(NULL);
		child_run(cases[i].end, *state);
		assert_int_equal(fast_watch_reap(watch), cases[i].reported);
		assert_false(fast_watch_reap(watch));
	}
	fast_watch_close(watch);
}

static void stop_inside(void *scratch)
{
	FAST_INSIDE(open_watch(scratch, BOOT), "test");

	closefrom(STDERR_FILENO + 1);
	(void)raise(SIGSTOP);
}

static void test_those_who_die_together_count_once(void **state)
{
	struct fast_watch *watch = open_watch(*state, BOOT);
	pid_t pids[3];

	for (size_t i = 0; i < 3; i++) {
		pids[i] = child_start(stop_inside, *state);
		assert_int_equal(waitpid(pids[i], NULL, WUNTRACED), pids[i]);
	}
	assert_false(fast_watch_reap(watch));
	for (size_t i = 0; i < 3; i++) {
		kill(pids[i], SIGKILL);
		assert_int_equal(child_wait(pids[i]), -SIGKILL);
		assert_int_equal(fast_watch_reap(watch), i == 0);
	}
	fast_watch_close(watch);
}

static void test_a_reboot_is_no_crash(void **state)
{
	struct fast_watch *watch = NULL;

	assert_int_equal(child_run(die_inside, *state), -SIGABRT);
	watch = open_watch(*state, BOOT + 1);
	assert_false(fast_watch_reap(watch));
	fast_watch_close(watch);
}

static void test_crashes_far_apart_do_not_add_up(void **state)
{
	static struct fast_control control;

	for (unsigned i = 0; i < 5; i++) {
		control.crash_time -= 3601;
		assert_false(fast_control_note_crash(&control));
	}
	assert_false(fast_control_note_crash(&control));
	assert_true(fast_control_note_crash(&control));
	assert_int_equal(control.counters[FAST_CRASHES], 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_only_a_death_inside_is_reported_and_once),
		scratch_test(test_those_who_die_together_count_once),
		scratch_test(test_a_reboot_is_no_crash),
		cmocka_unit_test(test_crashes_far_apart_do_not_add_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
