/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/answer/match.h"

#include "ldb-fast/access/probing.h"
#include "ldb-fast/access/redact.h"
#include "ldb-fast/inject/wrong.h"
#include "ldb-fast/snapshot/snapshot.h"
#include "ldb-fast/snapshot/message.h"
#include "ldb-fast/plan/chain.h"
#include "ldb-fast/samba/indexing.h"
#include "ldb-fast/value/dn.h"
#include "modules/answer/order.h"

#define VALUES_PER_CANDIDATE 8U

struct matcher {
	struct fast_plan *plan;
	struct fast_search *search;
	struct fast_entry *entry;
	struct fast_row row;
	bool is_odd;		      /* the row is one of plan->odd */
	struct fast_profile *profile; /* that hidden is for */
	uint64_t hidden;
	bool has_probed;
	bool met_unreadable_hop; /* under a NOT, for this row */
};

static bool fail(const struct matcher *m, enum fast_fallback reason)
{
	return fast_search_refuse(m->search, reason, NULL);
}

/* Stock's own matcher, on a message of the one attribute. */
static bool ask_stock(struct matcher *m, const struct fast_node *node)
{
	struct ldb_context *ldb = m->search->session->ldb;
	struct ldb_message_element el;
	struct ldb_message msg = {.num_elements = 1, .elements = &el};
	bool matched = false;

	fast_entry_select(m->entry, &m->row);
	if (!fast_entry_find(m->entry, node->name, &el)) {
		return fail(m, FAST_FALLBACK_STORE);
	}
	if (el.name == NULL) {
		return false;
	}
	if (node->has_no_verdict) {
		return fail(m, FAST_FALLBACK_ODD_VALUES);
	}
	if ((node->bits & m->hidden) != 0) {
		fast_mark_inaccessible(&el);
	} else if (node->matches_same_bytes && !m->is_odd && node->bits == 0 &&
		   ldb_msg_find_val(&el, (struct ldb_val *)&node->tree->u
						 .equality.value) != NULL) {
		return true;
	}
	if (ldb_match_msg_error(ldb, &msg, node->tree, NULL, LDB_SCOPE_BASE,
				&matched) != LDB_SUCCESS) {
		return fail(m, FAST_FALLBACK_FILTER);
	}
	return matched;
}

static bool is_suppressed(const struct matcher *m, const struct fast_node *node)
{
	return node->op == FAST_OP_TERM && (node->bits & m->hidden) != 0 &&
	       fast_stock_suppresses(node->tree->operation);
}

/* Stock's index may not list an odd value that its matcher accepts. */
static bool odd_term_holds(struct matcher *m, const struct fast_node *node)
{
	const struct fast_session *session = m->search->session;
	const enum ldb_parse_op op = node->tree->operation;
	const bool may_be_indexed =
		session->stack.is_dc
			? fast_stock_indexes_term(session->ldb, node->tree)
			: op == LDB_OP_EQUALITY || op == LDB_OP_GREATER ||
				  op == LDB_OP_LESS;
	const bool matched = ask_stock(m, node);

	if (matched && node->has_odd_values && may_be_indexed) {
		return fail(m, FAST_FALLBACK_ODD_VALUES);
	}
	return matched;
}

/* A large group's values are as much to test as many candidates. */
static bool ask_index(struct matcher *m, const struct fast_node *node,
		      bool *listed)
{
	struct ldb_message_element el;
	unsigned place = 0;

	if (fast_lookup_test(m->search, node->lookup, m->row.id, 0, listed)) {
		return true;
	}
	fast_entry_select(m->entry, &m->row);
	if (!fast_entry_find(m->entry, node->name, &el)) {
		return false;
	}
	if (fast_lookup_test(m->search, node->lookup, m->row.id,
			     el.num_values / VALUES_PER_CANDIDATE, listed)) {
		return true;
	}
	/* Without the mask, links are compared as the index has them. */
	if (node->fold.data == NULL ||
	    !fast_link_find(m->search->snapshot->syntaxes, &el, node->fold,
			    &place)) {
		return false;
	}
	*listed = place < el.num_values;
	return true;
}

