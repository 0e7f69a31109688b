/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The table of totals, from one thread and from many. */
#include "tests/lib/support.h"

#include "ldb-fast/stats/shape.h"
#include "ldb-fast/stats/top.h"

#define THREADS 6

/* What fast_top_each() showed. */
struct seen {
	const char *wanted;
	struct fast_top_row row; /* of the wanted shape, without its strings */
	char unindexed[80];
	unsigned rows;
	uint64_t calls;
};

static void see_row(void *arg, const struct fast_top_row *row)
{
	struct seen *seen = arg;

	require(row->name[0] == '(' || row->name[0] == '1');
	seen->rows++;
	seen->calls += row->calls;
	if (strcmp(row->name, seen->wanted) == 0) {
		seen->row = *row;
		snprintf(seen->unindexed, sizeof(seen->unindexed), "%s",
			 row->unindexed != NULL ? row->unindexed : "-");
	}
}

static struct seen look(const struct fast_top *top, const char *wanted)
{
	struct seen seen = {.wanted = wanted};

	fast_top_each(top, FAST_TOP_SHAPES, see_row, &seen);
	return seen;
}

static struct fast_top *open_top(const struct scratch *scratch)
{
	struct fast_top *top = NULL;

	require(fast_top_open(scratch->path, &scratch->owner, &top) == 0);
	return top;
}

/* Records a search for (a<number>=*). */
static void record(struct fast_top *top, unsigned number,
		   struct fast_search_report report)
{
	struct ldb_parse_tree tree = {.operation = LDB_OP_PRESENT};
	char name[16];

	snprintf(name, sizeof(name), "a%u", number);
	tree.u.present.attr = name;
	report.tree = &tree;
	fast_top_record(top, &report);
}

static void record_time(struct fast_top *top, unsigned number, uint64_t ns)
{
	record(top, number, (struct fast_search_report){.nanoseconds = ns});
}

static void record_fallback(void *scratch)
{
	record(open_top(scratch), 1,
	       (struct fast_search_report){.scope = LDB_SCOPE_ONELEVEL,
					   .nanoseconds = 500,
					   .entries_read = 7,
					   .fallback = 15,
					   .unindexed = "ti\ntle"});
}

static void test_totals_span_processes(void **state)
{
	struct fast_top *top = open_top(*state);
	struct seen seen;

	record(top, 1,
	       (struct fast_search_report){.scope = LDB_SCOPE_ONELEVEL,
					   .nanoseconds = 1000,
					   .entries_read = 3,
					   .entries_returned = 2});
	assert_string_equal(look(top, "(a1=*)").unindexed, "-");
	assert_int_equal(child_run(record_fallback, *state), 0);
	record_time(top, 2, 1);

	seen = look(top, "(a1=*)");
	assert_int_equal(seen.rows, 2);
	assert_int_equal(seen.row.scope, LDB_SCOPE_ONELEVEL);
	assert_int_equal(seen.row.calls, 2);
	assert_int_equal(seen.row.total_ns, 1500);
	assert_int_equal(seen.row.entries_read, 10);
	assert_int_equal(seen.row.entries_returned, 2);
	assert_int_equal(seen.row.fallbacks[0], 1);
	assert_int_equal(seen.row.fallbacks[15], 1);
	assert_string_equal(seen.unindexed, "ti\\0Atle");

	fast_top_reset(top);
	assert_int_equal(look(top, "").rows, 0);
	fast_top_close(top);
}

static void test_a_saving_is_kept_with_its_shape(void **state)
{
	struct ldb_parse_tree tree = {.operation = LDB_OP_PRESENT};
	struct fast_top *top = open_top(*state);
	struct fast_timing sample = {800, 200, true, true};
	struct fast_timing untimed = {.stock_ns = 400};
	uint64_t shape = 0;
	struct seen seen;

	tree.u.present.attr = "a1";
	shape = fast_shape_hash(&tree, LDB_SCOPE_BASE);
	fast_top_record_timing(top, shape, &untimed);
	assert_false(untimed.is_known || fast_top_is_timed(top, shape));
	fast_top_record_timing(top, shape, &sample);
	fast_top_record_timing(top, shape, &untimed);
	assert_true(untimed.is_known && fast_top_is_timed(top, shape));
	record_time(top, 1, 1000);
	seen = look(top, "(a1=*)");
	assert_int_equal(seen.row.calls, 1);
	assert_int_equal(seen.row.samples, 1);
	assert_int_equal(seen.row.stock_ns, 1200);
	assert_int_equal(seen.row.our_ns, 300);
	fast_top_close(top);
}

static void test_no_table_records_nothing(void **state)
{
	record_time(NULL, 1, 1);
	fast_top_reset(NULL);
	assert_int_equal(look(NULL, "").rows +
				 fast_top_dropped(NULL, FAST_TOP_SHAPES),
			 0);
	fast_top_close(NULL);
}

static void test_p99_is_within_an_eighth(void **state)
{
	struct fast_top *top = open_top(*state);

	for (uint64_t ns = 1024; ns < UINT64_C(400000000000); ns += ns / 3) {
		fast_top_reset(top);
		for (unsigned i = 0; i < 98; i++) {
			record_time(top, 1, ns / 10);
		}
		record_time(top, 1, ns);
		record_time(top, 1, UINT64_MAX / 2);
		assert_in_range(look(top, "(a1=*)").row.p99_ns, ns - ns / 8,
				ns + ns / 8);
	}
	fast_top_close(top);
}

