/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Magazines against talloc, malloc, and magazines that are first in, first out.
 *
 * Each operation gets a block, fills it and, later, puts it. A request holds a
 * few blocks of mixed sizes at once; a burst fills the magazines first, as a
 * busy moment does, after which their order matters.
 */
#include <stdio.h>
#include <stdlib.h>

#include "bench/harness.h"
#include "ldb-fast/memory/classes.h"
#include "ldb-fast/memory/magazine.h"
#include "ldb-fast/util/bytes.h"

#define MAX_BLOCKS 8
#define REQUESTS 10000
#define BURST MAGAZINE_BLOCKS

struct workload {
	const char *name;
	size_t sizes[MAX_BLOCKS];
	unsigned count;
};

static const struct workload workloads[] = {
	{"small values", {48, 16, 24, 96, 32, 192, 64, 128}, 8},
	{"a request", {48, 16, 4096, 1024, 8192, 256}, 6},
};

/* A magazine with the product's classes and bounds, but a queue. */
#define RING (MAGAZINE_BLOCKS + 1)

struct queue {
	unsigned head;
	unsigned tail;
	unsigned capacity;
	void *blocks[RING];
};

static __thread struct queue queues[CLASSES];

static __attribute__((noinline)) void *fifo_get(size_t size)
{
	unsigned kind = class_of(size);
	struct queue *queue = &queues[kind];

	if (queue->head == queue->tail) {
		queue->capacity = class_capacity(kind);
		return malloc(class_size(kind));
	}
	return queue->blocks[queue->head++ % RING];
}

static __attribute__((noinline)) void fifo_put(void *block, size_t size)
{
	struct queue *queue = &queues[class_of(size)];

	if (queue->tail - queue->head == queue->capacity) {
		free(block);
	} else {
		queue->blocks[queue->tail++ % RING] = block;
	}
}

static void fifo_drain(void)
{
	for (unsigned kind = 0; kind < CLASSES; kind++) {
		while (queues[kind].head != queues[kind].tail) {
			free(fifo_get(class_size(kind)));
		}
	}
}

enum variant {
	LIFO,
	FIFO,
	TALLOC,
	MALLOC,
	VARIANTS
};

static const char *const variant_names[VARIANTS] = {
	"magazines", "FIFO magazines", "talloc", "malloc"};

static inline void *get(enum variant variant, size_t size)
{
	switch (variant) {
	case LIFO:
		return fast_magazine_get(size);
	case FIFO:
		return fifo_get(size);
	case TALLOC:
		return talloc_size(NULL, size);
	default:
		return malloc(size);
	}
}

static inline void put(enum variant variant, void *block, size_t size)
{
	switch (variant) {
	case LIFO:
		fast_magazine_put(block, size);
		break;
	case FIFO:
		fifo_put(block, size);
		break;
	case TALLOC:
		talloc_free(block);
		break;
	default:
		free(block);
	}
}

struct subject {
	const struct workload *workload;
	enum variant variant;
};

/* Runs depth requests that overlap. */
static unsigned run_requests(const struct subject *subject, unsigned depth)
{
	const struct workload *workload = subject->workload;
	void *blocks[BURST][MAX_BLOCKS];

	for (unsigned request = 0; request < depth; request++) {
		for (unsigned i = 0; i < workload->count; i++) {
			size_t size = workload->sizes[i];
			void *block = get(subject->variant, size);

			bench_use(memset(block, 1, size));
			blocks[request][i] = block;
		}
	}
	for (unsigned request = 0; request < depth; request++) {
		for (unsigned i = 0; i < workload->count; i++) {
			put(subject->variant, blocks[request][i],
			    workload->sizes[i]);
		}
	}
	return depth * workload->count;
}

static unsigned step(void *subject, uint64_t *seed)
{
	unsigned operations = run_requests(subject, BURST);

	for (unsigned i = 0; i < REQUESTS; i++) {
		operations += run_requests(subject, 1);
	}
	fifo_drain();
	return operations;
}

static void compare(const struct workload *workload, unsigned threads,
		    unsigned rounds)
{
	struct samples times[VARIANTS] = {0};
	char label[64];

	for (unsigned i = 0; i < rounds * VARIANTS; i++) {
		struct subject subject = {workload, i % VARIANTS};
		const struct job job = {step, &subject, threads, false, NULL};

		samples_add(&times[i % VARIANTS], bench_nanoseconds(&job));
	}
	snprintf(label, sizeof(label), "%s, %u thread%s", workload->name,
		 threads, threads == 1 ? "" : "s");
	printf("\n%-28s%*s%*s\n", label, BENCH_COLUMN, "ns a block",
	       BENCH_COLUMN, "x magazines");
	for (unsigned variant = 0; variant < VARIANTS; variant++) {
		struct samples ratio =
			samples_ratio(&times[variant], &times[LIFO]);

		printf("%-28s", variant_names[variant]);
		samples_print(&times[variant]);
		samples_print(&ratio);
		putchar('\n');
	}
}

int main(int argc, char **argv)
{
	unsigned rounds =
		bench_begin(argc, argv, "Memory: get a block, fill it, put it");

	for (size_t i = 0; i < FAST_ARRAY_SIZE(workloads); i++) {
		compare(&workloads[i], 1, rounds);
		compare(&workloads[i], bench_cores(), rounds);
	}
	return 0;
}
