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

#include "ldb-fast/shm/shared.h"

#define PROBES 16

/* Four buckets for each doubling of time, from 256 ns to a quarter hour. */
#define TIME_UNIT_LOG2 8
#define STEPS 4
#define STEPS_LOG2 2

/* 512 shapes, 128 writes, 256 clients, 256 accounts, and the services. */
const size_t fast_top_first[] = {0, 512, 640, 896, 1152, FAST_TOP_ROWS};

_Static_assert(FAST_SERVICES <= PROBES, "every service has a row");

const uint64_t fast_latency_bounds_us[] = {
	25,	100,	250,	 1000,	  2500,	    10000,    25000,
	100000, 250000, 1000000, 2500000, 10000000, 25000000,
};

/* What a search or a transaction adds to each of its rows. */
struct cost {
	uint64_t shape;
	uint64_t nanoseconds;
	struct {
		enum fast_total total;
		uint64_t amount;
	} adds[4];
};

static void add_latency(struct fast_latency *latency, uint64_t nanoseconds)
{
	size_t i = 0;

	while (i < FAST_LATENCY_BOUNDS &&
	       nanoseconds > fast_latency_bounds_us[i] * 1000) {
		i++;
	}
	fast_shared_add(&latency->counts[i], 1);
	fast_shared_add(&latency->total_ns, nanoseconds);
}

static unsigned bucket_of(uint64_t nanoseconds)
{
	uint64_t units = nanoseconds >> TIME_UNIT_LOG2;
	unsigned shift = 0;

	if (units >= STEPS) {
		shift = 63 - (unsigned)__builtin_clzll(units) - STEPS_LOG2;
	}
	return FAST_MIN(shift * STEPS + (unsigned)(units >> shift),
			FAST_TOP_BUCKETS - 1);
}

static uint64_t bucket_middle(unsigned bucket)
{
	unsigned shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
	uint64_t halves = 2 * (uint64_t)(bucket - shift * STEPS) + 1;

	return halves << (shift + TIME_UNIT_LOG2 - 1);
}

uint64_t fast_top_calls(const struct fast_top_row *row)
{
	uint64_t calls = 0;

	for (unsigned i = FAST_TOTAL_HISTOGRAM; i < FAST_TOTALS; i++) {
		calls += row->totals[i];
	}
	return calls;
}

uint64_t fast_top_p99_ns(const struct fast_top_row *row)
{
	const uint64_t hundredth = fast_top_calls(row) / 100;
	const uint64_t most = FAST_MIN(row->totals[FAST_TOTAL_NS],
				       row->totals[FAST_TOTAL_MAX_NS]);
	unsigned bucket = FAST_TOP_BUCKETS;
	uint64_t slower = 0;

	while (bucket > 0 && slower <= hundredth) {
		slower += row->totals[FAST_TOTAL_HISTOGRAM + --bucket];
	}
	return FAST_MIN(bucket_middle(bucket), most);
}

static void wipe(struct fast_top_row *row)
{
	fast_shared_zero(row, offsetof(struct fast_top_row, name));
}

static inline size_t probe(enum fast_top_table table, uint64_t hash, size_t n)
{
	const size_t first = fast_top_first[table];

	return first + ((hash + n) & (fast_top_first[table + 1] - first - 1));
}

/* NULL if another process took the same row first. */
static struct fast_top_row *take_over(struct fast_top *top,
				      enum fast_top_table table, uint64_t hash)
{
	size_t cheapest = probe(table, hash, 0);
	uint64_t least = UINT64_MAX;
	struct fast_top_row *row = NULL;

	for (size_t i = 0; i < PROBES; i++) {
		const size_t index = probe(table, hash, i);
		const _Atomic uint64_t *totals = top->rows[index].totals;
		const uint64_t weight = totals[FAST_TOTAL_INHERITED_NS] +
					totals[FAST_TOTAL_NS] +
					totals[FAST_TOTAL_HELD_NS];

		if (weight < least) {
			least = weight;
			cheapest = index;
		}
	}
	if (!fast_shared_swap(&top->hashes[cheapest], top->hashes[cheapest],
			      hash)) {
		top->dropped[table]++;
		return NULL;
	}
	row = &top->rows[cheapest];
	top->dropped[table] +=
		fast_top_calls(row) + row->totals[FAST_TOTAL_TRANSACTIONS];
	wipe(row);
	row->totals[FAST_TOTAL_INHERITED_NS] = least;
	return row;
}

