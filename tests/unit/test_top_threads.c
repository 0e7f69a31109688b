/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The table of totals, from one thread and from many. */
#include "tests/lib/support.h"

#include <sys/mman.h>

#include "ldb-fast/stats/shape.h"
#include "ldb-fast/stats/top.h"

#define THREADS 6

/* What a table shows. */
struct seen {
	struct fast_top_row row; /* the one wanted */
	unsigned rows;
	uint64_t calls;
};

static struct seen look_in(struct fast_top *top, enum fast_top_table table,
			   const char *wanted)
{
	struct seen seen = {0};
	struct fast_top_row row;

	for (size_t i = fast_top_first[table]; i < fast_top_first[table + 1];
	     i++) {
		if (fast_top_read(top, i, &row)) {
			seen.rows++;
			seen.calls += fast_top_calls(&row);
			if (strcmp(row.name, wanted) == 0) {
				seen.row = row;
			}
		}
	}
	return seen;
}

static struct seen look(struct fast_top *top, const char *wanted)
{
	return look_in(top, FAST_TOP_SHAPES, wanted);
}

/* Children share it. */
static struct fast_top *new_top(void)
{
	struct fast_top *top = mmap(NULL, sizeof(*top), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	require(top != MAP_FAILED);
	return top;
}

/* Records a search for (a<number>=*). */
static void record(struct fast_top *top, unsigned number,
		   struct fast_search_report report)
{
	struct ldb_parse_tree tree = {.operation = LDB_OP_PRESENT};
	const struct fast_who nobody = {0};
	char name[16];

