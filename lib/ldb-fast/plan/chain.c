/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/plan/chain.h"

#include "ldb-fast/access/access.h"
#include "ldb-fast/check/wrong.h"
#include "ldb-fast/db/view.h"
#include "ldb-fast/entry/entry.h"
#include "ldb-fast/store/dn.h"
#include "ldb-fast/store/postings.h"

#define SHORT_WALK 256

struct fast_chain {
	struct fast_search *search;
	struct fast_name attribute;
	struct ldb_val target;
	struct fast_access *access; /* NULL if the session may read it all */

	/* The files in which some entry has the attribute. */
	struct fast_db *dbs[FAST_FILES_MAX];
	uint16_t slots[FAST_FILES_MAX];
	size_t count;
};

static bool fail(const struct fast_chain *chain, enum fast_fallback reason)
{
	return fast_search_refuse(chain->search, reason, chain->attribute.text);
}

static bool add_file(struct fast_chain *chain, struct fast_db *db)
{
	enum fast_fallback reason = fast_view_begin(db);
	const struct fast_attr *attr = NULL;
	struct fast_group group;
	struct fast_scan scan;
	struct fast_key from;
	struct fast_key to;

	if (reason != FAST_ANSWERED) {
		return fail(chain, reason);
	}
	attr = fast_catalogue_find(db->store.catalogue, chain->attribute);
	if (attr == NULL || (attr->flags & FAST_ATTR_TWO_WAY) == 0 ||
	    chain->count == FAST_FILES_MAX ||
	    fast_attrs_has(&db->view.malformed, chain->attribute)) {
		return fail(chain, FAST_FALLBACK_ODD_VALUES);
	}
	fast_key_attribute(&to, attr->slot, FAST_INDEX_VALUE, fast_text(""));
	from = to;
	fast_scan_start(&scan, db->view.txn, fast_val(from.bytes, from.len),
			fast_key_last(&to));
	if (fast_scan_next(&scan, &group)) {
		chain->slots[chain->count] = attr->slot;
		chain->dbs[chain->count++] = db;
	}
	reason = fast_view_check(db);
	return reason == FAST_ANSWERED || fail(chain, reason);
}

static bool shows_deleted(struct ldb_request *req)
{
	return ldb_request_get_control(req, LDB_CONTROL_SHOW_DELETED_OID) ||
	       ldb_request_get_control(req, LDB_CONTROL_SHOW_RECYCLED_OID);
}

struct fast_chain *fast_chain_new(struct fast_search *search,
				  struct fast_name attribute,
				  struct ldb_val target)
{
	struct fast_chain *chain =
		fast_search_alloc(search, sizeof(*chain) + target.length);
	struct fast_context *ctx = search->db->ctx;
	struct ldb_request *req = search->pb->req;

	if (chain == NULL) {
		return NULL;
	}
	fast_put((uint8_t *)(chain + 1), target.data, target.length);
	chain->search = search;
	chain->attribute = attribute;
	chain->target = fast_val(chain + 1, target.length);
	/* Stock's first hop from a deleted entry is an error. */
	if (shows_deleted(req)) {
		fail(chain, FAST_FALLBACK_FILTER);
	}
	for (struct fast_db *db = ctx->dbs->next;
	     db != NULL && fast_search_is_ours(search); db = db->next) {
		add_file(chain, db);
	}
	if (fast_search_is_ours(search)) {
		chain->access = fast_access_new(req, ctx, req, NULL);
	}
	if (chain->access == NULL) {
		fail(chain, FAST_FALLBACK_MODULE);
		return NULL;
	}
	if (!chain->access->restricted || fast_inject_wrong("hop")) {
		TALLOC_FREE(chain->access);
	}
	ctx->tally.walked_chain = true;
	fast_count(ctx, FAST_CHAIN_WALKS, 1);
	return chain;
}

static bool may_follow(const struct fast_chain *chain,
		       const struct fast_row *row)
{
	struct fast_access *access = chain->access;
	uint64_t profile = 0;

	if ((row->flags & FAST_ROW_DELETED) != 0 || access == NULL) {
		return (row->flags & FAST_ROW_DELETED) == 0;
	}
	profile = fast_access_profile(access, row);
	return fast_access_visible(access, profile, row) &&
	       fast_access_readable(access, profile, row,
				    chain->attribute.text);
}

/* The table keeps its order, so it is the queue of the walk too. */
static bool reach(const struct fast_chain *chain, struct fast_table *seen,
		  struct ldb_val fold)
{
	return fast_table_find(seen, fold.data, fold.length) != NULL ||
	       fast_table_add(seen, fold.data, fold.length, 0) != NULL ||
	       fail(chain, FAST_FALLBACK_MEMORY);
}

/* An error in any file, or in asking aclread, could have shortened the walk. */
static bool is_sound(const struct fast_chain *chain)
{
	for (size_t i = 0; i < chain->count; i++) {
		enum fast_fallback reason = fast_view_check(chain->dbs[i]);

		if (reason != FAST_ANSWERED) {
			return fail(chain, reason);
		}
	}
	if (chain->access != NULL && chain->access->failed) {
		return fail(chain, FAST_FALLBACK_MODULE);
	}
	return fast_search_is_ours(chain->search);
}

