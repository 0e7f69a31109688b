/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Open-addressed tables of hashes, each hash with a row of atomic counters.
 *
 * A process claims a row by swapping its hash in. The row's text carries a
 * checksum, seeded with that hash, and a row whose text does not match is not
 * shown. A later request for the row writes the text again if it is missing, so
 * a process that is killed half-way leaves nothing for anyone to wait on.
 *
 * A search that is recorded just as its row is reset or taken over may be lost,
 * or counted for the new row. That is the price of having no lock.
 *
 * A full table follows the Space-Saving algorithm: a newcomer takes the row of
 * least weight, and inherits that weight, though not the totals. So a client
 * that starts to send many cheap searches gets a row and keeps it, however long
 * the others have been adding up.
 */
#include "ldb-fast/stats/top.h"

#include <errno.h>
#include <stdlib.h>

#include "ldb-fast/shm/segment.h"
#include "ldb-fast/shm/shared.h"
#include "ldb-fast/util/bytes.h"

#define PROBES 16
#define WRITE_ROWS 128
#define ALL_ROWS (FAST_TOP_ROWS + WRITE_ROWS + 2 * FAST_TOP_CALLERS + PROBES)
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
	_Atomic uint64_t max_ns;
	_Atomic uint64_t slowest; /* the hash of a shape of either kind */
	_Atomic uint64_t inherited_ns;
	_Atomic uint64_t transactions;
	_Atomic uint64_t held_ns;
	_Atomic uint64_t waited_ns;
	_Atomic uint64_t others_waited_ns;
	_Atomic uint64_t stock_ns;
	_Atomic uint64_t our_ns;
	_Atomic uint64_t samples;
	_Atomic uint64_t sampled_stock_ns;
	_Atomic uint64_t sampled_our_ns;
	_Atomic uint64_t fallbacks[FAST_TOP_FALLBACKS];
	_Atomic uint64_t histogram[BUCKETS];
};

struct shared_row {
	_Alignas(
		64) _Atomic uint64_t described; /* the hash, once it is named */
	_Atomic uint64_t unindexed_sum;
	struct top_totals totals;
	_Atomic uint64_t scope;
	_Atomic uint64_t name_sum;
	char name[SHAPE_BYTES];
	char unindexed[NAME_BYTES];
};

struct shared_file {
	_Atomic uint64_t hashes[ALL_ROWS]; /* 0 for a free row */
	_Atomic uint64_t dropped[FAST_TOP_TABLES];
	struct fast_waiters waiters;
	struct fast_top_latency latency[FAST_SERVICES];
	struct shared_row rows[ALL_ROWS];
};

/* Each table's rows. The counts are powers of two. */
static const struct {
	size_t first;
	size_t count;
} extents[FAST_TOP_TABLES] = {
	[FAST_TOP_SHAPES] = {0, FAST_TOP_ROWS},
	[FAST_TOP_WRITES] = {FAST_TOP_ROWS, WRITE_ROWS},
	[FAST_TOP_CLIENTS] = {FAST_TOP_ROWS + WRITE_ROWS, FAST_TOP_CALLERS},
	[FAST_TOP_ACCOUNTS] = {FAST_TOP_ROWS + WRITE_ROWS + FAST_TOP_CALLERS,
			       FAST_TOP_CALLERS},
	[FAST_TOP_SERVICES] = {ALL_ROWS - PROBES, PROBES},
};

_Static_assert(FAST_NAME_TEXT <= SHAPE_BYTES && FAST_WRITE_TEXT <= SHAPE_BYTES,
	       "a name fits its row");
_Static_assert(FAST_SERVICES <= PROBES, "every service has a row");

struct fast_top {
	struct fast_segment *segment;
	struct shared_file *file;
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
	ret = fast_segment_open(path, sizeof(*top->file), owner, true,
				&top->segment);
	if (ret != 0) {
		free(top);
		return ret;
	}
	top->file = top->segment->base;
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

static inline size_t probe(enum fast_top_table table, uint64_t hash, size_t n)
{
	return extents[table].first + ((hash + n) & (extents[table].count - 1));
}

static uint64_t weight_of(const struct top_totals *totals)
{
	return fast_shared_load(&totals->inherited_ns) +
	       fast_shared_load(&totals->total_ns) +
	       fast_shared_load(&totals->held_ns);
}

/* NULL if another process took the same row first. */
static struct shared_row *take_over(struct shared_file *file,
				    enum fast_top_table table, uint64_t hash)
{
	size_t cheapest = probe(table, hash, 0);
	uint64_t least = UINT64_MAX;
	struct shared_row *row = NULL;
	uint64_t holder = 0;