static struct fast_top_row *claim_row(struct fast_top *top,
				      enum fast_top_table table, uint64_t hash)
{
	for (size_t i = 0; i < PROBES; i++) {
		const size_t index = probe(table, hash, i);
		uint64_t holder = fast_shared_load(&top->hashes[index]);

		if (holder == 0 &&
		    atomic_compare_exchange_strong(&top->hashes[index], &holder,
						   hash)) {
			holder = hash;
		}
		if (holder == hash) {
			return &top->rows[index];
		}
	}
	return take_over(top, table, hash);
}

/* The text fits the field. */
static void write_text(char *field, _Atomic uint64_t *sum, const char *text,
		       uint64_t seed)
{
	const size_t length = strlen(text);

	fast_shared_copy(field, text, length + 1);
	*sum = fast_hash(text, length, seed);
}

/* Copies a field to text, of the same size. That is empty unless it is whole.
 */
static void read_text(char *text, const char *field, size_t size, uint64_t sum,
		      uint64_t seed)
{
	fast_shared_copy(text, field, size);
	text[size - 1] = '\0';
	if (sum != fast_hash(text, strlen(text), seed)) {
		text[0] = '\0';
	}
}

static __attribute__((noinline)) void describe(struct fast_top_row *row,
					       uint64_t hash, const char *name)
{
	write_text(row->name, &row->name_sum, name, hash);
	row->described = hash;
}

static inline void add_cost(struct fast_top_row *row, const struct cost *cost)
{
	_Atomic uint64_t *max_ns = &row->totals[FAST_TOTAL_MAX_NS];
	uint64_t most = fast_shared_load(max_ns);

	for (size_t i = 0; i < FAST_ARRAY_SIZE(cost->adds); i++) {
		fast_shared_add(&row->totals[cost->adds[i].total],
				cost->adds[i].amount);
	}
	while (cost->nanoseconds > most) {
		if (atomic_compare_exchange_weak(max_ns, &most,
						 cost->nanoseconds)) {
			row->totals[FAST_TOTAL_SLOWEST] = cost->shape;
			return;
		}
	}
}

/* The hash 0 stands for no name. */
static inline void charge(struct fast_top *top, enum fast_top_table table,
			  uint64_t hash, const char *name,
			  const struct cost *cost)
{
	struct fast_top_row *row =
		hash == 0 ? NULL : claim_row(top, table, hash);

	if (row == NULL) {
		return;
	}
	if (fast_shared_load(&row->described) != hash) {
		describe(row, hash, name);
	}
	add_cost(row, cost);
}

static inline void charge_caller(struct fast_top *top,
				 const struct fast_who *who,
				 const struct cost *cost)
{
	charge(top, FAST_TOP_CLIENTS, who->client.hash, who->client.text, cost);
	charge(top, FAST_TOP_ACCOUNTS, who->account.hash, who->account.text,
	       cost);
	charge(top, FAST_TOP_SERVICES, who->service + 1,
	       fast_service_name(who->service), cost);
}

static void note_on_shape(struct fast_top_row *row, uint64_t hash,
			  const struct fast_search_report *report)
{
	const char *unindexed = report->unindexed;
	char text[sizeof(row->name)];
	struct fast_line line;

	if (report->fallback != 0 && report->fallback < FAST_TOP_FALLBACKS) {
		row->totals[FAST_TOTAL_FALLBACKS + report->fallback]++;
	}
	if (fast_shared_load(&row->described) != hash) {
		line = fast_line_in(text, sizeof(row->name));
		fast_line_add(&line, fast_scope_name(report->scope));
		fast_shape_print(&line, report->tree, false);
		describe(row, hash, text);
	}
	if (unindexed != NULL &&
	    row->unindexed_sum !=
		    fast_hash(unindexed, strlen(unindexed), hash)) {
		line = fast_line_in(text, sizeof(row->unindexed));
		fast_line_escape(&line, unindexed, strlen(unindexed), " ");
		write_text(row->unindexed, &row->unindexed_sum, text, hash);
	}
}

