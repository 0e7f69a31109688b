/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Making and freeing a backend's pblock for a base search, and the larger one
 * that an LDAP client's search has above it, against one flat block of 712
 * bytes that has room for every field a server might want. The flat block is
 * also taken from the magazines, to show how much of the gain is theirs.
 */
#include <stdio.h>
#include <stdlib.h>

#include "bench/harness.h"
#include "ldb-fast/util/bytes.h"
#include "pblock/pblock.h"

#define BATCH 5000
#define FLAT_BYTES 712

struct flat_block {
	void *fields[FLAT_BYTES / sizeof(void *)];
};

static struct fast_pblock *make_pblock(void *value)
{
	struct fast_pblock *pb = fast_pblock_new(value);

	bench_check(pb != NULL && fast_pblock_set_search(pb, value) &&
			    fast_pblock_set_plan(pb, value),
		    "out of memory");
	return pb;
}

static struct fast_pblock *make_upper(void *value)
{
	struct fast_pblock *pb = fast_pblock_new(value);

	bench_check(pb != NULL && fast_pblock_set_access(pb, value) &&
			    fast_pblock_set_sent_row(pb, value),
		    "out of memory");
	return pb;
}

static size_t bytes_of(struct fast_pblock *pb)
{
	size_t bytes = fast_pblock_bytes(pb);

	fast_pblock_free(pb);
	return bytes;
}

static struct flat_block *fill_flat(struct flat_block *block, void *value)
{
	bench_check(block != NULL, "out of memory");
	block->fields[0] = block->fields[1] = block->fields[2] = value;
	bench_use(block);
	return block;
}

static unsigned use_pblock(void *arg, uint64_t *seed)
{
	for (unsigned i = 0; i < BATCH; i++) {
		struct fast_pblock *pb = make_pblock(seed);

		bench_use(pb);
		fast_pblock_free(pb);
	}
	return BATCH;
}

static unsigned use_upper(void *arg, uint64_t *seed)
{
	for (unsigned i = 0; i < BATCH; i++) {
		struct fast_pblock *pb = make_upper(seed);

		bench_use(pb);
		fast_pblock_free(pb);
	}
	return BATCH;
}

static unsigned use_calloc(void *arg, uint64_t *seed)
{
	for (unsigned i = 0; i < BATCH; i++) {
		free(fill_flat(calloc(1, FLAT_BYTES), seed));
	}
	return BATCH;
}

static unsigned use_talloc(void *arg, uint64_t *seed)
{
	for (unsigned i = 0; i < BATCH; i++) {
		talloc_free(
			fill_flat(talloc_zero(NULL, struct flat_block), seed));
	}
	return BATCH;
}

static unsigned use_magazine(void *arg, uint64_t *seed)
{
	for (unsigned i = 0; i < BATCH; i++) {
		struct flat_block *block = fast_magazine_get(FLAT_BYTES);

		bench_check(block != NULL, "out of memory");
		/* The compiler's inline memset() would be slower. */
		explicit_bzero(block, FLAT_BYTES);
		fast_magazine_put(fill_flat(block, seed), FLAT_BYTES);
	}
	return BATCH;
}

static const struct {
	const char *name;
	unsigned (*step)(void *arg, uint64_t *seed);
	struct fast_pblock *(*make)(void *value);
} variants[] = {
	{"pblock", use_pblock, make_pblock},
	{"pblock with a part", use_upper, make_upper},
	{"flat, from calloc", use_calloc, NULL},
	{"flat, from talloc", use_talloc, NULL},
	{"flat, from the magazines", use_magazine, NULL},
};
#define VARIANTS FAST_ARRAY_SIZE(variants)

int main(int argc, char **argv)
{
	unsigned rounds = bench_begin(argc, argv, "The pblock: make and free");
	struct samples times[VARIANTS] = {0};

	for (unsigned i = 0; i < rounds * VARIANTS; i++) {
		const struct job job = {.step = variants[i % VARIANTS].step,
					.workers = 1};

		samples_add(&times[i % VARIANTS], bench_nanoseconds(&job));
	}
	printf("\n%-28s%6s%*s%*s\n", "", "bytes", BENCH_COLUMN, "ns",
	       BENCH_COLUMN, "x pblock");
	for (size_t i = 0; i < VARIANTS; i++) {
		struct samples ratio = samples_ratio(&times[i], &times[0]);

		printf("%-28s%6zu", variants[i].name,
		       variants[i].make != NULL
			       ? bytes_of(variants[i].make(&rounds))
			       : FLAT_BYTES);
		samples_print(&times[i]);
		samples_print(&ratio);
		putchar('\n');
	}
	return 0;
}