	for (size_t i = 0; i < PROBES; i++) {
		const size_t index = probe(table, hash, i);
		const uint64_t weight = weight_of(&file->rows[index].totals);

		if (weight < least) {
			least = weight;
			cheapest = index;
		}
	}
	holder = fast_shared_load(&file->hashes[cheapest]);
	if (!fast_shared_swap(&file->hashes[cheapest], holder, hash)) {
		fast_shared_add(&file->dropped[table], 1);
		return NULL;
	}
	row = &file->rows[cheapest];
	fast_shared_add(&file->dropped[table],
			count_calls(&row->totals) +
				fast_shared_load(&row->totals.transactions));
	wipe(row);
	fast_shared_store(&row->totals.inherited_ns, least);
	return row;
}

static struct shared_row *claim_row(struct shared_file *file,
				    enum fast_top_table table, uint64_t hash)
{
	for (size_t i = 0; i < PROBES; i++) {
		const size_t index = probe(table, hash, i);
		uint64_t holder = fast_shared_load(&file->hashes[index]);

		if (holder == 0 &&
		    atomic_compare_exchange_strong(&file->hashes[index],
						   &holder, hash)) {
			holder = hash;
		}
		if (holder == hash) {
			return &file->rows[index];
		}
	}
	return take_over(file, table, hash);
}

/* The text fits the field. */
static void write_text(char *field, _Atomic uint64_t *sum, const char *text,
		       uint64_t seed)
{
	const size_t length = strlen(text);

	fast_shared_copy(field, text, length + 1);
	atomic_store(sum, fast_hash(text, length, seed));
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

static __attribute__((noinline)) void describe(struct shared_row *row,
					       uint64_t hash, const char *name,
					       uint64_t scope)
{
	fast_shared_store(&row->scope, scope);
	write_text(row->name, &row->name_sum, name, hash ^ scope);
	fast_shared_store(&row->described, hash);
}

static __attribute__((noinline)) void
describe_shape(struct shared_row *row, uint64_t hash,
	       const struct fast_search_report *report)
{
	char buffer[SHAPE_BYTES];
	struct fast_line line = fast_line_in(buffer, sizeof(buffer));

	fast_shape_print(&line, report->tree, false);
	describe(row, hash, buffer, (uint64_t)report->scope);
}

/* NULL for the hash 0, which stands for no name. */
static inline struct shared_row *named_row(struct shared_file *file,
					   enum fast_top_table table,
					   uint64_t hash, const char *name)
{
	struct shared_row *row =
		hash == 0 ? NULL : claim_row(file, table, hash);

	if (row != NULL && fast_shared_load(&row->described) != hash) {
		describe(row, hash, name, 0);
	}
	return row;
}

/* The shape's, and then the caller's three. Any may be NULL. */
#define ROWS_EACH 4

static inline void find_caller(struct shared_file *file,
			       const struct fast_who *who,
			       struct shared_row **rows)
{
	rows[1] = named_row(file, FAST_TOP_CLIENTS, who->client.hash,
			    who->client.text);
	rows[2] = named_row(file, FAST_TOP_ACCOUNTS, who->account.hash,
			    who->account.text);
	rows[3] = named_row(file, FAST_TOP_SERVICES, who->service + 1,
			    fast_service_name(who->service));
}

static inline void note_slowest(struct top_totals *totals, uint64_t shape,
				uint64_t nanoseconds)
{
	uint64_t most = fast_shared_load(&totals->max_ns);

	while (nanoseconds > most) {
		if (atomic_compare_exchange_weak(&totals->max_ns, &most,
						 nanoseconds)) {
			fast_shared_store(&totals->slowest, shape);
			return;
		}
	}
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
		write_text(row->unindexed, &row->unindexed_sum, buffer, hash);
	}
}

static void note_on_shape(struct shared_row *row, uint64_t hash,
			  const struct fast_search_report *report)
{
	if (report->fallback != 0 && report->fallback < FAST_TOP_FALLBACKS) {
		fast_shared_add(&row->totals.fallbacks[report->fallback], 1);
	}
	if (fast_shared_load(&row->described) != hash) {
		describe_shape(row, hash, report);
	}
	if (report->unindexed != NULL) {
		note_unindexed(row, hash, report->unindexed);
	}
}

void fast_top_record(struct fast_top *top,
		     const struct fast_search_report *report)
{
	const uint64_t nanoseconds = report->nanoseconds;
	const unsigned bucket = bucket_of(nanoseconds);
	struct shared_row *rows[ROWS_EACH] = {0};
	uint64_t hash = 0;

	if (top == NULL) {
		return;
	}
	hash = fast_shape_hash(report->tree, report->scope);
	rows[0] = claim_row(top->file, FAST_TOP_SHAPES, hash);
	if (rows[0] != NULL) {
		note_on_shape(rows[0], hash, report);
	}
	if (report->who != NULL) {
		find_caller(top->file, report->who, rows);
		fast_latency_add(
			&top->file->latency[report->who->service].search,
			nanoseconds);
	}
	for (size_t i = 0; i < ROWS_EACH; i++) {
		struct top_totals *totals = NULL;

		if (rows[i] == NULL) {
			continue;
		}
		totals = &rows[i]->totals;
		fast_shared_add(&totals->total_ns, nanoseconds);
		fast_shared_add(&totals->entries_read, report->entries_read);
		fast_shared_add(&totals->entries_returned,
				report->entries_returned);
		fast_shared_add(&totals->histogram[bucket], 1);
		note_slowest(totals, hash, nanoseconds);
	}
}

void fast_top_record_write(struct fast_top *top,
			   const struct fast_write_report *report)
{
	const uint64_t hash = fast_text_hash(report->shape);
	struct shared_row *rows[ROWS_EACH] = {0};
	struct fast_top_latency *latency = NULL;

	if (top == NULL) {
		return;
	}
	rows[0] = named_row(top->file, FAST_TOP_WRITES, hash, report->shape);
	find_caller(top->file, report->who, rows);
	latency = &top->file->latency[report->who->service];
	fast_latency_add(&latency->held, report->held_ns);
	fast_latency_add(&latency->waited, report->waited_ns);
	for (size_t i = 0; i < ROWS_EACH; i++) {
		struct top_totals *totals = NULL;

		if (rows[i] == NULL) {
			continue;
		}
		totals = &rows[i]->totals;
		fast_shared_add(&totals->transactions, 1);
		fast_shared_add(&totals->held_ns, report->held_ns);
		fast_shared_add(&totals->waited_ns, report->waited_ns);
		fast_shared_add(&totals->others_waited_ns,
				report->others_waited_ns);
		note_slowest(totals, hash, report->held_ns);
	}
}

bool fast_top_is_timed(const struct fast_top *top, uint64_t shape)
{
	for (size_t i = 0; top != NULL && i < PROBES; i++) {
		const size_t index = probe(FAST_TOP_SHAPES, shape, i);

		if (fast_shared_load(&top->file->hashes[index]) == shape) {
			return fast_shared_load(&top->file->rows[index]
							 .totals.samples) != 0;
		}
	}
	return false;
}

void fast_top_record_timing(struct fast_top *top, uint64_t shape,
			    struct fast_timing *timing)
{
	struct shared_row *row =
		top == NULL ? NULL
			    : claim_row(top->file, FAST_TOP_SHAPES, shape);
	uint64_t stock_ns = 0;

