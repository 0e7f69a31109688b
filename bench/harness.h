/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * What the micro-benchmarks share. Variants are run in turn, round after round,
 * so that a change in the machine's speed touches all of them alike.
 */
#ifndef LDB_FAST_BENCH_HARNESS_H
#define LDB_FAST_BENCH_HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ldb-fast/shm/owner.h"

#define BENCH_MAX_ROUNDS 20

/* One value for each round. */
struct samples {
	double values[BENCH_MAX_ROUNDS];
	unsigned count;
};

/* Work for some threads or processes, which all run for the same time. */
struct job {
	/* Does a few operations, and returns how many. */
	unsigned (*step)(void *arg, uint64_t *seed);
	void *arg;
	unsigned workers;
	bool processes;
	/* If set, each worker calls it before the clock starts. */
	void (*prepare)(void *arg);
};

struct outcome {
	double operations;
	double seconds;
};

/* Reads the command line, which may be --quick. Returns the rounds to run. */
unsigned bench_begin(int argc, char **argv, const char *title);

unsigned bench_cores(void);

struct outcome bench_run(const struct job *job);

/* Runs the job, and gives what one operation took one worker. */
double bench_nanoseconds(const struct job *job);

void samples_add(struct samples *samples, double value);

/* The ratio of each round's values. */
struct samples samples_ratio(const struct samples *above,
			     const struct samples *below);

/* Prints a column of BENCH_COLUMN: the mean, and its 95% interval. */
#define BENCH_COLUMN 17
void samples_print(const struct samples *samples);

/*
 * A name in shared memory for a segment, and its owner. Unlink it as soon as it
 * is open, and nothing is left behind.
 */
const char *bench_segment_path(struct fast_owner *owner);

/* Zeroed memory that forked workers share. */
void *bench_shared(size_t size);

_Noreturn void bench_fail(const char *message);

/* Ends the program with this message unless the condition holds. */
static inline void bench_check(bool holds, const char *message)
{
	if (!holds) {
		bench_fail(message);
	}
}

static inline uint32_t bench_random(uint64_t *seed, uint32_t bound)
{
	*seed = *seed * UINT64_C(6364136223846793005) + 1;
	return (uint32_t)(((*seed >> 32) * bound) >> 32);
}

#endif
