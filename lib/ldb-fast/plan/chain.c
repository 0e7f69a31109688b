/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/plan/chain.h"

#include "ldb-fast/access/access.h"
#include "ldb-fast/inject/wrong.h"
#include "ldb-fast/pin/pin.h"
#include "ldb-fast/snapshot/entry.h"
#include "ldb-fast/value/dn.h"
#include "ldb-fast/store/keys.h"
#include "ldb-fast/store/postings.h"

/* The two directions take turns, each under a limit on its links. */
#define FIRST_LIMIT 64U
#define LIMIT_STEP 8U
/* Stock makes a search for each hop, which costs as much as these. */
#define CANDIDATES_PER_HOP 4U

/* One attribute's links, which all the search's chains on it share. */
struct links {
	const struct links *earlier;
	struct fast_name attribute;
	struct fast_access *access; /* NULL if the session may read it all */
	struct fast_question question;

	/* Those in which some entry has the attribute come first. */
	const struct fast_file *files[FAST_FILES_MAX];
	uint16_t slots[FAST_FILES_MAX]; /* for those */
	size_t with_links;
	size_t count;
};

struct fast_chain {
	struct fast_search *search;
	const struct links *links;
	const struct links *newest; /* of all the search's */
	struct ldb_val target;
	uint64_t limit;	       /* of the present turn */
	uint64_t forward_left; /* of it, for all the candidates */

	/* Entries from which all links were followed, none to the target. */
	struct fast_table *dead_ends;
};

enum hop {
	HOP_READABLE,
	HOP_UNREADABLE,
	HOP_HIDDEN /* or deleted, or missing */
};

static bool fail(const struct fast_chain *chain, enum fast_fallback reason)
{
	return fast_search_refuse(chain->search, reason,
				  chain->links->attribute.text);
}

static bool add_file(const struct fast_chain *chain, struct links *links,
		     struct fast_file *file)
{
	enum fast_fallback reason = fast_pin(file);
	const struct fast_attr *attr = NULL;
	struct fast_id_run run;
	struct fast_scan scan;
	struct fast_key from;
	struct fast_key to;

	if (reason != FAST_ANSWERED) {
		return fail(chain, reason);
	}
	attr = fast_catalogue_find(file->snapshot.catalogue, links->attribute);
	if (attr == NULL || (attr->flags & FAST_ATTR_TWO_WAY) == 0 ||
	    links->count == FAST_FILES_MAX ||
	    fast_attrs_has(&file->snapshot.malformed, links->attribute)) {
		return fail(chain, FAST_FALLBACK_ODD_VALUES);
	}
	fast_key_attribute(&to, attr->slot, FAST_INDEX_VALUE, fast_text(""));
	from = to;
	fast_scan_start(&scan, file->snapshot.txn,
			fast_val(from.bytes, from.len), fast_key_last(&to));
	links->files[links->count] = file;
	if (fast_scan_next(&scan, &run)) {
		links->files[links->count] = links->files[links->with_links];
		links->files[links->with_links] = file;
		links->slots[links->with_links++] = attr->slot;
	}
	links->count++;
	reason = fast_pin_check(file);
	return reason == FAST_ANSWERED || fail(chain, reason);
}

static bool shows_deleted(struct ldb_request *req)
{
	return ldb_request_get_control(req, LDB_CONTROL_SHOW_DELETED_OID) ||
	       ldb_request_get_control(req, LDB_CONTROL_SHOW_RECYCLED_OID);
}

static bool open_links(struct fast_chain *chain, struct fast_name attribute)
{
	struct fast_search *search = chain->search;
	struct fast_session *session = search->session;
	struct ldb_request *req = search->pb.req;
	struct links *links = fast_search_alloc(search, sizeof(*links));

	if (links == NULL) {
		return false;
	}
	links->attribute = attribute;
	links->earlier = chain->newest;
	chain->links = chain->newest = links;
	/* Stock's first hop from a deleted entry is an error. */
	if (shows_deleted(req)) {
		return fail(chain, FAST_FALLBACK_FILTER);
	}
	for (struct fast_file *file = session->files->next; file != NULL;
	     file = file->next) {
		if (!add_file(chain, links, file)) {
			return false;
		}
	}
	links->access = fast_access_new(req, session, req, NULL);
	if (links->access == NULL) {
		return fail(chain, FAST_FALLBACK_ACCESS);
	}
	if (!links->access->restricted || fast_inject_wrong("hop")) {
		TALLOC_FREE(links->access);
	} else {
		fast_question_add(links->access, &links->question,
				  attribute.text);
	}
	return true;
}