	if (row == NULL) {
		return;
	}
	if (timing->is_sample) {
		fast_shared_add(&row->totals.samples, 1);
		fast_shared_add(&row->totals.sampled_our_ns, timing->our_ns);
		fast_shared_add(&row->totals.sampled_stock_ns,
				timing->stock_ns);
	}
	stock_ns = fast_shared_load(&row->totals.sampled_stock_ns);
	if (!timing->is_known && stock_ns != 0) {
		const double share =
			(double)fast_shared_load(&row->totals.sampled_our_ns) /
			(double)stock_ns;

		timing->our_ns = (uint64_t)((double)timing->stock_ns * share);
		timing->is_known = true;
	}
	if (timing->is_known) {
		fast_shared_add(&row->totals.stock_ns, timing->stock_ns);
		fast_shared_add(&row->totals.our_ns, timing->our_ns);
	}
}

void fast_top_reset(struct fast_top *top)
{
	if (top == NULL) {
		return;
	}
	for (size_t i = 0; i < ALL_ROWS; i++) {
		fast_shared_store(&top->file->hashes[i], 0);
		wipe(&top->file->rows[i]);
	}
	fast_shared_zero(top->file->dropped, sizeof(top->file->dropped));
}

uint64_t fast_top_dropped(const struct fast_top *top, enum fast_top_table table)
{
	return top == NULL ? 0 : fast_shared_load(&top->file->dropped[table]);
}

const struct fast_top_latency *fast_top_latency(const struct fast_top *top,
						enum fast_service service)
{
	return &top->file->latency[service];
}

struct fast_waiters *fast_top_waiters(struct fast_top *top)
{
	return top == NULL ? NULL : &top->file->waiters;
}

static void read_totals(const struct top_totals *totals,
			struct fast_top_row *out)
{
	unsigned bucket = BUCKETS;
	uint64_t slower = 0;