static bool term_holds(struct matcher *m, const struct fast_node *node)
{
	bool listed = false;

	if (is_suppressed(m, node)) {
		return false;
	}
	if (m->is_odd) {
		return odd_term_holds(m, node);
	}
	if (node->lookup != NULL && fast_lookup_is_nothing(node->lookup)) {
		return false;
	}
	if (node->exact && node->lookup != NULL &&
	    (node->bits & m->hidden) == 0 &&
	    fast_lookup_is_one_key(node->lookup) &&
	    ask_index(m, node, &listed)) {
		return listed;
	}
	if (node->tree->operation == LDB_OP_PRESENT &&
	    m->row.class_name.length > 0 &&
	    strcasecmp(node->name.text, "objectClass") == 0) {
		return true;
	}
	return ask_stock(m, node);
}

static bool holds(struct matcher *m, struct fast_node *node);

static bool evaluate(struct matcher *m, struct fast_node *node)
{
	const struct fast_lookup *lookup = node->lookup;
	bool decisive = node->op == FAST_OP_OR;

	if (lookup != NULL && lookup->complete && !m->is_odd) {
		if (!fast_ids_has_next(&lookup->ids, m->row.id, &node->place)) {
			return false;
		}
		if (node->exact && (node->bits & m->hidden) == 0) {
			return true;
		}
	}
	switch (node->op) {
	case FAST_OP_AND:
	case FAST_OP_OR:
		for (uint32_t i = 0; i < node->count; i++) {
			if (holds(m, &node->children[i]) == decisive) {
				return decisive;
			}
		}
		return !decisive;
	case FAST_OP_NOT:
		return !holds(m, node->children);
	case FAST_OP_TERM:
		return term_holds(m, node);
	case FAST_OP_DN:
		return fast_same(node->fold, m->row.fold);
	case FAST_OP_CHAIN:
		return node->is_negated
			       ? fast_chain_may_reach(node->chain, m->row.fold,
						      &m->met_unreadable_hop)
			       : fast_lookup_chain_holds(m->search,
							 node->lookup, &m->row);
	default:
		return node->op == FAST_OP_TRUE;
	}
}

static bool holds(struct matcher *m, struct fast_node *node)
{
	bool result = evaluate(m, node);

	node->passed += result;
	return result;
}

/*
 * Stock takes what it can't read to be absent, so a negation can admit an entry
 * that an administrator's search shuts out. We may copy that only where stock
 * does return the entry, and a hidden hop may have ended its search before.
 */
static bool filter_holds(struct matcher *m)
{
	struct fast_plan *plan = m->plan;

	m->met_unreadable_hop = false;
	if (!holds(m, &plan->filter)) {
		return false;
	}
	if (plan->chain != NULL &&
	    (m->met_unreadable_hop || (m->hidden & plan->negated) != 0)) {
		return fail(m, FAST_FALLBACK_HIDDEN_HOP);
	}
	return true;
}

/* True if what is hidden makes the filter false, whatever the entry holds. */
static bool is_ruled_out(const struct matcher *m, const struct fast_node *node)
{
	bool decisive = node->op == FAST_OP_AND;

	if ((node->bits & m->hidden) == 0) {
		return false;
	}
	if (node->op != FAST_OP_AND && node->op != FAST_OP_OR) {
		return is_suppressed(m, node);
	}
	for (uint32_t i = 0; i < node->count; i++) {
		if (is_ruled_out(m, &node->children[i]) == decisive) {
			return decisive;
		}
	}
	return !decisive;
}

static bool probing_pays(const struct fast_plan *plan)
{
	const struct fast_snapshot *snapshot = plan->search->snapshot;
	const struct fast_lookup *scope = plan->scope->lookup;
	uint64_t tested = snapshot->meta.entries;

	/* Each entry that stock's index lists has one of the attributes. */
	if (!plan->access->stock_scans || scope == NULL || plan->page != NULL) {
		return true;
	}
	if (plan->access->scans_children) {
		tested = scope->complete ? scope->ids.count
					 : plan->candidates.count;
	}
	return fast_probing_pays(plan->access, plan->question, snapshot,
				 &plan->candidates, tested);
}