struct fast_chain *fast_chain_new(struct fast_search *search,
				  struct fast_name attribute,
				  struct ldb_val target,
				  const struct fast_chain *earlier)
{
	struct fast_chain *chain =
		fast_search_alloc(search, sizeof(*chain) + target.length);
	struct fast_request *request = fast_request_of(search->session);

	if (chain == NULL) {
		return NULL;
	}
	fast_put((uint8_t *)(chain + 1), target.data, target.length);
	chain->search = search;
	chain->target = fast_val(chain + 1, target.length);
	chain->limit = FIRST_LIMIT;
	chain->forward_left = FIRST_LIMIT;
	chain->links = chain->newest = earlier == NULL ? NULL : earlier->newest;
	while (chain->links != NULL &&
	       !fast_name_is(chain->links->attribute, attribute)) {
		chain->links = chain->links->earlier;
	}
	if (chain->links == NULL && !open_links(chain, attribute)) {
		return NULL;
	}
	if (request != NULL) {
		request->tally.walked_chain = true;
	}
	fast_count(search->session, FAST_CHAIN_WALKS, 1);
	return chain;
}

static enum hop hop_at(const struct fast_chain *chain,
		       const struct fast_row *row)
{
	struct fast_access *access = chain->links->access;

	if ((row->flags & FAST_ROW_DELETED) != 0 ||
	    (access != NULL && !fast_access_visible(access, row))) {
		return HOP_HIDDEN;
	}
	if (access != NULL &&
	    fast_access_unreadable(access, fast_access_profile(access, row),
				   row, &chain->links->question) != 0) {
		return HOP_UNREADABLE;
	}
	return HOP_READABLE;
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
	for (size_t i = 0; i < chain->links->count; i++) {
		enum fast_fallback reason =
			fast_pin_check(chain->links->files[i]);

		if (reason != FAST_ANSWERED) {
			return fail(chain, reason);
		}
	}
	if (chain->links->access != NULL && chain->links->access->failed) {
		return fail(chain, FAST_FALLBACK_ACCESS);
	}
	return fast_search_is_ours(chain->search);
}

struct walk {
	struct fast_table seen;
	struct fast_ids sources;
	struct fast_ids *matches;
	uint64_t left;
	const struct fast_readable *readable[FAST_FILES_MAX]; /* if masked */
};

static bool list_sources(const struct fast_chain *chain, struct walk *walk,
			 size_t i, struct ldb_val fold)
{
	struct fast_id_run run;
	struct fast_scan scan;
	struct fast_key buffer;
	struct ldb_val key = fast_key_attribute(&buffer, chain->links->slots[i],
						FAST_INDEX_VALUE, fold);
	struct fast_txn *txn = chain->links->files[i]->snapshot.txn;

	walk->sources.count = 0;
	if (chain->links->access != NULL) {
		fast_readable_scan(walk->readable[i], &scan, txn, key, key);
	} else {
		fast_scan_start(&scan, txn, key, key);
	}
	while (fast_scan_next(&scan, &run)) {
		if (!fast_ids_append(&chain->search->arena, &walk->sources,
				     run.ids, run.count)) {
			return fail(chain, FAST_FALLBACK_MEMORY);
		}
		if (walk->sources.count > walk->left) {
			return false;
		}
	}
	return true;
}

