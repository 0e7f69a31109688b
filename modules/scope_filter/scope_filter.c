/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Finds the base, and lists the entries in scope, from casefolded DNs. */
#include "modules/modules.h"

#include "ldb-fast/plan/scope.h"
#include "ldb-fast/store/postings.h"
#include "ldb-fast/value/dn.h"

#define FOLD_BUFFER 256
#define ODD_ENTRIES_MAX 256
/* No child adds fewer characters to its parent's DN than "x=y,". */
#define SHORTEST_COMPONENT 4

/* Whether stock might take one of these odd DNs to be within the base. */
static bool any_joins(struct fast_search *search,
		      const struct fast_scope *scope,
		      const struct fast_item *odd)
{
	struct fast_key key;
	struct fast_lookup *lookup =
		fast_lookup_key(search, NULL,
				fast_key(&key, FAST_TAG_ODD_DN,
					 fast_val(odd->key, odd->key_len)));
	struct fast_row row;

	if (lookup == NULL ||
	    !fast_lookup_collect(search, lookup, ODD_ENTRIES_MAX)) {
		return true;
	}
	for (uint32_t i = 0; i < lookup->ids.count; i++) {
		if (!fast_snapshot_row(search->snapshot, lookup->ids.ids[i],
				       &row) ||
		    (fast_ends_with(row.dn, scope->text) &&
		     !fast_dn_within(row.fold, scope->fold))) {
			return true;
		}
	}
	return false;
}

/* See value/dn.h. */
static bool check_odd_dns(struct fast_search *search,
			  const struct fast_scope *scope)
{
	struct ldb_val first = fast_dn_first_name(scope->fold);

	if (first.length == 1 && strchr("CNU", first.data[0]) != NULL) {
		return fast_search_refuse(search, FAST_FALLBACK_BASE, NULL);
	}
	for (const struct fast_item *odd = search->snapshot->odd_names.first;
	     odd != NULL; odd = odd->next) {
		struct ldb_val name = fast_val(odd->key + 1, odd->key_len - 1);

		if ((fast_same(name, fast_text(FAST_ODD_EQUALS)) ||
		     fast_ends_with(name, first)) &&
		    any_joins(search, scope, odd)) {
			return fast_search_refuse(
				search, FAST_FALLBACK_ODD_VALUES, NULL);
		}
	}
	return true;
}

/* Stock leaves out a DN whose text is shorter than the base's. */
static bool check_spelling(struct fast_search *search, struct fast_scope *scope,
			   struct ldb_dn *base)
{
	struct ldb_val text = search->snapshot->meta.check_base
				      ? scope->row.dn
				      : fast_text(ldb_dn_get_linearized(base));

	if (text.length >= scope->fold.length + SHORTEST_COMPONENT ||
	    (scope->has_row && text.length > scope->row.dn.length)) {
		return fast_search_refuse(search, FAST_FALLBACK_BASE, NULL);
	}
	scope->text = text;
	return check_odd_dns(search, scope);
}

/* The keys were folded with the handlers that these names had then. */
static bool folds_alike(struct fast_search *search)
{
	const struct fast_snapshot *snapshot = search->snapshot;

	for (const struct fast_item *odd = snapshot->odd_names.first;
	     odd != NULL; odd = odd->next) {
		const char *name = (const char *)odd->key + 1;

		if (odd->key[0] !=
		    fast_kind_by_name(search->snapshot->syntaxes, name)) {
			return fast_search_refuse(
				search, FAST_FALLBACK_ODD_VALUES, name);
		}
	}
	return true;
}

static bool find_base(struct fast_search *search, struct fast_scope *scope,
		      struct ldb_dn *base)
{
	const struct fast_snapshot *snapshot = search->snapshot;
	uint8_t *buffer = fast_search_alloc(search, FOLD_BUFFER);
	const struct ldb_val *guid = NULL;
	struct ldb_val fold = {0};

