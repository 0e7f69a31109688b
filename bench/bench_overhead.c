/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* What the bookkeeping adds to each search, and to opening a database. */
#include <stdio.h>
#include <unistd.h>

#include "bench/harness.h"
#include "ldb-fast/cache/cache.h"
#include "ldb-fast/stats/top.h"

#define BATCH 1000
#define CACHE_BYTES ((size_t)256 * 1024 * 1024)

struct recording {
	struct fast_top *top;
	struct fast_search_report report;
};

static unsigned record(void *arg, uint64_t *seed)
{
	const struct recording *recording = arg;

	for (unsigned i = 0; i < BATCH; i++) {
		fast_top_record(recording->top, &recording->report);
	}
	return BATCH;
}

static unsigned open_cache(void *arg, uint64_t *seed)
{
	struct fast_owner owner;
	const char *path = bench_segment_path(&owner);
	struct fast_cache *cache = NULL;

	bench_check(fast_cache_open(path, CACHE_BYTES, &owner, &cache) == 0,
		    "can't make a cache in /dev/shm");
	fast_cache_close(cache);
	return 1;
}

static void report(const char *label, struct job job, unsigned rounds)
{
	struct samples time = {0};

	for (unsigned round = 0; round < rounds; round++) {
		samples_add(&time, bench_nanoseconds(&job));
	}
	printf("%-40s", label);
	samples_print(&time);
	putchar('\n');
}

int main(int argc, char **argv)
{
	unsigned rounds = bench_begin(argc, argv, "Overheads");
	struct ldb_parse_tree *login = ldb_parse_tree(
		NULL, "(&(&(objectClass=user)(sAMAccountName=ann))"
		      "(!(isDeleted=TRUE)))");
	const struct fast_who who = fast_who_of(&(struct fast_origin){
		FAST_SERVICE_LDAP, "192.0.2.7", "EXAMPLE", "ann"});
	struct recording recording = {
		.report = {.who = &who, .tree = login, .nanoseconds = 20000}};
	struct fast_owner owner;

	recording.top = bench_shared(sizeof(*recording.top));

	printf("\n%-40s%*s\n", "", BENCH_COLUMN, "ns");
	report("top: record a login",
	       (struct job){record, &recording, 1, false, NULL}, rounds);
	report("top: the same row from every core",
	       (struct job){record, &recording, bench_cores(), true, NULL},
	       rounds);
	report("open and close a cache",
	       (struct job){open_cache, NULL, 1, false, NULL}, rounds);
	unlink(bench_segment_path(&owner));
	talloc_free(login);
	return 0;
}