static bool find_hidden(struct matcher *m)
{
	struct fast_plan *plan = m->plan;
	struct fast_profile *profile = NULL;
	uint64_t probes = 0;

	if (plan->checked_count == 0) {
		return true;
	}
	if (!plan->uses_verdicts) {
		return fast_redact(m->search->pb.req, &m->row, plan->checked,
				   plan->checked_count, &m->hidden) ||
		       fail(m, FAST_FALLBACK_ACCESS);
	}
	profile = fast_access_profile(plan->access, &m->row);
	if (profile == m->profile && profile != NULL) {
		return true;
	}
	probes = plan->access->probes;
	m->profile = profile;
	m->hidden = fast_access_unreadable(plan->access, profile, &m->row,
					   plan->question);
	/* An odd entry comes here even if it is invisible. */
	if (plan->access->probes == probes || plan->access->failed ||
	    m->has_probed || m->is_odd) {
		return true;
	}
	m->has_probed = true;
	if (probing_pays(plan)) {
		return true;
	}
	/* A probe was made, so there is a request. */
	fast_request_of(m->search->session)->has_new_caller = true;
	return fail(m, FAST_FALLBACK_NEW_CALLER);
}

static bool is_visible(const struct matcher *m)
{
	return m->plan->access == NULL ||
	       fast_access_visible(m->plan->access, &m->row);
}

/* Nothing that depends on the entry's values is done before this. */
static bool may_test(struct matcher *m)
{
	return is_visible(m) && find_hidden(m) &&
	       !is_ruled_out(m, &m->plan->filter);
}

/*
 * Stock's matcher can fail on an entry that the caller can't see. Every term
 * that could do so is tried, so that the work tells nothing of its values.
 */
static void try_malformed_values(struct matcher *m,
				 const struct fast_node *node)
{
	if (node->op == FAST_OP_TERM && node->has_odd_values &&
	    !is_suppressed(m, node)) {
		ask_stock(m, node);
	}
	for (uint32_t i = 0; i < node->count; i++) {
		try_malformed_values(m, &node->children[i]);
	}
}

static bool is_hit(struct matcher *m, uint32_t id)
{
	struct fast_plan *plan = m->plan;

	if (plan->scope->has_row && id == plan->scope->row.id) {
		m->row = plan->scope->row;
	} else if (!fast_snapshot_row(m->search->snapshot, id, &m->row)) {
		return fail(m, FAST_FALLBACK_STORE);
	}
	if (plan->page == NULL && !fast_scope_holds(plan->scope, &m->row)) {
		return false;
	}
	plan->in_scope++;
	if (m->search->only_narrows) {
		/* Stock judges it, unless this leaves it the whole search. */
		if (plan->chain != NULL && may_test(m)) {
			filter_holds(m);
		}
		return true;
	}
	if (fast_inject_wrong("extra") && plan->scope->kind != LDB_SCOPE_BASE) {
		return may_test(m);
	}
	m->is_odd = plan->odd.count > 0 && fast_ids_has(&plan->odd, id);
	if (may_test(m)) {
		return filter_holds(m);
	}
	if (m->is_odd && find_hidden(m)) {
		try_malformed_values(m, &plan->filter);
	}
	return false;
}

static void describe(const struct matcher *m, struct fast_hit *hit)
{
	const struct fast_plan *plan = m->plan;

	hit->hidden = m->hidden;
	hit->row = m->row;
	hit->key_prefix = fast_order_prefix(&m->row);
	hit->has_guid = plan->listing != NULL &&
			(m->row.flags & FAST_ROW_HAS_GUID) != 0;
	if (hit->has_guid) {
		memcpy(hit->guid, m->row.guid, FAST_GUID_SIZE);
	}
	if (plan->order != NULL && plan->access != NULL) {
		hit->profile =
			plan->checked_count > 0 && plan->bypasses_aclread
				? m->profile
				: fast_access_profile(plan->access, &m->row);
	}
}

