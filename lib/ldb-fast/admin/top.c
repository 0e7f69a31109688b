/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The reports from top's file: its tables, and the latency histograms. */
#include "ldb-fast/admin/verbs.h"

static void add_searches(struct fast_json *json, const struct fast_top_row *row)
{
	fast_json_number(json, "calls", row->calls);
	fast_json_number(json, "total_us", row->total_ns / 1000);
	fast_json_number(json, "p99_us", row->p99_ns / 1000);
	fast_json_number(json, "entries_read", row->entries_read);
	fast_json_number(json, "entries_returned", row->entries_returned);
}

static void add_transactions(struct fast_json *json,
			     const struct fast_top_row *row)
{
	fast_json_number(json, "transactions", row->transactions);
	fast_json_number(json, "held_us", row->held_ns / 1000);
	fast_json_number(json, "waited_us", row->waited_ns / 1000);
	fast_json_number(json, "others_waited_us",
			 row->others_waited_ns / 1000);
}

static void add_saving(struct fast_json *json, const struct fast_top_row *row)
{
	if (row->samples == 0) {
		fast_json_string(json, "saving", NULL);
		return;
	}
	fast_json_open(json, "saving", '{');
	fast_json_number(json, "samples", row->samples);
	fast_json_number(json, "stock_us", row->stock_ns / 1000);
	fast_json_number(json, "our_us", row->our_ns / 1000);
	fast_json_close(json, '}');
}

static void add_shape(void *data, const struct fast_top_row *row)
{
	struct fast_json *json = data;

	fast_json_open(json, NULL, '{');
	fast_json_string(json, "shape", row->name);
	fast_json_string(json, "scope", fast_scope_name(row->scope));
	add_searches(json, row);
	fast_json_number(json, "max_us", row->max_ns / 1000);
	fast_json_string(json, "unindexed", row->unindexed);
	fast_json_open(json, "fallbacks", '{');
	for (enum fast_fallback i = FAST_ANSWERED + 1; i < FAST_FALLBACKS;
	     i++) {
		if (row->fallbacks[i] > 0) {
			fast_json_number(json, fast_fallback_name(i),
					 row->fallbacks[i]);
		}
	}
	fast_json_close(json, '}');
	add_saving(json, row);
	fast_json_close(json, '}');
}

static void add_write(void *data, const struct fast_top_row *row)
{
	struct fast_json *json = data;

	fast_json_open(json, NULL, '{');
	fast_json_string(json, "shape", row->name);
	add_transactions(json, row);
	fast_json_number(json, "max_us", row->max_ns / 1000);
	fast_json_close(json, '}');
}

static void add_caller(void *data, const struct fast_top_row *row)
{
	struct fast_json *json = data;

	fast_json_open(json, NULL, '{');
	fast_json_string(json, "name", row->name);
	add_searches(json, row);
	add_transactions(json, row);
	fast_json_number(json, "max_us", row->max_ns / 1000);
	fast_json_string(json, "slowest", row->slowest);
	fast_json_close(json, '}');
}

void fast_admin_top(struct fast_admin *admin)
{
	static const struct {
		const char *key;
		void (*add)(void *, const struct fast_top_row *);
	} tables[FAST_TOP_TABLES] = {
		[FAST_TOP_SHAPES] = {"shapes", add_shape},
		[FAST_TOP_WRITES] = {"writes", add_write},
		[FAST_TOP_CLIENTS] = {"clients", add_caller},
		[FAST_TOP_ACCOUNTS] = {"accounts", add_caller},
		[FAST_TOP_SERVICES] = {"services", add_caller},
	};
	const struct fast_top *top = admin->session->folder.map->top;
	struct fast_json *json = &admin->json;

	for (enum fast_top_table i = 0; i < FAST_TOP_TABLES; i++) {
		fast_json_open(json, tables[i].key, '[');
		fast_top_each(top, i, tables[i].add, json);
		fast_json_close(json, ']');
	}
	fast_json_number(json, "dropped",
			 fast_top_dropped(top, FAST_TOP_SHAPES));
	fast_json_open(json, "dropped_from", '{');
	for (enum fast_top_table i = 0; i < FAST_TOP_TABLES; i++) {
		fast_json_number(json, tables[i].key, fast_top_dropped(top, i));
	}
	fast_json_close(json, '}');
}

static void add_histogram(struct fast_json *json, const char *key,
			  const struct fast_latency *latency)
{
	fast_json_open(json, key, '{');
	fast_json_number(json, "total_us", latency->total_ns / 1000);
	fast_json_open(json, "counts", '[');
	for (size_t i = 0; i < FAST_ARRAY_SIZE(latency->counts); i++) {
		fast_json_number(json, NULL, latency->counts[i]);
	}
	fast_json_close(json, ']');
	fast_json_close(json, '}');
}

void fast_admin_latency(struct fast_admin *admin)
{
	const struct fast_control_map *map = admin->session->folder.map;
	struct fast_json *json = &admin->json;

	if (map == NULL || map->top == NULL) {
		return;
	}
	fast_json_open(json, "latency", '{');
	fast_json_open(json, "bounds_us", '[');
	for (size_t i = 0; i < FAST_LATENCY_BOUNDS; i++) {
		fast_json_number(json, NULL, fast_latency_bounds_us[i]);
	}
	fast_json_close(json, ']');
	fast_json_open(json, "services", '{');
	for (enum fast_service i = 0; i < FAST_SERVICES; i++) {
		const struct fast_top_latency *of =
			fast_top_latency(map->top, i);

		if (of->search.total_ns != 0 || of->held.total_ns != 0) {
			fast_json_open(json, fast_service_name(i), '{');
			add_histogram(json, "search", &of->search);
			add_histogram(json, "held", &of->held);
			add_histogram(json, "waited", &of->waited);
			fast_json_close(json, '}');
		}
	}
	fast_json_close(json, '}');
	fast_json_close(json, '}');
}
