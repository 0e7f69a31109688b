/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * An open-addressed table of shape hashes, each with a row of atomic counters.
 *
 * A process claims a row by swapping its hash in. The row's text carries a
 * checksum, seeded with that hash, and a row whose text does not match is not
 * shown. A later search of the shape writes the text again if it is missing, so
 * a process that is killed half-way leaves nothing for anyone to wait on.
 *
 * A search that is recorded just as its row is reset or taken over may be lost,
 * or counted for the new shape. That is the price of having no lock.
 */
#include "ldb-fast/stats/top.h"

#include <errno.h>
#include <stdlib.h>

#include "ldb-fast/shm/segment.h"
#include "ldb-fast/shm/shared.h"
#include "ldb-fast/util/bytes.h"

#define PROBES 16
#define SHAPE_BYTES 504
#define NAME_BYTES 72

/* Four buckets for each doubling of time, from 256 ns to a quarter hour. */
#define TIME_UNIT_LOG2 8
#define STEPS 4
#define STEPS_LOG2 2
#define BUCKETS 124

/* What is not summed elsewhere: calls are the sum of the histogram. */
struct top_totals {
	_Atomic uint64_t total_ns;
	_Atomic uint64_t entries_read;
	_Atomic uint64_t entries_returned;
	_Atomic uint64_t compared;
	_Atomic uint64_t compared_stock_ns;
	_Atomic uint64_t compared_our_ns;
	_Atomic uint64_t fallbacks[FAST_TOP_FALLBACKS];
	_Atomic uint64_t histogram[BUCKETS];
};

struct shared_row {
	_Alignas(64) _Atomic uint64_t
		described; /* the hash, once shape is set */
	_Atomic uint64_t unindexed_sum;
	struct top_totals totals;
	_Atomic uint64_t scope;
	_Atomic uint64_t shape_sum;
	char shape[SHAPE_BYTES];
	char unindexed[NAME_BYTES];
};

struct shared_table {
	_Atomic uint64_t hashes[FAST_TOP_ROWS]; /* 0 for a free row */
	_Atomic uint64_t dropped;
	struct shared_row rows[FAST_TOP_ROWS];
};

struct fast_top {
	struct fast_segment *segment;
	struct shared_table *table;
};

int fast_top_open(const char *path, const struct fast_owner *owner,
		  struct fast_top **out)
{
	struct fast_top *top = calloc(1, sizeof(*top));
	int ret = 0;

	*out = NULL;
	if (top == NULL) {
		return ENOMEM;
	}
	ret = fast_segment_open(path, sizeof(*top->table), owner, true,
				&top->segment);
	if (ret != 0) {
		free(top);
		return ret;
	}
	top->table = top->segment->base;
	*out = top;
	return 0;
}

void fast_top_check(struct fast_top *top)
{
	if (top != NULL) {
		fast_segment_check(top->segment);
	}
}

void fast_top_close(struct fast_top *top)
{
	if (top != NULL) {
		fast_segment_close(top->segment);
		free(top);
	}
}

static unsigned bucket_of(uint64_t nanoseconds)
{
	uint64_t units = nanoseconds >> TIME_UNIT_LOG2;
	unsigned shift = 0;

	if (units >= STEPS) {
		shift = 63 - (unsigned)__builtin_clzll(units) - STEPS_LOG2;
	}
	return FAST_MIN(shift * STEPS + (unsigned)(units >> shift),
			BUCKETS - 1);
}

static uint64_t bucket_middle(unsigned bucket)
{
	unsigned shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
	uint64_t halves = 2 * (uint64_t)(bucket - shift * STEPS) + 1;

	return halves << (shift + TIME_UNIT_LOG2 - 1);
}

static uint64_t count_calls(const struct top_totals *totals)
{
	uint64_t calls = 0;

	for (unsigned i = 0; i < BUCKETS; i++) {
		calls += fast_shared_load(&totals->histogram[i]);
	}
	return calls;
}

static void wipe(struct shared_row *row)
{
	fast_shared_store(&row->described, 0);
	fast_shared_store(&row->unindexed_sum, 0);
	fast_shared_zero(&row->totals, sizeof(row->totals));
}

