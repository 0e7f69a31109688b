/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The reports from top's file: its tables, and the latency histograms. */
#include "ldb-fast/admin/verbs.h"

static void add_row(struct fast_json *json, const struct fast_top_row *row)
{
	/* In the order of enum fast_total. */
	static const char *const names[FAST_TOTAL_SAMPLES + 1] = {
		"total_ns", "entries_read", "entries_returned",
		"max_ns",   "slowest",	    "transactions",
		"held_ns",  "waited_ns",    "others_waited_ns",
		"stock_ns", "our_ns",	    "samples"};

	fast_json_open(json, NULL, '{');
	fast_json_number(json, "hash", row->described);
	fast_json_string(json, "name", row->name);
	fast_json_string(json, "unindexed", row->unindexed);
	fast_json_number(json, "calls", fast_top_calls(row));
	fast_json_number(json, "p99_ns", fast_top_p99_ns(row));
	fast_json_counts(json, "totals", names, row->totals,
			 FAST_ARRAY_SIZE(names));
	fast_json_counts(json, "fallbacks", fast_fallback_names,
			 row->totals + FAST_TOTAL_FALLBACKS, FAST_FALLBACKS);
	fast_json_close(json, '}');
}

void fast_admin_top(struct fast_admin *admin)
{
	static const char *const tables[FAST_TOP_TABLES] = {
		"shapes", "writes", "clients", "accounts", "services"};
	struct fast_top *top = admin->session->folder.map->top;
	struct fast_json *json = &admin->json;
	struct fast_top_row row;

	if (top == NULL) {
		return;
	}
	for (enum fast_top_table table = 0; table < FAST_TOP_TABLES; table++) {
		fast_json_open(json, tables[table], '[');
		for (size_t i = fast_top_first[table];
		     i < fast_top_first[table + 1]; i++) {
			if (fast_top_read(top, i, &row)) {
				add_row(json, &row);
			}
		}
		fast_json_close(json, ']');
	}
	fast_json_counts(json, "dropped_from", tables, top->dropped,
			 FAST_TOP_TABLES);
}

static void add_histogram(struct fast_json *json, const char *key,
			  const struct fast_latency *latency)
{
	fast_json_open(json, key, '{');
	fast_json_number(json, "total_us", latency->total_ns / 1000);
	fast_json_counts(json, "counts", NULL, latency->counts,
			 FAST_ARRAY_SIZE(latency->counts));
	fast_json_close(json, '}');
}

void fast_admin_latency(struct fast_json *json, const struct fast_top *top)
{
	fast_json_open(json, "latency", '{');
	fast_json_open(json, "bounds_us", '[');
	for (size_t i = 0; i < FAST_LATENCY_BOUNDS; i++) {
		fast_json_number(json, NULL, fast_latency_bounds_us[i]);
	}
	fast_json_close(json, ']');
	fast_json_open(json, "services", '{');
	for (enum fast_service i = 0; i < FAST_SERVICES; i++) {
		if (top->search[i].total_ns != 0 ||
		    top->held[i].total_ns != 0) {
			fast_json_open(json, fast_service_name(i), '{');
			add_histogram(json, "search", &top->search[i]);
			add_histogram(json, "held", &top->held[i]);
			add_histogram(json, "waited", &top->waited[i]);
			fast_json_close(json, '}');
		}
	}
	fast_json_close(json, '}');
	fast_json_close(json, '}');
}