void fast_top_record(struct fast_top *top,
		     const struct fast_search_report *report)
{
	const uint64_t nanoseconds = report->nanoseconds;
	const struct cost cost = {
		fast_shape_hash(report->tree, report->scope),
		nanoseconds,
		{{FAST_TOTAL_NS, nanoseconds},
		 {FAST_TOTAL_READ, report->entries_read},
		 {FAST_TOTAL_RETURNED, report->entries_returned},
		 {FAST_TOTAL_HISTOGRAM + bucket_of(nanoseconds), 1}},
	};
	struct fast_top_row *row = claim_row(top, FAST_TOP_SHAPES, cost.shape);

	if (row != NULL) {
		note_on_shape(row, cost.shape, report);
		add_cost(row, &cost);
	}
	charge_caller(top, report->who, &cost);
	add_latency(&top->search[report->who->service], nanoseconds);
}

void fast_top_record_write(struct fast_top *top,
			   const struct fast_write_report *report)
{
	const struct cost cost = {
		fast_text_hash(report->shape),
		report->held_ns,
		{{FAST_TOTAL_TRANSACTIONS, 1},
		 {FAST_TOTAL_HELD_NS, report->held_ns},
		 {FAST_TOTAL_WAITED_NS, report->waited_ns},
		 {FAST_TOTAL_OTHERS_WAITED_NS, report->others_waited_ns}},
	};

	charge(top, FAST_TOP_WRITES, cost.shape, report->shape, &cost);
	charge_caller(top, report->who, &cost);
	add_latency(&top->held[report->who->service], report->held_ns);
	add_latency(&top->waited[report->who->service], report->waited_ns);
}

bool fast_top_is_timed(const struct fast_top *top, uint64_t shape)
{
	for (size_t i = 0; i < PROBES; i++) {
		const size_t index = probe(FAST_TOP_SHAPES, shape, i);

		if (top->hashes[index] == shape) {
			return top->rows[index].totals[FAST_TOTAL_SAMPLES] != 0;
		}
	}
	return false;
}

void fast_top_record_timing(struct fast_top *top, uint64_t shape,
			    struct fast_timing *timing)
{
	struct fast_top_row *row = claim_row(top, FAST_TOP_SHAPES, shape);
	uint64_t stock_ns = 0;

	if (row == NULL) {
		return;
	}
	if (timing->is_sample) {
		row->totals[FAST_TOTAL_SAMPLES]++;
		row->totals[FAST_TOTAL_SAMPLED_OUR_NS] += timing->our_ns;
		row->totals[FAST_TOTAL_SAMPLED_STOCK_NS] += timing->stock_ns;
	}
	stock_ns = row->totals[FAST_TOTAL_SAMPLED_STOCK_NS];
	if (!timing->is_known && stock_ns != 0) {
		const double share =
			(double)row->totals[FAST_TOTAL_SAMPLED_OUR_NS] /
			(double)stock_ns;

		timing->our_ns = (uint64_t)((double)timing->stock_ns * share);
		timing->is_known = true;
	}
	if (timing->is_known) {
		row->totals[FAST_TOTAL_STOCK_NS] += timing->stock_ns;
		row->totals[FAST_TOTAL_OUR_NS] += timing->our_ns;
	}
}

void fast_top_reset(struct fast_top *top)
{
	for (size_t i = 0; i < FAST_TOP_ROWS; i++) {
		top->hashes[i] = 0;
		wipe(&top->rows[i]);
	}
	fast_shared_zero(top->dropped, sizeof(top->dropped));
}

bool fast_top_read(struct fast_top *top, size_t index,
		   struct fast_top_row *copy)
{
	struct fast_top_row *row = &top->rows[index];
	const uint64_t hash = top->hashes[index];

	if (hash == 0) {
		return false;
	}
	copy->described = hash;
	for (size_t i = 0; i < FAST_TOTALS; i++) {
		fast_shared_store(&copy->totals[i], row->totals[i]);
	}
	read_text(copy->name, row->name, sizeof(row->name), row->name_sum,
		  hash);
	read_text(copy->unindexed, row->unindexed, sizeof(row->unindexed),
		  row->unindexed_sum, hash);
	/* The next request for the row then writes its name again. */
	if (copy->name[0] == '\0') {
		row->described = 0;
	}
	return copy->name[0] != '\0';
}