	if (buffer != NULL) {
		fold = fast_dn_fold(search->snapshot->syntaxes, base, buffer,
				    FOLD_BUFFER);
	}
	/* Stock compares DNs only as far as a NUL. */
	if (fold.length == 0 ||
	    memmem(fold.data, fold.length, "\\00", 3) != NULL) {
		return fast_search_refuse(search, FAST_FALLBACK_BASE, NULL);
	}
	scope->fold = fold;
	scope->has_row = fast_snapshot_find(snapshot, fold, &scope->row);
	if (ldb_dn_has_extended(base)) {
		guid = ldb_dn_get_extended_component(base, "GUID");
	}
	if (!scope->has_row && guid != NULL) {
		return fast_search_refuse(search, FAST_FALLBACK_MISSING_BASE,
					  NULL);
	}
	scope->is_missing = !scope->has_row && snapshot->meta.check_base;
	/* Stock goes by the GUID, whatever the text says. */
	if (guid != NULL &&
	    !fast_same(*guid, fast_val(scope->row.guid, FAST_GUID_SIZE))) {
		return fast_search_refuse(search, FAST_FALLBACK_BASE, NULL);
	}
	return true;
}

static bool list_scope(struct fast_search *search, struct fast_scope *scope)
{
	const struct fast_meta *meta = &search->snapshot->meta;
	struct fast_key key;

	if (!scope->narrows || scope->fold.length == 0) {
		scope->lookup = fast_lookup_key(
			search, "all entries",
			fast_key(&key, FAST_TAG_ALL, fast_text("")));
	} else if (scope->kind == LDB_SCOPE_ONELEVEL) {
		scope->lookup = fast_lookup_key(
			search, "children",
			fast_key_dn(&key, meta, FAST_TAG_PARENT, scope->fold));
	} else {
		scope->lookup = fast_lookup_key(search, "subtree",
						fast_key_dn(&key, meta,
							    FAST_TAG_ANCESTOR,
							    scope->fold));
		if (scope->lookup != NULL && scope->has_row) {
			scope->lookup->extra = scope->row.id;
		}
	}
	if (scope->lookup != NULL) {
		scope->lookup->free = true;
	}
	return scope->lookup != NULL;
}

static bool resolve(struct fast_search *search, struct fast_scope *scope)
{
	const struct ldb_search *asked = &search->pb.req->op.search;
	bool deep = asked->scope != LDB_SCOPE_BASE &&
		    asked->scope != LDB_SCOPE_ONELEVEL;

	scope->kind = deep ? LDB_SCOPE_SUBTREE : asked->scope;
	if (!folds_alike(search)) {
		return false;
	}
	if (asked->base == NULL || ldb_dn_is_null(asked->base)) {
		return deep ? list_scope(search, scope)
			    : fast_search_refuse(search, FAST_FALLBACK_BASE,
						 NULL);
	}
	if (!find_base(search, scope, asked->base)) {
		return false;
	}
	return scope->kind == LDB_SCOPE_BASE || scope->is_missing ||
	       (check_spelling(search, scope, asked->base) &&
		list_scope(search, scope));
}

static void decide_scope(struct fast_search *search, bool narrows)
{
	struct fast_scope *scope = fast_search_alloc(search, sizeof(*scope));

	if (scope == NULL) {
		return;
	}
	scope->narrows = narrows;
	if (resolve(search, scope)) {
		search->pb.scope = scope;
	}
	fast_search_check_store(search);
}

static int pass(struct ldb_module *module, struct ldb_request *req,
		bool narrows)
{
	struct fast_search *search =
		fast_search_of(ldb_module_get_private(module), req);

	if (fast_search_is_ours(search)) {
		decide_scope(search, narrows);
	}
	return ldb_next_request(module, req);
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	return pass(module, req, true);
}

const struct ldb_module_ops fast_scope_filter_ops = {
	.name = "fast_scope_filter",
	.search = on_search,
};

/* In its place where the settings skip it: every entry is a candidate. */
static int on_scan(struct ldb_module *module, struct ldb_request *req)
{
	return pass(module, req, false);
}

const struct ldb_module_ops fast_full_scan_ops = {
	.name = "fast_full_scan",
	.search = on_scan,
};