	snprintf(name, sizeof(name), "a%u", number);
	tree.u.present.attr = name;
	report.tree = &tree;
	report.who = report.who != NULL ? report.who : &nobody;
	fast_top_record(top, &report);
}

static void record_time(struct fast_top *top, unsigned number, uint64_t ns)
{
	record(top, number, (struct fast_search_report){.nanoseconds = ns});
}

static void record_fallback(void *top)
{
	record(top, 1,
	       (struct fast_search_report){.scope = LDB_SCOPE_ONELEVEL,
					   .nanoseconds = 500,
					   .entries_read = 7,
					   .fallback = 15,
					   .unindexed = "ti\ntle"});
}

static void test_totals_span_processes(void **state)
{
	struct fast_top *top = new_top();
	struct seen seen;

	record(top, 1,
	       (struct fast_search_report){.scope = LDB_SCOPE_ONELEVEL,
					   .nanoseconds = 1000,
					   .entries_read = 3,
					   .entries_returned = 2});
	seen = look(top, "one(a1=*)");
	assert_string_equal(seen.row.unindexed, "");
	assert_int_equal(child_run(record_fallback, top), 0);
	record_time(top, 2, 1);

	seen = look(top, "one(a1=*)");
	assert_int_equal(seen.rows, 2);
	assert_int_equal(fast_top_calls(&seen.row), 2);
	assert_int_equal(seen.row.totals[FAST_TOTAL_NS], 1500);
	assert_int_equal(seen.row.totals[FAST_TOTAL_READ], 10);
	assert_int_equal(seen.row.totals[FAST_TOTAL_RETURNED], 2);
	assert_int_equal(seen.row.totals[FAST_TOTAL_FALLBACKS + 15], 1);
	assert_string_equal(seen.row.unindexed, "ti\\0Atle");

	fast_top_reset(top);
	assert_int_equal(look(top, "").rows, 0);
}

static void test_a_saving_is_kept_with_its_shape(void **state)
{
	struct ldb_parse_tree tree = {.operation = LDB_OP_PRESENT};
	struct fast_top *top = new_top();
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
	seen = look(top, "base(a1=*)");
	assert_int_equal(fast_top_calls(&seen.row), 1);
	assert_int_equal(seen.row.totals[FAST_TOTAL_SAMPLES], 1);
	assert_int_equal(seen.row.totals[FAST_TOTAL_STOCK_NS], 1200);
	assert_int_equal(seen.row.totals[FAST_TOTAL_OUR_NS], 300);
}

static void test_p99_is_within_an_eighth(void **state)
{
	struct fast_top *top = new_top();
	struct seen seen;

	for (uint64_t ns = 1024; ns < UINT64_C(400000000000); ns += ns / 3) {
		fast_top_reset(top);
		for (unsigned i = 0; i < 98; i++) {
			record_time(top, 1, ns / 10);
		}
		record_time(top, 1, ns);
		record_time(top, 1, UINT64_MAX / 2);
		seen = look(top, "base(a1=*)");
		assert_in_range(fast_top_p99_ns(&seen.row), ns - ns / 8,
				ns + ns / 8);
	}
}

static void test_a_full_table_drops_cheap_shapes(void **state)
{
	struct fast_top *top = new_top();
	struct seen seen;

	for (unsigned number = 1; number <= 5000; number++) {
		record_time(top, number, 1000);
	}
	record_time(top, 0, 1000000);
	seen = look(top, "base(a0=*)");
	assert_int_equal(seen.rows, 512);
	assert_int_equal(seen.row.totals[FAST_TOTAL_NS], 1000000);
	assert_int_equal(seen.calls + top->dropped[FAST_TOP_SHAPES], 5001);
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
	struct fast_top *top = new_top();
	struct seen seen;

	for (unsigned number = 1; number <= 5000; number++) {
		record_client(top, number, 1000000);
	}
	/* Each of its searches is far cheaper than any row's total. */
	for (unsigned number = 1; number <= 5000; number++) {
		record_client(top, 0, 1000);
		record_client(top, 5000 + number, 10);
	}
	seen = look_in(top, FAST_TOP_CLIENTS, "10.0.0.0");
	assert_int_equal(seen.rows, 256);
	assert_in_range(fast_top_calls(&seen.row), 2500, 5000);
	assert_int_equal(seen.calls + top->dropped[FAST_TOP_CLIENTS], 15000);
}

static void join_and_die(void *waiters)
{
	fast_waiters_join(waiters, 1000);
}

static void test_waiters_count_from_the_holders_start(void **state)
{
	/* The tickets' clock wraps round between the first two. */
	const uint64_t start = (UINT64_C(1) << 42) * 1000;
	struct fast_top *top = new_top();
	struct fast_waiters *waiters = &top->waiters;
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
}

static void test_noise_is_never_shown(void **state)
{
	struct fast_top *top = new_top();
	uint64_t seed = 1;

	random_fill(&seed, top, sizeof(*top));
	assert_int_equal(look(top, "").rows, 0);
	record_time(top, 1, 1000);
	assert_int_equal(look(top, "base(a1=*)").row.totals[FAST_TOTAL_NS],
			 1000);
	assert_int_equal(look(top, "").rows, 1);
	fast_top_reset(top);
	record_time(top, 1, 1000);
	assert_int_equal(look(top, "").calls, 1);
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
	struct fast_top *top = new_top();
	struct seen seen;

	threads_run(THREADS, record_and_look, top);
	seen = look(top, "base(a7=*)");
	assert_int_equal(seen.rows, 50);
	assert_int_equal(seen.calls, THREADS * 5000);
	assert_int_equal(seen.row.totals[FAST_TOTAL_NS], THREADS * 100 * 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_totals_span_processes),
		cmocka_unit_test(test_a_saving_is_kept_with_its_shape),
		cmocka_unit_test(test_p99_is_within_an_eighth),
		cmocka_unit_test(test_a_full_table_drops_cheap_shapes),
		cmocka_unit_test(test_a_busy_newcomer_gets_into_a_full_table),
		cmocka_unit_test(test_waiters_count_from_the_holders_start),
		cmocka_unit_test(test_noise_is_never_shown),
		cmocka_unit_test(test_no_thread_loses_a_search),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