/* So that cheap, rare shapes can't keep a costly one out of a full table. */
static struct shared_row *take_over(struct shared_table *table, uint64_t hash,
				    uint64_t nanoseconds)
{
	size_t cheapest = FAST_TOP_ROWS;
	uint64_t least = nanoseconds;
	uint64_t holder = 0;

	for (size_t i = 0; i < PROBES; i++) {
		size_t index = (hash + i) % FAST_TOP_ROWS;
		uint64_t cost =
			fast_shared_load(&table->rows[index].totals.total_ns);

		if (cost < least) {
			least = cost;
			cheapest = index;
		}
	}
	if (cheapest == FAST_TOP_ROWS) {
		return NULL;
	}
	holder = fast_shared_load(&table->hashes[cheapest]);
	if (!fast_shared_swap(&table->hashes[cheapest], holder, hash)) {
		return NULL;
	}
	fast_shared_add(&table->dropped,
			count_calls(&table->rows[cheapest].totals));
	wipe(&table->rows[cheapest]);
	return &table->rows[cheapest];
}

static struct shared_row *find_row(struct shared_table *table, uint64_t hash)
{
	for (size_t i = 0; i < PROBES; i++) {
		size_t index = (hash + i) % FAST_TOP_ROWS;
		uint64_t holder = fast_shared_load(&table->hashes[index]);

		if (holder == 0 &&
		    atomic_compare_exchange_strong(&table->hashes[index],
						   &holder, hash)) {
			holder = hash;
		}
		if (holder == hash) {
			return &table->rows[index];
		}
	}
	return NULL;
}

static void write_text(char *field, _Atomic uint64_t *sum,
		       const struct fast_line *line, uint64_t seed)
{
	fast_shared_copy(field, line->text, line->length + 1);
	atomic_store(sum, fast_hash(line->text, line->length, seed));
}

/* Copies a field to text, of the same size. False if it is not whole. */
static bool read_text(char *text, const char *field, size_t size,
		      const _Atomic uint64_t *sum, uint64_t seed)
{
	uint64_t expected = atomic_load(sum);

	fast_shared_copy(text, field, size);
	text[size - 1] = '\0';
	return expected == fast_hash(text, strlen(text), seed);
}

static __attribute__((noinline)) void
describe(struct shared_row *row, uint64_t hash,
	 const struct fast_search_report *report)
{
	char buffer[SHAPE_BYTES];
	struct fast_line line = fast_line_in(buffer, sizeof(buffer));
	uint64_t scope = (uint64_t)report->scope;

	fast_shape_print(&line, report->tree, false);
	fast_shared_store(&row->scope, scope);
	write_text(row->shape, &row->shape_sum, &line, hash ^ scope);
	fast_shared_store(&row->described, hash);
}

static void note_unindexed(struct shared_row *row, uint64_t hash,
			   const char *name)
{
	char buffer[NAME_BYTES];
	struct fast_line line = fast_line_in(buffer, sizeof(buffer));
	size_t length = FAST_MIN(strlen(name), NAME_BYTES);

	if (fast_shared_load(&row->unindexed_sum) !=
	    fast_hash(name, length, hash)) {
		fast_line_escape(&line, name, length, " ");
		write_text(row->unindexed, &row->unindexed_sum, &line, hash);
	}
}

void fast_top_record(struct fast_top *top,
		     const struct fast_search_report *report)
{
	struct top_totals *totals = NULL;
	struct shared_row *row = NULL;
	uint64_t hash = 0;

	if (top == NULL) {
		return;
	}
	hash = fast_shape_hash(report->tree, report->scope);
	row = find_row(top->table, hash);
	if (row == NULL) {
		row = take_over(top->table, hash, report->nanoseconds);
	}
	if (row == NULL) {
		fast_shared_add(&top->table->dropped, 1);
		return;
	}
	totals = &row->totals;
	fast_shared_add(&totals->total_ns, report->nanoseconds);
	fast_shared_add(&totals->entries_read, report->entries_read);
	fast_shared_add(&totals->entries_returned, report->entries_returned);
	fast_shared_add(&totals->histogram[bucket_of(report->nanoseconds)], 1);
	if (report->fallback != 0 && report->fallback < FAST_TOP_FALLBACKS) {
		fast_shared_add(&totals->fallbacks[report->fallback], 1);
	}
	if (fast_shared_load(&row->described) != hash) {
		describe(row, hash, report);
	}
	if (report->unindexed != NULL) {
		note_unindexed(row, hash, report->unindexed);
	}
}

