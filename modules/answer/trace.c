/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/answer/trace.h"

#include "ldb-fast/plan/plan.h"

#define NOT_COUNTED UINT64_MAX

static void add_count(struct fast_json *json, const char *key, uint64_t count)
{
	if (count == NOT_COUNTED) {
		fast_json_string(json, key, NULL);
	} else {
		fast_json_number(json, key, count);
	}
}

/* Leaves the node and its list of children open. */
static void open_node(struct fast_json *json, const char *key, const char *term,
		      const char *method, const struct fast_lookup *lookup,
		      uint64_t actual)
{
	bool whole = lookup != NULL && lookup->complete;
	bool cut_off = lookup != NULL && !whole && lookup->exceeds > 0;
	uint64_t estimated = cut_off ? lookup->exceeds : NOT_COUNTED;

	fast_json_open(json, key, '{');
	fast_json_string(json, "term", term);
	fast_json_string(json, "method", method);
	add_count(json, "estimated", whole ? lookup->ids.count : estimated);
	fast_json_bool(json, "cut_off", cut_off);
	add_count(json, "actual", actual);
	fast_json_open(json, "children", '[');
}

static void close_node(struct fast_json *json)
{
	fast_json_close(json, ']');
	fast_json_close(json, '}');
}

static bool is_withheld(const struct fast_lookup *lookup)
{
	bool withheld = lookup->withheld;

	for (uint32_t i = 0; i < lookup->count && !withheld; i++) {
		withheld = is_withheld(lookup->parts[i]);
	}
	return withheld && !lookup->complete;
}

/* Whether a term has an index that the caller's access kept unread: mask.h. */
static bool is_barred(const struct fast_plan *plan,
		      const struct fast_node *node)
{
	const struct fast_attr *attr = NULL;

	if (node->op != FAST_OP_TERM || node->bits == 0 || plan->all == NULL) {
		return false;
	}
	if (node->lookup != NULL) {
		return is_withheld(node->lookup);
	}
	attr = fast_catalogue_find(plan->search->snapshot->catalogue,
				   node->name);
	return attr != NULL && (attr->flags & FAST_ATTR_INDEXED) != 0 &&
	       !plan->is_anchored;
}

static const char *first_barred(const struct fast_plan *plan,
				const struct fast_node *node)
{
	const char *name = is_barred(plan, node) ? node->name.text : NULL;

	for (uint32_t i = 0; i < node->count && name == NULL; i++) {
		name = first_barred(plan, &node->children[i]);
	}
	return name;
}

static const char *method_of(const struct fast_plan *plan,
			     const struct fast_node *node)
{
	if (is_barred(plan, node)) {
		return "access check";
	}
	if (node->lookup != NULL) {
		return node->lookup->method;
	}
	if (node->op == FAST_OP_CHAIN) {
		return "link walk";
	}
	if (node->op == FAST_OP_TRUE || node->op == FAST_OP_FALSE) {
		return "constant";
	}
	return node->op == FAST_OP_TERM ? "no index" : "each candidate";
}

static bool is_settled(const struct fast_node *node)
{
	return node->exact && node->lookup->complete;
}

/* For a node that was never tested, since its parent's set was the answer. */
static uint64_t hits_listed(const struct fast_plan *plan,
			    const struct fast_node *node)
{
	uint64_t count = 0;

	if (!is_settled(node)) {
		return NOT_COUNTED;
	}
	for (const struct fast_hit *hit = plan->hits; hit; hit = hit->next) {
		count += fast_ids_has(&node->lookup->ids, hit->row.id);
	}
	return count;
}

static void add_node(struct fast_json *json, const struct fast_plan *plan,
		     const struct fast_node *node, bool tested)
{
	static const char *const names[] = {[FAST_OP_AND] = "AND",
					    [FAST_OP_OR] = "OR",
					    [FAST_OP_NOT] = "NOT"};
	bool branch = node->op <= FAST_OP_NOT;
	char *text = branch ? NULL : fast_shape_text(NULL, node->tree, true);

	open_node(json, NULL, branch ? names[node->op] : text,
		  method_of(plan, node),
		  is_barred(plan, node) ? NULL : node->lookup,
		  tested ? node->passed : hits_listed(plan, node));
	talloc_free(text);
	for (uint32_t i = 0; i < node->count; i++) {
		add_node(json, plan, &node->children[i],
			 tested && !is_settled(node));
	}
	close_node(json);
}

static void add_plan(struct fast_json *json, const struct fast_plan *plan)
{
	const struct fast_scope *scope = plan->scope;
	const struct fast_search *search = plan->search;

	open_node(json, "plan", "search", "smallest set first", plan->all,
		  search->only_narrows ? search->returned : plan->hit_count);
	open_node(json, NULL, "scope",
		  scope->lookup == NULL ? "by name" : scope->lookup->method,
		  scope->lookup, plan->in_scope);
	close_node(json);
	add_node(json, plan, &plan->filter, !search->only_narrows);
	close_node(json);
}

/* The matcher has judged whether the missing index cost anything. */
static void add_hint(struct fast_json *json, const struct fast_search *search,
		     const struct fast_plan *plan)
{
	const char *barred =
		plan == NULL ? NULL : first_barred(plan, &plan->filter);
	const char *unindexed = plan == NULL ? NULL : plan->unindexed;
	char *hint = NULL;

	if (search->reason == FAST_FALLBACK_LEVEL) {
		unindexed = search->detail;
	}
	if (unindexed != NULL &&
	    fast_request_of(search->session)->tally.unindexed[0] != '\0') {
		hint = talloc_asprintf(NULL,
				       "%s has no index; add it to "
				       "ldb_fast:index in smb.conf",
				       unindexed);
	} else if (barred != NULL) {
		hint = talloc_asprintf(
			NULL,
			"%s has an index, but this user's access shaped the "
			"plan: testing each candidate cost less than keeping "
			"hidden values out of the index's list; another index "
			"would not help",
			barred);
	}
	fast_json_string(json, "hint", hint);
	talloc_free(hint);
}

void fast_trace_add(struct fast_json *json, const struct fast_search *search)
{
	const struct ldb_search *asked = &search->pb.req->op.search;
	const struct fast_plan *plan =
		fast_search_is_ours(search) ? search->pb.plan : NULL;
	const struct fast_entry *entry = search->pb.entry;
	const char *base = ldb_dn_get_linearized(asked->base);
	uint64_t elapsed = fast_clock(CLOCK_MONOTONIC) - search->started;

	fast_json_open(json, NULL, '{');
	fast_json_string(json, "path", search->snapshot->backend->path);
	fast_json_string(json, "base", base == NULL ? "" : base);
	fast_json_string(json, "scope", fast_scope_name(asked->scope));
	fast_json_string(json, "fallback", fast_fallback_names[search->reason]);
	fast_json_string(json, "detail", search->detail);
	add_hint(json, search, plan);
	fast_json_number(json, "candidates",
			 plan == NULL ? 0 : plan->candidates.count);
	fast_json_number(json, "entries_read",
			 entry == NULL ? 0 : entry->reads);
	fast_json_number(json, "cache_hits", entry == NULL ? 0 : entry->hits);
	fast_json_number(json, "returned", search->returned);
	fast_json_number(json, "microseconds", elapsed / 1000);
	if (plan != NULL && !plan->scope->is_missing) {
		add_plan(json, plan);
	} else {
		fast_json_string(json, "plan", NULL);
	}
	fast_json_close(json, '}');
}
