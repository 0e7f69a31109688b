/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Which deaths are found, and how they are judged. Each victim is a child. */
#include "tests/lib/support.h"

#include <fcntl.h>
#include <limits.h>

#include "ldb-fast/fault/watch.h"
#include "ldb-fast/shm/segment.h"

#define KIND 7
#define NOW 100000

static struct fast_segment *mapped;

static struct fast_watch *open_watch(const struct scratch *scratch)
{
	static struct fast_watch watch;
	struct fast_segment *segment = NULL;
	char path[PATH_MAX + 16];

	(void)snprintf(path, sizeof(path), "%s/table", scratch->folder);
	/* That of the parent, in a child. */
	fast_watch_close(&watch);
	require(fast_segment_open(path, sizeof(*watch.table), &scratch->owner,
				  true, &segment) == 0);
	fast_segment_close(mapped);
	mapped = segment;
	require(fast_watch_open(&watch, segment->base, path) == 0);
	return &watch;
}

static struct fast_watch *serve(void *scratch)
{
	static char samba[] = "samba";
	struct fast_watch *watch = NULL;

	program_invocation_short_name = samba;
	watch = open_watch(scratch);
	fast_watch_mark(watch, 0, FAST_ANY_KIND);
	fast_watch_mark(watch, FAST_ANY_KIND, KIND);
	return watch;
}

static void die_in_a_request(void *scratch)
{
	serve(scratch);
	abort();
}

static void die_as_a_tool(void *scratch)
{
	fast_watch_mark(open_watch(scratch), 0, KIND);
	abort();
}

static void die_afterwards(void *scratch)
{
	fast_watch_mark(serve(scratch), KIND, 0);
	abort();
}

static void die_after_an_inner_request(void *scratch)
{
	struct fast_watch *watch = serve(scratch);

	fast_watch_mark(watch, 0, KIND);
	fast_watch_mark(watch, KIND, 0);
	abort();
}

static void die_on_a_closed_watch(void *scratch)
{
	struct fast_watch *watch = open_watch(scratch);

	fast_watch_close(watch);
	fast_watch_mark(watch, 0, KIND);
	abort();
}

static void test_only_a_death_in_a_request_is_reported_and_once(void **state)
{
	static const struct {
		void (*end)(void *);
		bool any;
		uint32_t server;
	} cases[] = {
		{die_in_a_request, true, KIND},
		{die_as_a_tool, true, 0},
		{die_afterwards, false, 0},
		{die_after_an_inner_request, true, KIND},
		{die_on_a_closed_watch, false, 0},
	};
	struct fast_watch *watch = open_watch(*state);

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		struct fast_deaths deaths;

		(void)fflush(NULL);
		child_run(cases[i].end, *state);
		deaths = fast_watch_reap(watch);
		assert_int_equal(deaths.any, cases[i].any);
		assert_int_equal(deaths.server, cases[i].server);
		assert_false(fast_watch_reap(watch).any);
	}
}

/* To close any descriptor of a file would drop a plain fcntl() lock. */
static void stop_in_a_request(void *state)
{
	const struct scratch *scratch = state;
	char path[PATH_MAX + 16];

	serve(state);
	(void)snprintf(path, sizeof(path), "%s/table", scratch->folder);
	require(close(open(path, O_RDWR)) == 0);
	(void)raise(SIGSTOP);
}

static void test_those_who_die_together_count_once(void **state)
{
	struct fast_watch *watch = open_watch(*state);
	pid_t pids[3];

	for (size_t i = 0; i < 3; i++) {
		pids[i] = child_start(stop_in_a_request, *state);
		assert_int_equal(waitpid(pids[i], NULL, WUNTRACED), pids[i]);
	}
	assert_false(fast_watch_reap(watch).any);
	for (size_t i = 0; i < 3; i++) {
		kill(pids[i], SIGKILL);
		assert_int_equal(child_wait(pids[i]), -SIGKILL);
		assert_int_equal(fast_watch_reap(watch).server != 0, i == 0);
	}
}

static void come_and_go(void *scratch)
{
	for (unsigned i = 0; i < 5000; i++) {
		fast_watch_mark(serve(scratch), KIND, 0);
	}
}

/* It takes the same slot each time, and gives it the same mark. */
static void test_a_process_that_comes_and_goes_is_never_dead(void **state)
{
	struct fast_watch *watch = open_watch(*state);
	const pid_t pid = child_start(come_and_go, *state);
	int status = 0;

	while (waitpid(pid, &status, WNOHANG) == 0) {
		assert_false(fast_watch_reap(watch).any);
	}
	assert_int_equal(status, 0);
}

/*
 * Plays requests, each a letter for its kind and then what it meets: '.'
 * nothing, 'o' a bug of ours, 's' one of Samba's. Returns how many were played
 * until ldb-fast was found guilty, or 0.
 */
static size_t play(const char *requests, uint64_t seconds_apart)
{
	struct fast_suspects suspects = {0};

	for (size_t i = 0; requests[2 * i] != '\0'; i++) {
		const uint32_t kind = (uint32_t)requests[2 * i] << 8;
		const char fate = requests[2 * i + 1];

		if (fast_suspects_try_on_stock(&suspects, kind)) {
			if (fate != 's') {
				fast_suspects_survived(&suspects, kind, true);
			}
		} else if (fate == '.') {
			fast_suspects_survived(&suspects, kind, false);
		} else if (fast_suspects_add(&suspects, kind,
					     NOW + i * seconds_apart) ==
			   FAST_GUILTY) {
			return i + 1;
		}
	}
	return 0;
}

static void test_a_bug_of_ours_is_found_guilty(void **state)
{
	/* On every request; on one kind; on some values of one kind. */
	assert_int_equal(play("AoBoCo", 1), 3);
	assert_int_equal(play("AoB.AoB.AoB.AoB.Ao", 1), 9);
	assert_int_equal(play("AoA.A.AoA.A.AoA.A.AoA.A.AoA.A."
			      "AoA.A.AoA.A.AoA.A.AoA.A.AoA.A.",
			      1),
			 28);
}

static void test_other_deaths_are_not(void **state)
{
	/* Samba's own bugs; kills, of one kind and of several; far apart. */
	assert_int_equal(play("AsAsAsBsBsBsCsCsCsAsBsCsAsBsCs", 1), 0);
	assert_int_equal(play("AoA.A.AoA.A.AoA.A.AoA.A.", 1), 0);
	assert_int_equal(play("AoE.BoE.CoE.DoE.", 1), 0);
	assert_int_equal(play("AoBoCoDo", 3601), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(
			test_only_a_death_in_a_request_is_reported_and_once),
		scratch_test(test_those_who_die_together_count_once),
		scratch_test(test_a_process_that_comes_and_goes_is_never_dead),
		cmocka_unit_test(test_a_bug_of_ours_is_found_guilty),
		cmocka_unit_test(test_other_deaths_are_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