static void test_a_full_table_drops_cheap_shapes(void **state)
{
	struct fast_top *top = open_top(*state);
	struct seen seen;

	for (unsigned number = 1; number <= 5000; number++) {
		record_time(top, number, 1000);
	}
	record_time(top, 0, 1000000);
	seen = look(top, "(a0=*)");
	assert_int_equal(seen.rows, FAST_TOP_ROWS);
	assert_int_equal(seen.row.total_ns, 1000000);
	assert_int_equal(seen.calls + fast_top_dropped(top, FAST_TOP_SHAPES),
			 5001);
	fast_top_close(top);
}

static void record_client(struct fast_top *top, unsigned number, uint64_t ns)
{
	struct fast_origin origin = {0};
	struct fast_who who;

	snprintf(origin.address, sizeof(origin.address), "10.0.%u.%u",
		 number / 256, number % 256);
	who = fast_who_of(&origin);
	record(top, 1,
	       (struct fast_search_report){.who = &who, .nanoseconds = ns});
}

static void test_a_busy_newcomer_gets_into_a_full_table(void **state)
{
	struct fast_top *top = open_top(*state);
	struct seen seen = {.wanted = "10.0.0.0"};

	for (unsigned number = 1; number <= 5000; number++) {
		record_client(top, number, 1000000);
	}
	/* Each of its searches is far cheaper than any row's total. */
	for (unsigned number = 1; number <= 5000; number++) {
		record_client(top, 0, 1000);
		record_client(top, 5000 + number, 10);
	}
	fast_top_each(top, FAST_TOP_CLIENTS, see_row, &seen);
	assert_int_equal(seen.rows, FAST_TOP_CALLERS);
	assert_in_range(seen.row.calls, 2500, 5000);
	assert_int_equal(seen.calls + fast_top_dropped(top, FAST_TOP_CLIENTS),
			 15000);
	fast_top_close(top);
}

static void join_and_die(void *waiters)
{
	fast_waiters_join(waiters, 1000);
}

static void test_waiters_count_from_the_holders_start(void **state)
{
	/* The tickets' clock wraps round between the first two. */
	const uint64_t start = (UINT64_C(1) << 42) * 1000;
	struct fast_top *top = open_top(*state);
	struct fast_waiters *waiters = fast_top_waiters(top);
	const uint64_t early = fast_waiters_join(waiters, start - 5000);
	struct fast_waiting sum;

	fast_waiters_join(waiters, start + 7000);
	fast_waiters_join(waiters, start + 11000);
	assert_int_equal(child_run(join_and_die, waiters), 0);
	sum = fast_waiters_sum(waiters, start, start + 10000);
	assert_int_equal(sum.count, 2);
	assert_int_equal(sum.nanoseconds, 10000 + 3000);
	fast_waiters_leave(waiters, early);
	sum = fast_waiters_sum(waiters, start, start + 10000);
	assert_int_equal(sum.nanoseconds, 3000);
	fast_top_close(top);
}

static void test_noise_is_never_shown(void **state)
{
	struct scratch *scratch = *state;
	struct fast_top *top = open_top(scratch);
	int fd = open(scratch->path, O_RDWR);
	size_t size = (size_t)lseek(fd, 0, SEEK_END);
	char *noise = malloc(size);
	uint64_t seed = 1;

	random_fill(&seed, noise, size);
	assert_int_equal(pwrite(fd, noise, size, 0), size);
	assert_int_equal(look(top, "").rows, 0);
	record_time(top, 1, 1000);
	assert_int_equal(look(top, "(a1=*)").row.total_ns, 1000);
	assert_int_equal(look(top, "").rows, 1);
	fast_top_reset(top);
	record_time(top, 1, 1000);
	assert_int_equal(look(top, "(a1=*)").row.calls, 1);
	free(noise);
	close(fd);
	fast_top_close(top);
}

static void record_and_look(void *top, unsigned index)
{
	for (unsigned i = 0; i < 5000; i++) {
		record(top, i % 50,
		       (struct fast_search_report){
			       .nanoseconds = 10,
			       .unindexed = index % 2 == 0 ? "even" : "odd"});
		if (i % 500 == 0) {
			look(top, "");
		}
	}
}

static void test_no_thread_loses_a_search(void **state)
{
	struct fast_top *top = open_top(*state);
	struct seen seen;

	threads_run(THREADS, record_and_look, top);
	seen = look(top, "(a7=*)");
	assert_int_equal(seen.rows, 50);
	assert_int_equal(seen.calls, THREADS * 5000);
	assert_int_equal(seen.row.total_ns, THREADS * 100 * 10);
	fast_top_close(top);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_totals_span_processes),
		scratch_test(test_a_saving_is_kept_with_its_shape),
		cmocka_unit_test(test_no_table_records_nothing),
		scratch_test(test_p99_is_within_an_eighth),
		scratch_test(test_a_full_table_drops_cheap_shapes),
		scratch_test(test_a_busy_newcomer_gets_into_a_full_table),
		scratch_test(test_waiters_count_from_the_holders_start),
		scratch_test(test_noise_is_never_shown),
		scratch_test(test_no_thread_loses_a_search),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