static bool step_back(const struct fast_chain *chain, struct walk *walk,
		      size_t i, struct ldb_val fold)
{
	struct fast_search *search = chain->search;
	const struct fast_file *file = chain->links->files[i];
	struct fast_row row;

	if (fast_search_is_late(search) ||
	    !list_sources(chain, walk, i, fold)) {
		return false;
	}
	for (uint32_t n = 0; n < walk->sources.count; n++) {
		if (!fast_snapshot_row(&file->snapshot, walk->sources.ids[n],
				       &row)) {
			return false;
		}
		if (hop_at(chain, &row) != HOP_READABLE) {
			continue;
		}
		if (walk->left == 0) {
			return false;
		}
		walk->left--;
		if (&file->snapshot == search->snapshot &&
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

static bool open_masks(const struct fast_chain *chain, struct walk *walk)
{
	const struct fast_hiding hiding = {chain->links->access,
					   &chain->links->question, 0};
	struct fast_search *search = chain->search;

	for (size_t i = 0; i < chain->links->with_links; i++) {
		struct fast_key key;
		struct fast_mask *mask = fast_mask_of(
			search, &chain->links->files[i]->snapshot, &hiding,
			fast_key_attribute(&key, chain->links->slots[i],
					   FAST_INDEX_VALUE, fast_text("")));

		if (mask != NULL) {
			walk->readable[i] = fast_mask_open(search, mask,
							   search->alternative);
		}
		if (walk->readable[i] == NULL) {
			return false;
		}
	}
	return true;
}

bool fast_chain_walk_back(struct fast_chain *chain, uint64_t limit,
			  struct fast_ids *ids)
{
	struct fast_search *search = chain->search;
	const uint64_t allowed = FAST_MIN(limit, search->budget);
	struct walk walk = {.matches = ids, .left = allowed};
	bool ok = false;

	if (chain->links->access != NULL && !open_masks(chain, &walk)) {
		is_sound(chain);
		return false;
	}
	ok = reach(chain, &walk.seen, chain->target);
	for (const struct fast_item *at = walk.seen.first; ok && at != NULL;
	     at = at->next) {
		for (size_t i = 0; ok && i < chain->links->with_links; i++) {
			ok = step_back(chain, &walk, i,
				       fast_val(at->key, at->key_len));
		}
	}
	search->budget -= allowed - walk.left;
	fast_table_free(&walk.seen);
	return is_sound(chain) && ok;
}

/* Queues what the entry links to, until that is the target. */
static enum fast_walk_result step_on(struct fast_chain *chain,
				     struct fast_entry *entry,
				     struct fast_table *seen)
{
	const struct fast_syntaxes *syntaxes = entry->row.snapshot->syntaxes;
	TALLOC_CTX *scratch = talloc_new(NULL);
	enum fast_walk_result result = FAST_WALK_NOT_REACHED;
	struct ldb_message_element el = {0};

	if (scratch == NULL ||
	    !fast_entry_find(entry, chain->links->attribute, &el)) {
		el.num_values = 0;
		fail(chain, FAST_FALLBACK_STORE);
	}
	for (unsigned i = 0;
	     i < el.num_values && result == FAST_WALK_NOT_REACHED; i++) {
		struct fast_canonical canonical;
		enum fast_value_state state = fast_link_canonicalise(
			scratch, syntaxes, el.values[i], true, &canonical);

		if (state == FAST_VALUE_MALFORMED) {
			fail(chain, FAST_FALLBACK_ODD_VALUES);
		} else if (state != FAST_VALUE_GOOD) {
			continue;
		} else if (fast_same(canonical.text, chain->target)) {
			result = FAST_WALK_REACHED;
		} else if (chain->forward_left == 0) {
			result = FAST_WALK_TOO_LONG;
		} else {
			chain->forward_left--;
			reach(chain, seen, canonical.text);
		}
	}
	talloc_free(scratch);
	return result;
}

static enum hop find_hop(const struct fast_chain *chain, struct ldb_val fold,
			 struct fast_row *row)
{
	for (size_t i = 0; i < chain->links->count; i++) {
		if (fast_snapshot_find(&chain->links->files[i]->snapshot, fold,
				       row)) {
			return hop_at(chain, row);
		}
	}
	return HOP_HIDDEN;
}

static bool is_dead_end(const struct fast_chain *chain,
			const struct fast_item *at)
{
	return chain->dead_ends != NULL &&
	       fast_table_find(chain->dead_ends, at->key, at->key_len) != NULL;
}

/* One walk forwards. */
struct tour {
	struct fast_table seen;
	bool met[HOP_HIDDEN + 1];
};

static enum fast_walk_result walk_on(struct fast_chain *chain,
				     struct ldb_val start, struct tour *tour)
{
	struct fast_entry *entry = fast_entry_new();
	enum fast_walk_result result = FAST_WALK_NOT_REACHED;
	struct fast_row row;

	if (entry == NULL) {
		fail(chain, FAST_FALLBACK_MEMORY);
		return FAST_WALK_NOT_REACHED;
	}
	reach(chain, &tour->seen, start);
	for (const struct fast_item *at = tour->seen.first;
	     at != NULL && result == FAST_WALK_NOT_REACHED &&
	     fast_search_is_ours(chain->search);
	     at = at->next) {
		enum hop hop = HOP_HIDDEN;

		if (is_dead_end(chain, at)) {
			continue;
		}
		hop = find_hop(chain, fast_val(at->key, at->key_len), &row);
		tour->met[hop] = true;
		if (hop == HOP_READABLE) {
			fast_entry_select(entry, &row);
			result = step_on(chain, entry, &tour->seen);
		}
	}
	fast_entry_free(entry);
	return is_sound(chain) ? result : FAST_WALK_NOT_REACHED;
}

enum fast_walk_result fast_chain_walk_on(struct fast_chain *chain,
					 struct ldb_val start)
{
	enum fast_walk_result result = FAST_WALK_TOO_LONG;
	struct tour tour = {0};

	if (chain->forward_left > 0) {
		chain->forward_left--;
		result = walk_on(chain, start, &tour);
	}
	fast_table_free(&tour.seen);
	return result;
}

static int free_table(struct fast_table *table)
{
	fast_table_free(table);
	return 0;
}

/* The start is left out: most candidates are on no other's way. */
static void note_dead_ends(struct fast_chain *chain, const struct tour *tour)
{
	if (chain->dead_ends == NULL) {
		chain->dead_ends =
			talloc_zero(chain->search->pb.req, struct fast_table);
	}
	if (chain->dead_ends == NULL) {
		fail(chain, FAST_FALLBACK_MEMORY);
		return;
	}
	talloc_set_destructor(chain->dead_ends, free_table);
	for (const struct fast_item *at = tour->seen.first; at != NULL;
	     at = at->next) {
		if (at != tour->seen.first) {
			reach(chain, chain->dead_ends,
			      fast_val(at->key, at->key_len));
		}
	}
}

bool fast_chain_may_reach(struct fast_chain *chain, struct ldb_val start,
			  bool *unreadable)
{
	struct tour tour = {0};
	bool may = false;

	chain->forward_left = UINT64_MAX;
	may = walk_on(chain, start, &tour) == FAST_WALK_REACHED ||
	      (tour.met[HOP_HIDDEN] && !fast_inject_wrong("negation")) ||
	      !fast_search_is_ours(chain->search);
	*unreadable |= !may && tour.met[HOP_UNREADABLE];
	if (!may && !tour.met[HOP_UNREADABLE]) {
		note_dead_ends(chain, &tour);
	}
	fast_table_free(&tour.seen);
	return may;
}

bool fast_chain_is_open(struct fast_chain *chain, struct ldb_val start)
{
	struct tour tour = {0};
	bool is_open = false;

	chain->forward_left = UINT64_MAX;
	is_open = walk_on(chain, start, &tour) != FAST_WALK_REACHED &&
		  tour.met[HOP_HIDDEN];
	fast_table_free(&tour.seen);
	return is_open;
}

uint64_t fast_chain_next_turn(struct fast_chain *chain)
{
	chain->search->alternative = chain->limit * CANDIDATES_PER_HOP;
	chain->limit *= LIMIT_STEP;
	chain->forward_left = chain->limit;
	return chain->limit;
}

bool fast_chain_is_masked(const struct fast_chain *chain)
{
	return chain->links->access != NULL;
}

struct ldb_val fast_chain_target(const struct fast_chain *chain)
{
	return chain->target;
}