struct walk {
	struct fast_table seen;
	struct fast_ids sources;
	struct fast_ids *matches;
	uint64_t left;
};

static bool list_sources(const struct fast_chain *chain, struct walk *walk,
			 size_t file, struct ldb_val fold)
{
	struct fast_group group;
	struct fast_scan scan;
	struct fast_key buffer;
	struct ldb_val key = fast_key_attribute(&buffer, chain->slots[file],
						FAST_INDEX_VALUE, fold);

	walk->sources.count = 0;
	fast_scan_start(&scan, chain->dbs[file]->view.txn, key, key);
	while (fast_scan_next(&scan, &group)) {
		/* Hidden links must not count: see sieve.h. */
		if (chain->access == NULL &&
		    walk->sources.count + group.count > walk->left) {
			return false;
		}
		if (!fast_ids_append(&walk->seen.arena, &walk->sources,
				     group.ids, group.count)) {
			return fail(chain, FAST_FALLBACK_MEMORY);
		}
	}
	return true;
}

static bool step_back(const struct fast_chain *chain, struct walk *walk,
		      size_t file, struct ldb_val fold)
{
	struct fast_search *search = chain->search;
	struct fast_db *db = chain->dbs[file];
	struct fast_row row;

	if (fast_search_is_late(search) ||
	    !list_sources(chain, walk, file, fold)) {
		return false;
	}
	for (uint32_t i = 0; i < walk->sources.count; i++) {
		if (!fast_view_row(db, walk->sources.ids[i], &row)) {
			return false;
		}
		if (!may_follow(chain, &row)) {
			continue;
		}
		if (walk->left == 0) {
			return false;
		}
		walk->left--;
		if (db == search->db &&
		    !fast_ids_append(&search->arena, walk->matches, &row.id,
				     1)) {
			return fail(chain, FAST_FALLBACK_MEMORY);
		}
		if (!reach(chain, &walk->seen, row.fold)) {
			return false;
		}
	}
	return true;
}

bool fast_chain_collect(struct fast_chain *chain, uint64_t limit,
			struct fast_ids *ids)
{
	struct fast_search *search = chain->search;
	const uint64_t allowed = FAST_MIN(limit, search->budget);
	struct walk walk = {.matches = ids, .left = allowed};
	bool ok = reach(chain, &walk.seen, chain->target);

	for (const struct fast_item *at = walk.seen.first; ok && at != NULL;
	     at = at->next) {
		for (size_t i = 0; ok && i < chain->count; i++) {
			ok = step_back(chain, &walk, i,
				       fast_val(at->key, at->key_len));
		}
	}
	search->budget -= allowed - walk.left;
	fast_table_free(&walk.seen);
	return is_sound(chain) && ok;
}

/* Queues what the entry links to. True if that includes the target. */
static bool step_on(const struct fast_chain *chain, struct fast_entry *entry,
		    struct fast_table *seen)
{
	const struct fast_syntaxes *syntaxes = &entry->row.db->ctx->syntaxes;
	TALLOC_CTX *scratch = talloc_new(NULL);
	struct ldb_message_element el = {0};
	bool found = false;

	if (scratch == NULL || !fast_entry_find(entry, chain->attribute, &el)) {
		el.num_values = 0;
		fail(chain, FAST_FALLBACK_STORE);
	}
	for (unsigned i = 0; i < el.num_values && !found; i++) {
		struct fast_form form;
		enum fast_verdict verdict =
			fast_link_form(scratch, syntaxes, el.values[i], &form);

		if (verdict == FAST_FORM_MALFORMED) {
			fail(chain, FAST_FALLBACK_ODD_VALUES);
		} else if (verdict == FAST_FORM_GOOD) {
			found = fast_same(form.text, chain->target);
			reach(chain, seen, form.text);
		}
	}
	talloc_free(scratch);
	return found;
}

static bool find_source(const struct fast_chain *chain, struct ldb_val fold,
			struct fast_row *row)
{
	for (size_t i = 0; i < chain->count; i++) {
		if (fast_view_find(chain->dbs[i], fold, row)) {
			return may_follow(chain, row);
		}
	}
	return false;
}

static bool walk_on(const struct fast_chain *chain, struct ldb_val start)
{
	struct fast_entry *entry = fast_entry_new();
	struct fast_table seen = {0};
	struct fast_row row;
	bool found = false;

	if (entry == NULL) {
		return fail(chain, FAST_FALLBACK_MEMORY);
	}
	reach(chain, &seen, start);
	for (const struct fast_item *at = seen.first;
	     at != NULL && !found && fast_search_is_ours(chain->search);
	     at = at->next) {
		if (find_source(chain, fast_val(at->key, at->key_len), &row)) {
			fast_entry_select(entry, &row);
			found = step_on(chain, entry, &seen);
		}
	}
	fast_table_free(&seen);
	fast_entry_free(entry);
	return is_sound(chain) && found;
}

bool fast_chain_holds(struct fast_lookup *lookup, const struct fast_row *row)
{
	if (fast_lookup_collect(lookup->chain->search, lookup, SHORT_WALK)) {
		return fast_ids_has(&lookup->ids, row->id);
	}
	return walk_on(lookup->chain, row->fold);
}

struct ldb_val fast_chain_target(const struct fast_chain *chain)
{
	return chain->target;
}
