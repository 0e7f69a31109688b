/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "tests/lib/support.h"

#include <ftw.h>
#include <pthread.h>
#include <sys/resource.h>

#include "ldb-fast/inject/inject.h"

#define MAX_THREADS 64
#define CHILD_SECONDS 60

int scratch_setup(void **state)
{
	struct scratch *scratch = calloc(1, sizeof(*scratch));

	require(scratch != NULL);
	snprintf(scratch->folder, sizeof(scratch->folder),
		 "/dev/shm/ldb-fast-unit-XXXXXX");
	require(mkdtemp(scratch->folder) != NULL);
	snprintf(scratch->path, sizeof(scratch->path), "%s/file",
		 scratch->folder);
	scratch->owner = (struct fast_owner){geteuid(), getegid(), 0600};
	*state = scratch;
	return 0;
}

static int remove_one(const char *path, const struct stat *st, int type,
		      struct FTW *where)
{
	return remove(path);
}

int scratch_teardown(void **state)
{
	struct scratch *scratch = *state;
	int ret = nftw(scratch->folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);

	inject(NULL, 0);
	free(scratch);
	return ret;
}

/* SplitMix64, in which neighbouring seeds give unrelated streams. */
uint64_t random_next(uint64_t *state)
{
	uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
	return value ^ (value >> 31);
}

size_t random_below(uint64_t *state, size_t bound)
{
	return (size_t)(random_next(state) % bound);
}

void random_fill(uint64_t *state, void *bytes, size_t length)
{
	for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
		uint64_t word = random_next(state);
		size_t left = length - at;

		memcpy((char *)bytes + at, &word,
		       left < sizeof(word) ? left : sizeof(word));
	}
}

bool require_aborts;

void require_failed(const char *text, const char *file, int line)
{
	fprintf(stderr, "%s:%d: false: %s\n", file, line, text);
	if (require_aborts) {
		abort();
	}
	_exit(1);
}

pid_t child_start(void (*fn)(void *), void *arg)
{
	const struct rlimit no_core = {0, 0};
	pid_t pid = fork();

	require(pid != -1);
	if (pid == 0) {
		setrlimit(RLIMIT_CORE, &no_core);
		signal(SIGSEGV, SIG_DFL);
		signal(SIGBUS, SIG_DFL);
		signal(SIGFPE, SIG_DFL);
		signal(SIGABRT, SIG_DFL);
		alarm(CHILD_SECONDS);
		fn(arg);
		_exit(0);
	}
	return pid;
}

int child_wait(pid_t pid)
{
	int status = 0;

	require(waitpid(pid, &status, 0) == pid);
	return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

int child_run(void (*fn)(void *), void *arg)
{
	return child_wait(child_start(fn, arg));
}

struct thread {
	pthread_t id;
	pthread_barrier_t *start;
	void (*fn)(void *, unsigned);
	void *arg;
	unsigned index;
};

static void *thread_main(void *arg)
{
	struct thread *thread = arg;

	pthread_barrier_wait(thread->start);
	thread->fn(thread->arg, thread->index);
	return NULL;
}

void threads_run(unsigned count, void (*fn)(void *, unsigned), void *arg)
{
	struct thread threads[MAX_THREADS];
	pthread_barrier_t start;

	require(count <= MAX_THREADS);
	pthread_barrier_init(&start, NULL, count);
	for (unsigned i = 0; i < count; i++) {
		threads[i] = (struct thread){
			.start = &start, .fn = fn, .arg = arg, .index = i};
		require(pthread_create(&threads[i].id, NULL, thread_main,
				       &threads[i]) == 0);
	}
	for (unsigned i = 0; i < count; i++) {
		pthread_join(threads[i].id, NULL);
	}
	pthread_barrier_destroy(&start);
}

void inject(const char *kind, unsigned nth)
{
	char value[32];

	unsetenv("LDB_FAST_TEST_FAULT");
	fast_inject(FAST_INJECT_ALLOC);
	if (kind != NULL) {
		snprintf(value, sizeof(value), "%s:%u", kind, nth);
		setenv("LDB_FAST_TEST_FAULT", value, 1);
	}
}

struct ldb_context *bare_ldb(void)
{
	struct ldb_context *ldb = NULL;

	setenv("LDB_MODULES_PATH", "", 1);
	/* Debian's libldb loads Samba's modules anyway, in a way ASan refuses.
	 */
	setenv("LDB_MODULES_DISABLE_DEEPBIND", "1", 1);
	ldb = ldb_init(NULL, NULL);
	require(ldb != NULL);
	return ldb;
}

size_t file_footprint(const char *path)
{
	struct stat st;

	require(stat(path, &st) == 0);
	return (size_t)st.st_blocks * 512;
}
