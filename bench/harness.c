/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "bench/harness.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ldb-fast/util/bytes.h"

#define MAX_WORKERS 256
#define MILLISECOND 1000000

/* The 97.5th percentile of Student's t, for 1, 2, ... degrees of freedom. */
static const double student_t[BENCH_MAX_ROUNDS - 1] = {
	12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228,
	2.201,	2.179, 2.160, 2.145, 2.131, 2.120, 2.110, 2.101, 2.093,
};

static uint64_t run_ns = 150 * MILLISECOND;

struct worker {
	const struct job *job;
	pthread_barrier_t *start;
	pthread_t thread;
	pid_t pid;
	unsigned index;
	uint64_t seed;
	uint64_t operations;
	uint64_t began;
	uint64_t ended;
};

struct crew {
	pthread_barrier_t start;
	struct worker workers[MAX_WORKERS];
};

void bench_fail(const char *message)
{
	fprintf(stderr, "benchmark: %s\n", message);
	exit(1);
}

unsigned bench_begin(int argc, char **argv, const char *title)
{
	bool quick = argc == 2 && strcmp(argv[1], "--quick") == 0;
	unsigned rounds = quick ? 4 : 15;

	bench_check(argc == 1 || quick, "the only option is --quick");
	if (quick) {
		run_ns /= 5;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	printf("\n%s\n%u cores; means of %u rounds, with 95%% intervals\n",
	       title, bench_cores(), rounds);
	return rounds;
}

unsigned bench_cores(void)
{
	cpu_set_t set;

	if (sched_getaffinity(0, sizeof(set), &set) != 0) {
		return 1;
	}
	return FAST_MIN((unsigned)CPU_COUNT(&set), MAX_WORKERS);
}

void *bench_shared(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	bench_check(memory != MAP_FAILED, "out of memory");
	return memory;
}

const char *bench_segment_path(struct fast_owner *owner)
{
	static char path[64];

	*owner = (struct fast_owner){geteuid(), getegid(), 0600};
	snprintf(path, sizeof(path), "/dev/shm/ldb-fast-bench-%d", getpid());
	return path;
}

static uint64_t work_until(const struct job *job, uint64_t *seed, uint64_t end)
{
	uint64_t operations = 0;

	do {
		operations += job->step(job->arg, seed);
	} while (fast_clock(CLOCK_MONOTONIC) < end);
	return operations;
}

/* In so short a run, the scheduler may leave two workers on one core. */
static void pin(unsigned index)
{
	unsigned skip = index % bench_cores();
	cpu_set_t set;

	bench_check(sched_getaffinity(0, sizeof(set), &set) == 0,
		    "can't list the cores");
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &set) && skip-- == 0) {
			CPU_ZERO(&set);
			CPU_SET(cpu, &set);
			sched_setaffinity(0, sizeof(set), &set);
			return;
		}
	}
}

static void *work(void *arg)
{
	struct worker *worker = arg;
	uint64_t seed = worker->seed;

	pin(worker->index);
	if (worker->job->prepare != NULL) {
		worker->job->prepare(worker->job->arg);
	}
	pthread_barrier_wait(worker->start);
	worker->began = fast_clock(CLOCK_MONOTONIC);
	worker->operations =
		work_until(worker->job, &seed, worker->began + run_ns);
	worker->ended = fast_clock(CLOCK_MONOTONIC);
	return NULL;
}

static void start_worker(struct worker *worker)
{
	pid_t pid = 0;

	if (!worker->job->processes) {
		bench_check(pthread_create(&worker->thread, NULL, work,
					   worker) == 0,
			    "can't start a thread");
		return;
	}
	pid = fork();
	bench_check(pid != -1, "can't start a process");
	if (pid == 0) {
		work(worker);
		_exit(0);
	}
	worker->pid = pid;
}

static void finish_worker(const struct worker *worker)
{
	int status = 0;

	if (worker->job->processes) {
		waitpid(worker->pid, &status, 0);
		bench_check(status == 0, "a worker failed");
	} else {
		pthread_join(worker->thread, NULL);
	}
}

struct outcome bench_run(const struct job *job)
{
	static uint64_t seeds;
	struct crew *crew = bench_shared(sizeof(*crew));
	struct outcome outcome = {0};
	pthread_barrierattr_t shared;
	uint64_t began = UINT64_MAX;
	uint64_t ended = 0;

	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&crew->start, &shared, job->workers);
	for (unsigned i = 0; i < job->workers; i++) {
		seeds++;
		crew->workers[i] = (struct worker){
			.job = job,
			.index = i,
			.start = &crew->start,
			.seed = fast_hash(&seeds, sizeof(seeds), 0),
		};
		start_worker(&crew->workers[i]);
	}
	for (unsigned i = 0; i < job->workers; i++) {
		const struct worker *worker = &crew->workers[i];

		finish_worker(worker);
		outcome.operations += (double)worker->operations;
		began = FAST_MIN(began, worker->began);
		ended = FAST_MAX(ended, worker->ended);
	}
	outcome.seconds = (double)(ended - began) / 1e9;
	munmap(crew, sizeof(*crew));
	return outcome;
}

double bench_nanoseconds(const struct job *job)
{
	struct outcome outcome = bench_run(job);

	return outcome.seconds * 1e9 * job->workers / outcome.operations;
}

void samples_add(struct samples *samples, double value)
{
	bench_check(samples->count < BENCH_MAX_ROUNDS, "too many rounds");
	samples->values[samples->count++] = value;
}

struct samples samples_ratio(const struct samples *above,
			     const struct samples *below)
{
	struct samples ratios = {0};

	for (unsigned i = 0; i < above->count; i++) {
		samples_add(&ratios, above->values[i] / below->values[i]);
	}
	return ratios;
}

void samples_print(const struct samples *samples)
{
	unsigned count = samples->count;
	double variance = 0;
	double mean = 0;
	char text[64];

	bench_check(count >= 2, "an interval needs two rounds");
	for (unsigned i = 0; i < count; i++) {
		mean += samples->values[i] / count;
	}
	for (unsigned i = 0; i < count; i++) {
		variance += pow(samples->values[i] - mean, 2) / (count - 1);
	}
	snprintf(text, sizeof(text), "%.2f +-%.2f", mean,
		 student_t[count - 2] * sqrt(variance / count));
	printf("%*s", BENCH_COLUMN, text);
}
