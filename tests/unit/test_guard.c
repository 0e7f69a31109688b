/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Each case runs in a child, which installs the guard's handler afresh. */
#include "tests/unit/support.h"

#include <sys/mman.h>

#include "ldb-fast/fault/guard.h"
#include "ldb-fast/fault/inject.h"

#define HANDLED 42

/* Shared with the children. */
static _Atomic uint64_t *crashes;

static volatile char *forbidden;
static volatile char *past_the_end;

static void segfault(void *arg)
{
	*forbidden = 1;
}

static void bus_error(void *arg)
{
	*past_the_end = 1;
}

/* Not every CPU faults on a division by zero. */
static void divide_error(void *arg)
{
	raise(SIGFPE);
}

static void call_abort(void *arg)
{
	abort();
}

static void escape(void *arg)
{
	fast_guard_escape();
}

static void count(void *calls)
{
	++*(int *)calls;
}

static void nest(void *calls)
{
	require(!fast_guard_run(segfault, NULL));
	require(fast_guard_run(count, calls));
	fast_guard_blame(NULL);
	bus_error(NULL);
	count(calls);
}

static void survive(void *arg)
{
	int calls = 0;

	fast_guard_blame(crashes);
	for (int round = 1; round <= 3; round++) {
		require(!fast_guard_run(segfault, NULL));
		require(!fast_guard_run(bus_error, NULL));
		require(!fast_guard_run(divide_error, NULL));
		require(!fast_guard_run(escape, NULL));
		require(!fast_guard_run(nest, &calls));
		require(calls == round);
	}
	require(fast_guard_blame(NULL) == crashes);
}

static void test_a_guarded_fault_is_survived(void **state)
{
	assert_int_equal(child_run(survive, NULL), 0);
	assert_int_equal(atomic_exchange(crashes, 0), 0);
}

static void kill_self(void *arg)
{
	kill(getpid(), SIGSEGV);
}

static void guarded_abort(void *arg)
{
	fast_guard_run(call_abort, NULL);
}

static void guarded_kill(void *arg)
{
	fast_guard_run(kill_self, NULL);
}

static void injected_crash(void *arg)
{
	inject("crash", 1);
	fast_inject(FAST_INJECT_CRASH);
}

struct death {
	void (*cause)(void *);
	int signo;
	bool blamed;
	void (*prepare)(int signo);
};

static void die(void *arg)
{
	const struct death *death = arg;
	int calls = 0;

	if (death->prepare != NULL) {
		death->prepare(death->signo);
	}
	require(fast_guard_run(count, &calls));
	fast_guard_blame(death->blamed ? crashes : NULL);
	death->cause(NULL);
}

static const struct death deaths[] = {
	{.cause = segfault, .signo = SIGSEGV},
	{.cause = bus_error, .signo = SIGBUS},
	{.cause = divide_error, .signo = SIGFPE},
	{.cause = call_abort, .signo = SIGABRT},
	{.cause = escape, .signo = SIGABRT},
	{.cause = guarded_abort, .signo = SIGABRT},
	{.cause = guarded_kill, .signo = SIGSEGV},
	{.cause = injected_crash, .signo = SIGSEGV},
};

/* An outcome of 0 stands for death by the signal itself. */
static void check_deaths(void (*prepare)(int), int outcome)
{
	for (size_t i = 0; i < 2 * sizeof(deaths) / sizeof(deaths[0]); i++) {
		struct death death = deaths[i / 2];

		death.blamed = i % 2 == 1;
		death.prepare = prepare;
		assert_int_equal(child_run(die, &death),
				 outcome != 0 ? outcome : -death.signo);
		assert_int_equal(atomic_exchange(crashes, 0), death.blamed);
	}
}

static void test_other_signals_take_the_default_action(void **state)
{
	check_deaths(NULL, 0);
}

static void check_and_exit(int signo, siginfo_t *info, void *context)
{
	sigset_t blocked;

	sigprocmask(SIG_BLOCK, NULL, &blocked);
	require(sigismember(&blocked, signo) && sigismember(&blocked, SIGUSR1));
	require(info->si_signo == signo && context != NULL);
	_exit(HANDLED);
}

static void install_exiting(int signo)
{
	struct sigaction action = {.sa_sigaction = check_and_exit,
				   .sa_flags = SA_SIGINFO};

	sigaddset(&action.sa_mask, SIGUSR1);
	sigaction(signo, &action, NULL);
}

static void test_other_signals_reach_the_previous_handler(void **state)
{
	check_deaths(install_exiting, HANDLED);
}

static void panic(int signo)
{
	abort();
}

static void install_panic(int signo)
{
	struct sigaction action = {.sa_handler = panic,
				   .sa_flags = SA_RESETHAND};

	sigaction(signo, &action, NULL);
}

static void test_a_handler_that_aborts_is_one_crash(void **state)
{
	check_deaths(install_panic, -SIGABRT);
}

static void ignore(int signo)
{
	signal(signo, SIG_IGN);
}

static void test_an_ignored_signal_stays_so_unless_it_is_a_fault(void **state)
{
	struct death sent = {kill_self, SIGSEGV, false, ignore};
	struct death fault = {segfault, SIGSEGV, false, ignore};

	assert_int_equal(child_run(die, &sent), 0);
	assert_int_equal(child_run(die, &fault), -SIGSEGV);
}

static void fault_often(void *arg, unsigned index)
{
	int calls = 0;

	for (int i = 1; i <= 500; i++) {
		require(!fast_guard_run(nest, &calls) && calls == i);
	}
}

static void fault_in_threads(void *arg)
{
	threads_run(4, fault_often, NULL);
}

static void test_each_thread_lands_in_its_own_run(void **state)
{
	assert_int_equal(child_run(fault_in_threads, NULL), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_guarded_fault_is_survived),
		cmocka_unit_test(test_other_signals_take_the_default_action),
		cmocka_unit_test(test_other_signals_reach_the_previous_handler),
		cmocka_unit_test(test_a_handler_that_aborts_is_one_crash),
		cmocka_unit_test(
			test_an_ignored_signal_stays_so_unless_it_is_a_fault),
		cmocka_unit_test(test_each_thread_lands_in_its_own_run),
	};

	crashes = mmap(NULL, sizeof(*crashes), PROT_READ | PROT_WRITE,
		       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	forbidden =
		mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	past_the_end = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED,
			    memfd_create("empty", 0), 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