static void find_hits(struct matcher *m)
{
	struct fast_plan *plan = m->plan;
	struct fast_hit **end = &plan->hits;

	for (uint32_t i = 0;
	     i < plan->candidates.count && fast_search_is_ours(m->search);
	     i++) {
		struct fast_hit *hit = NULL;

		if (fast_search_is_late_at(m->search, i)) {
			plan->result = LDB_ERR_TIME_LIMIT_EXCEEDED;
			return;
		}
		if (!is_hit(m, plan->candidates.ids[i])) {
			continue;
		}
		if (plan->hit_count == 1 &&
		    fast_order_is_historical(plan, &m->row)) {
			fail(m, FAST_FALLBACK_ORDER);
			return;
		}
		hit = fast_arena_alloc(&m->search->arena, sizeof(*hit));
		if (hit == NULL) {
			fail(m, FAST_FALLBACK_MEMORY);
			return;
		}
		*hit = (struct fast_hit){.next = *end};
		describe(m, hit);
		*end = hit;
		end = &hit->next;
		plan->hit_count++;
	}
}

/* aclread takes a hidden base to be missing, unless an entry below it shows. */
static void match_in_place_of_aclread(struct matcher *m)
{
	struct fast_plan *plan = m->plan;
	bool base_is_visible = true;

	if (!plan->scope->has_row) {
		fail(m, FAST_FALLBACK_BASE);
		return;
	}
	base_is_visible = fast_access_visible(plan->access, &plan->scope->row);
	if (!base_is_visible && plan->page != NULL) {
		fail(m, FAST_FALLBACK_ACCESS);
		return;
	}
	if (base_is_visible || plan->scope->kind != LDB_SCOPE_BASE) {
		find_hits(m);
	}
	if (!base_is_visible && plan->hit_count == 0 &&
	    plan->result == LDB_SUCCESS) {
		plan->result = LDB_ERR_NO_SUCH_OBJECT;
	}
}

static bool has_open_chain(const struct fast_node *node, struct ldb_val start)
{
	for (uint32_t i = 0; i < node->count; i++) {
		if (has_open_chain(&node->children[i], start)) {
			return true;
		}
	}
	return node->op == FAST_OP_CHAIN && node->chain != NULL &&
	       fast_chain_is_open(node->chain, start);
}

/*
 * A base search asks whether one entry is in a group. Where stock can't tell,
 * it gives an error, and our "no" could let in a member of a blocked group.
 */
static void refuse_open_question(const struct matcher *m)
{
	const struct fast_plan *plan = m->plan;

	if (plan->chain != NULL && plan->scope->kind == LDB_SCOPE_BASE &&
	    plan->page == NULL && plan->scope->has_row &&
	    plan->hit_count == 0 && plan->result == LDB_SUCCESS &&
	    fast_search_is_ours(m->search) &&
	    has_open_chain(&plan->filter, plan->scope->row.fold)) {
		fail(m, FAST_FALLBACK_HIDDEN_HOP);
	}
}

static void suggest_index(const struct fast_plan *plan)
{
	struct fast_request *request = fast_request_of(plan->search->session);

	if (request != NULL && plan->unindexed != NULL &&
	    plan->in_scope > (uint64_t)plan->hit_count * 2 + 16) {
		(void)snprintf(request->tally.unindexed,
			       sizeof(request->tally.unindexed), "%s",
			       plan->unindexed);
	}
}

bool fast_plan_match(struct fast_plan *plan, struct fast_entry *entry)
{
	struct fast_search *search = plan->search;
	struct matcher m = {.plan = plan, .search = search, .entry = entry};

	if (plan->scope->is_missing) {
		plan->result = LDB_ERR_NO_SUCH_OBJECT;
	} else if (plan->bypasses_aclread) {
		match_in_place_of_aclread(&m);
	} else {
		find_hits(&m);
	}
	refuse_open_question(&m);
	fast_search_check_store(search);
	if (plan->access != NULL && plan->access->failed) {
		fail(&m, FAST_FALLBACK_ACCESS);
	}
	suggest_index(plan);
	return fast_search_is_ours(search);
}
