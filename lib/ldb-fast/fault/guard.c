/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The handler runs with SA_NODEFER, so leaving it by siglongjmp() needs no
 * system call to unblock the signal, and a fault inside it (the blame counter
 * may lie in a truncated segment) is handled like any other.
 *
 * It takes no lock and allocates nothing. That is why it finds the thread's
 * state through a pthread key: in a library loaded by dlopen(), a thread's
 * first touch of a __thread variable calls malloc, which may be what crashed.
 */
#include "ldb-fast/fault/guard.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct guard_thread {
	sigjmp_buf *volatile landing;
	_Atomic uint64_t *volatile blame;
	bool known;
};

/* Reused and never freed, so the handler may walk the list at any time. */
struct fast_guard_region {
	struct fast_guard_region *next;
	_Atomic(void *) base; /* NULL while not watched */
	_Atomic size_t size;
	atomic_bool taken;
	atomic_bool broken;
};

/* SIGFPE, since LMDB divides by the page size that its file gives. */
static const int guarded_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT};
#define SIGNALS (sizeof(guarded_signals) / sizeof(guarded_signals[0]))

static struct sigaction previous_actions[SIGNALS];
static pthread_once_t install_once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_key;
static bool have_thread_key;
static __thread struct guard_thread this_thread;
static _Atomic(struct fast_guard_region *) regions;

static bool mend_region(const void *address)
{
	struct fast_guard_region *region = atomic_load(&regions);

	for (; region != NULL; region = region->next) {
		void *base = atomic_load(&region->base);
		size_t size = atomic_load(&region->size);

		if (base == NULL ||
		    (uintptr_t)address - (uintptr_t)base >= size ||
		    atomic_load(&region->base) != base) {
			continue;
		}
		atomic_store(&region->broken, true);
		return mmap(base, size, PROT_READ | PROT_WRITE,
			    MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS |
				    MAP_NORESERVE,
			    -1, 0) != MAP_FAILED;
	}
	return false;
}

/* True for a fault of an instruction, which recurs if the handler returns. */
static bool is_fault(const siginfo_t *info)
{
	return info->si_code > 0;
}

static bool is_self_inflicted(const siginfo_t *info)
{
	return is_fault(info) ||
	       (info->si_code == SI_TKILL && info->si_pid == getpid());
}

static void restore_default(int signo)
{
	struct sigaction action = {.sa_handler = SIG_DFL};

	sigaction(signo, &action, NULL);
}

/* Does what the kernel would have done without us. */
static void pass_on(int signo, siginfo_t *info, void *context)
{
	const struct sigaction *previous = previous_actions;
	sigset_t mask;

	while (guarded_signals[previous - previous_actions] != signo) {
		previous++;
	}
	if (previous->sa_handler == SIG_IGN && !is_fault(info)) {
		return;
	}
	if (previous->sa_handler == SIG_DFL ||
	    previous->sa_handler == SIG_IGN) {
		restore_default(signo);
		if (!is_fault(info)) {
			(void)raise(signo);
		}
		return;
	}
	if ((previous->sa_flags & SA_RESETHAND) != 0) {
		restore_default(signo);
	}
	/* Our own return undoes this. */
	mask = previous->sa_mask;
	if ((previous->sa_flags & SA_NODEFER) == 0) {
		sigaddset(&mask, signo);
	}
	pthread_sigmask(SIG_BLOCK, &mask, NULL);
	if ((previous->sa_flags & SA_SIGINFO) != 0) {
		previous->sa_sigaction(signo, info, context);
	} else {
		previous->sa_handler(signo);
	}
}

static void on_signal(int signo, siginfo_t *info, void *context)
{
	int saved_errno = errno;
	struct guard_thread *thread =
		have_thread_key ? pthread_getspecific(thread_key) : NULL;

	if (signo == SIGBUS && is_fault(info) && mend_region(info->si_addr)) {
		errno = saved_errno;
		return;
	}
	if (thread != NULL && thread->landing != NULL && signo != SIGABRT &&
	    is_self_inflicted(info)) {
		siglongjmp(*thread->landing, 1);
	}
	if (thread != NULL && thread->blame != NULL) {
		_Atomic uint64_t *counter = thread->blame;

		/* Samba's handler ends in abort(): that is the same crash. */
		thread->blame = NULL;
		atomic_fetch_add(counter, 1);
	}
	errno = saved_errno;
	pass_on(signo, info, context);
}

static void install(void)
{
	have_thread_key = pthread_key_create(&thread_key, NULL) == 0;

	for (size_t i = 0; i < SIGNALS; i++) {
		struct sigaction action = {.sa_sigaction = on_signal};

		sigaction(guarded_signals[i], NULL, &previous_actions[i]);
		action.sa_flags = SA_SIGINFO | SA_NODEFER |
				  (previous_actions[i].sa_flags &
				   (SA_ONSTACK | SA_RESTART));
		sigaction(guarded_signals[i], &action, NULL);
	}
}

static __attribute__((noinline)) void introduce(struct guard_thread *thread)
{
	pthread_once(&install_once, install);
	thread->known =
		have_thread_key && pthread_setspecific(thread_key, thread) == 0;
}

static inline struct guard_thread *current_thread(void)
{
	struct guard_thread *thread = &this_thread;

	if (!thread->known) {
		introduce(thread);
	}
	return thread;
}

bool fast_guard_run(void (*fn)(void *), void *arg)
{
	struct guard_thread *volatile thread = current_thread();
	sigjmp_buf *volatile outer = thread->landing;
	_Atomic uint64_t *volatile blame = thread->blame;
	sigjmp_buf landing;

	if (sigsetjmp(landing, 0) != 0) {
		thread->landing = outer;
		thread->blame = blame;
		return false;
	}
	thread->landing = &landing;
	fn(arg);
	thread->landing = outer;
	return true;
}

void fast_guard_escape(void)
{
	if (this_thread.landing == NULL) {
		abort();
	}
	siglongjmp(*this_thread.landing, 1);
}

_Atomic uint64_t *fast_guard_blame(_Atomic uint64_t *counter)
{
	struct guard_thread *thread = current_thread();
	_Atomic uint64_t *previous = thread->blame;

	thread->blame = counter;
	return previous;
}

static struct fast_guard_region *take_region(void)
{
	struct fast_guard_region *region = atomic_load(&regions);

	for (; region != NULL; region = region->next) {
		if (!atomic_exchange(&region->taken, true)) {
			return region;
		}
	}
	region = calloc(1, sizeof(*region));
	if (region == NULL) {
		return NULL;
	}
	atomic_store(&region->taken, true);
	region->next = atomic_load(&regions);
	while (!atomic_compare_exchange_weak(&regions, &region->next, region)) {
	}
	return region;
}

struct fast_guard_region *fast_guard_watch(void *base, size_t size)
{
	struct fast_guard_region *region = take_region();

	if (region == NULL) {
		return NULL;
	}
	pthread_once(&install_once, install);
	atomic_store(&region->broken, false);
	atomic_store(&region->size, size);
	atomic_store(&region->base, base);
	return region;
}

bool fast_guard_region_broken(const struct fast_guard_region *region)
{
	return atomic_load(&region->broken);
}

void fast_guard_unwatch(struct fast_guard_region *region)
{
	atomic_store(&region->base, NULL);
	atomic_store(&region->taken, false);
}