void fast_top_record_saving(struct fast_top *top,
			    const struct ldb_parse_tree *tree,
			    enum ldb_scope scope, uint64_t stock_ns,
			    uint64_t our_ns)
{
	struct shared_row *row = NULL;
	uint64_t hash = 0;

	if (top == NULL) {
		return;
	}
	hash = fast_shape_hash(tree, scope);
	row = find_row(top->table, hash);
	if (row == NULL) {
		row = take_over(top->table, hash, stock_ns);
	}
	if (row != NULL) {
		fast_shared_add(&row->totals.compared, 1);
		fast_shared_add(&row->totals.compared_stock_ns, stock_ns);
		fast_shared_add(&row->totals.compared_our_ns, our_ns);
	}
}

void fast_top_reset(struct fast_top *top)
{
	if (top == NULL) {
		return;
	}
	for (size_t i = 0; i < FAST_TOP_ROWS; i++) {
		fast_shared_store(&top->table->hashes[i], 0);
		wipe(&top->table->rows[i]);
	}
	fast_shared_store(&top->table->dropped, 0);
}

uint64_t fast_top_dropped(const struct fast_top *top)
{
	return top == NULL ? 0 : fast_shared_load(&top->table->dropped);
}

static void read_totals(const struct top_totals *totals,
			struct fast_top_row *out)
{
	unsigned bucket = BUCKETS;
	uint64_t slower = 0;

	out->calls = count_calls(totals);
	out->total_ns = fast_shared_load(&totals->total_ns);
	out->entries_read = fast_shared_load(&totals->entries_read);
	out->entries_returned = fast_shared_load(&totals->entries_returned);
	out->compared = fast_shared_load(&totals->compared);
	out->compared_stock_ns = fast_shared_load(&totals->compared_stock_ns);
	out->compared_our_ns = fast_shared_load(&totals->compared_our_ns);
	out->fallbacks[0] = out->calls;
	for (unsigned i = 1; i < FAST_TOP_FALLBACKS; i++) {
		out->fallbacks[i] = fast_shared_load(&totals->fallbacks[i]);
		out->fallbacks[0] -=
			FAST_MIN(out->fallbacks[0], out->fallbacks[i]);
	}
	while (bucket > 0 && slower <= out->calls / 100) {
		slower += fast_shared_load(&totals->histogram[--bucket]);
	}
	out->p99_ns = FAST_MIN(bucket_middle(bucket), out->total_ns);
}

void fast_top_each(const struct fast_top *top,
		   void (*fn)(void *, const struct fast_top_row *), void *arg)
{
	for (size_t i = 0; top != NULL && i < FAST_TOP_ROWS; i++) {
		uint64_t hash = fast_shared_load(&top->table->hashes[i]);
		struct shared_row *row = &top->table->rows[i];
		char unindexed[NAME_BYTES];
		char shape[SHAPE_BYTES];
		struct fast_top_row out = {.shape = shape};
		uint64_t scope = 0;

		if (hash == 0) {
			continue;
		}
		scope = fast_shared_load(&row->scope);
		if (!read_text(shape, row->shape, sizeof(shape),
			       &row->shape_sum, hash ^ scope)) {
			fast_shared_store(&row->described, 0);
			continue;
		}
		if (read_text(unindexed, row->unindexed, sizeof(unindexed),
			      &row->unindexed_sum, hash)) {
			out.unindexed = unindexed;
		}
		out.scope = (enum ldb_scope)scope;
		read_totals(&row->totals, &out);
		if (out.calls > 0) {
			fn(arg, &out);
		}
	}
}