	out->calls = count_calls(totals);
	out->total_ns = fast_shared_load(&totals->total_ns);
	out->max_ns = fast_shared_load(&totals->max_ns);
	out->entries_read = fast_shared_load(&totals->entries_read);
	out->entries_returned = fast_shared_load(&totals->entries_returned);
	out->transactions = fast_shared_load(&totals->transactions);
	out->held_ns = fast_shared_load(&totals->held_ns);
	out->waited_ns = fast_shared_load(&totals->waited_ns);
	out->others_waited_ns = fast_shared_load(&totals->others_waited_ns);
	out->samples = fast_shared_load(&totals->samples);
	out->stock_ns = fast_shared_load(&totals->stock_ns);
	out->our_ns = fast_shared_load(&totals->our_ns);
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
	out->p99_ns = FAST_MIN(out->p99_ns, out->max_ns);
}

/* Copies the name, of SHAPE_BYTES. If it is not whole, asks for it again. */
static bool read_name(struct shared_row *row, uint64_t hash, char *name)
{
	if (read_text(name, row->name, SHAPE_BYTES, &row->name_sum,
		      hash ^ fast_shared_load(&row->scope))) {
		return true;
	}
	fast_shared_store(&row->described, 0);
	return false;
}

static bool read_shape(struct shared_file *file, uint64_t hash, char *shape)
{
	for (size_t i = 0; hash != 0 && i < extents[FAST_TOP_CLIENTS].first;
	     i++) {
		if (fast_shared_load(&file->hashes[i]) == hash) {
			return read_name(&file->rows[i], hash, shape);
		}
	}
	return false;
}

void fast_top_each(const struct fast_top *top, enum fast_top_table table,
		   void (*fn)(void *, const struct fast_top_row *), void *arg)
{
	for (size_t n = 0; top != NULL && n < extents[table].count; n++) {
		const size_t i = extents[table].first + n;
		const uint64_t hash = fast_shared_load(&top->file->hashes[i]);
		struct shared_row *row = &top->file->rows[i];
		char unindexed[NAME_BYTES];
		char slowest[SHAPE_BYTES];
		char name[SHAPE_BYTES];
		struct fast_top_row out = {.name = name};

		if (hash == 0 || !read_name(row, hash, name)) {
			continue;
		}
		if (read_text(unindexed, row->unindexed, sizeof(unindexed),
			      &row->unindexed_sum, hash)) {
			out.unindexed = unindexed;
		}
		if (table >= FAST_TOP_CLIENTS &&
		    read_shape(top->file,
			       fast_shared_load(&row->totals.slowest),
			       slowest)) {
			out.slowest = slowest;
		}
		out.scope = (enum ldb_scope)fast_shared_load(&row->scope);
		read_totals(&row->totals, &out);
		if (out.calls > 0 || out.transactions > 0) {
			fn(arg, &out);
		}
	}
}
