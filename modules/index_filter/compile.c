/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/index_filter/compile.h"

#include "ldb-fast/access/redact.h"
#include "ldb-fast/plan/chain.h"
#include "ldb-fast/samba/aclread.h"
#include "ldb-fast/samba/indexing.h"
#include "ldb-fast/samba/schema.h"
#include "ldb-fast/request/carrier.h"
#include "ldb-fast/request/forward.h"
#include "modules/index_filter/term.h"

/* The store keeps no more of an attribute's name than this. */
#define NAME_MAX_LEN (FAST_KEY_TEXT_MAX - 1)

/* A filter with more terms is worth a look for one that leaves this few. */
#define MANY_TERMS 16
#define ANCHOR_IDS 4

struct compiler {
	struct fast_plan *plan;
	struct dsdb_schema *schema; /* aclread's; NULL if it checks nothing */
};

static bool refuse(const struct compiler *c, enum fast_fallback reason,
		   const char *detail)
{
	return fast_search_refuse(c->plan->search, reason, detail);
}

static bool is_branch(const struct ldb_parse_tree *tree)
{
	return tree->operation == LDB_OP_AND || tree->operation == LDB_OP_OR ||
	       tree->operation == LDB_OP_NOT;
}

static size_t value_length(const struct ldb_parse_tree *tree)
{
	size_t length = 0;

	if (tree->operation == LDB_OP_EQUALITY) {
		return tree->u.equality.value.length;
	}
	for (struct ldb_val *const *chunk = tree->operation == LDB_OP_SUBSTRING
						    ? tree->u.substring.chunks
						    : NULL;
	     chunk != NULL && *chunk != NULL; chunk++) {
		length += (*chunk)->length;
	}
	return length;
}

/* Makes the nodes, with no more than their trees, names and children. */
static bool copy_shape(struct compiler *c, struct fast_node *node,
		       const struct ldb_parse_tree *tree, unsigned depth)
{
	struct ldb_parse_tree *const *children = &tree->u.isnot.child;
	const char *name = fast_tree_attribute(tree);

	node->tree = tree;
	if (!is_branch(tree)) {
		if (name == NULL || name[0] == '@' ||
		    strnlen(name, NAME_MAX_LEN + 1) > NAME_MAX_LEN) {
			return refuse(c, FAST_FALLBACK_FILTER, name);
		}
		node->op = FAST_OP_TERM;
		node->name = fast_name(name);
		c->plan->has_long_value |= value_length(tree) > FAST_LONG_VALUE;
		return true;
	}
	node->op = FAST_OP_NOT;
	node->count = 1;
	if (tree->operation != LDB_OP_NOT) {
		node->op = tree->operation == LDB_OP_AND ? FAST_OP_AND
							 : FAST_OP_OR;
		node->count = tree->u.list.num_elements;
		children = tree->u.list.elements;
	}
	if (depth == FAST_FILTER_DEPTH_MAX ||
	    node->count > FAST_FILTER_TERMS_MAX - c->plan->terms) {
		return refuse(c, FAST_FALLBACK_FILTER_SIZE, NULL);
	}
	/* What stock makes of an empty list depends on its plan. */
	if (node->count == 0) {
		return refuse(c, FAST_FALLBACK_FILTER, NULL);
	}
	c->plan->terms += node->count;
	node->children =
		fast_search_alloc(c->plan->search, node->count * sizeof(*node));
	for (uint32_t i = 0; i < node->count; i++) {
		if (node->children == NULL) {
			return false;
		}
		node->children[i].is_negated =
			node->is_negated != (node->op == FAST_OP_NOT);
		if (!copy_shape(c, &node->children[i], children[i],
				depth + 1)) {
			return false;
		}
	}
	return true;
}

/* Lists the attributes that aclread is asked about, below this node. */
static bool list_checked(struct compiler *c, struct fast_node *node)
{
	struct fast_plan *plan = c->plan;
	const struct fast_snapshot *snapshot = plan->search->snapshot;
	const char *name = node->name.text;

	for (uint32_t i = 0; i < node->count; i++) {
		if (!list_checked(c, &node->children[i])) {
			return false;
		}
	}
	/* An entry's DN is no element of it, so aclread can't hide that. */
	if (node->count > 0 || ldb_attr_dn(name) == 0 ||
	    fast_plan_bit(plan, node->name) != 0 ||
	    fast_aclread_exempts(node->tree->operation, name)) {
		return true;
	}
	/*
	 * aclread has no verdict on it, so no index may decide it. The matcher
	 * leaves the search to stock if it meets an entry that has a value.
	 */
	if (fast_dsdb_attribute(plan->search->session->ldb, c->schema, name) ==
	    NULL) {
		node->has_no_verdict = true;
		return fast_catalogue_find(snapshot->catalogue, node->name) ==
			       NULL ||
		       refuse(c, FAST_FALLBACK_ODD_VALUES, name);
	}
	if (plan->checked_count == FAST_FILTER_ATTRS_MAX) {
		return refuse(c, FAST_FALLBACK_FILTER_SIZE, NULL);
	}
	plan->checked[plan->checked_count++] = node->name;
	return true;
}

static bool prepare_access(struct compiler *c)
{
	struct fast_plan *plan = c->plan;
	struct fast_search *search = plan->search;
	struct fast_session *session = search->session;

	c->schema = fast_dsdb_schema(session->ldb);
	if (c->schema == NULL) {
		return refuse(c, FAST_FALLBACK_ACCESS, NULL);
	}
	plan->checked = fast_arena_alloc(
		&search->arena, FAST_FILTER_ATTRS_MAX * sizeof(*plan->checked));
	plan->question =
		fast_arena_alloc(&search->arena, sizeof(*plan->question));
	if (plan->checked == NULL || plan->question == NULL) {
		return refuse(c, FAST_FALLBACK_MEMORY, NULL);
	}
	plan->question->count = 0;
	if (!list_checked(c, &plan->filter)) {
		return false;
	}
	if (plan->access == NULL && plan->checked_count > 0) {
		plan->access = fast_access_new(search->pb.req, session,
					       search->pb.req, NULL);
	}
	if (plan->access != NULL && !plan->access->restricted) {
		TALLOC_FREE(plan->access);
	}
	if (plan->access == NULL) {
		return true;
	}
	for (uint32_t i = 0; i < plan->checked_count; i++) {
		fast_question_add(plan->access, plan->question,
				  plan->checked[i].text);
	}
	/* Only acl_memo tells the verdicts which descriptor flags apply. */
	plan->uses_verdicts =
		plan->bypasses_aclread ||
		(fast_can(session, FAST_CAN_SKIP_ACLREAD) &&
		 fast_plan_bit(plan, fast_name("nTSecurityDescriptor")) == 0);
	plan->access->stock_scans =
		!fast_stock_indexes_filter(session->ldb, plan->filter.tree);
	plan->access->scans_children = plan->access->stock_scans &&
				       plan->scope->kind == LDB_SCOPE_ONELEVEL;
	return true;
}

static bool set_mask(struct fast_search *search, struct fast_lookup *lookup,
		     const struct fast_hiding *hiding)
{
	lookup->is_masked = true;
	if (lookup->kind == FAST_LOOKUP_KEYS) {
		lookup->mask = fast_mask_of(search, search->snapshot, hiding,
					    lookup->from);
	}
	for (uint32_t i = 0; i < lookup->count; i++) {
		set_mask(search, lookup->parts[i], hiding);
	}
	return fast_search_is_ours(search);
}

/* A term that is repeated shares one lookup, and so is read once. */
static bool merge_repeats(struct fast_search *search, struct fast_node *node,
			  struct ldb_val text)
{
	struct ldb_val key = {.length = sizeof(node->bits) + 1 + text.length};
	struct fast_lookup **first = NULL;

	key.data = fast_search_alloc(search, key.length);
	if (key.data == NULL) {
		return false;
	}
	key.data[0] = (uint8_t)node->op;
	fast_put(fast_put64(key.data + 1, node->bits), text.data, text.length);
	first = fast_table_find(&search->terms, key.data, key.length);
	if (first == NULL) {
		first = fast_table_add(&search->terms, key.data, key.length,
				       sizeof(struct fast_lookup *));
		if (first == NULL) {
			return fast_search_refuse(search, FAST_FALLBACK_MEMORY,
						  NULL);
		}
		*first = node->lookup;
	}
	node->lookup = *first;
	return true;
}

/* Only mdb can look up a range. */
static bool stock_looks_up(const struct fast_plan *plan,
			   const struct fast_node *node)
{
	const struct fast_search *search = plan->search;
	const struct fast_lookup *lookup = node->lookup;

	if (lookup->kind != FAST_LOOKUP_KEYS || node->lists_every_value ||
	    !fast_stock_indexes_term(search->session->ldb, node->tree)) {
		return false;
	}
	return node->tree->operation == LDB_OP_EQUALITY
		       ? fast_key_index(lookup->from.data) == FAST_INDEX_HASH
		       : search->snapshot->backend->tdb == NULL;
}

/* For a term on a checked attribute: see mask.h. It may take the lookup away.
 */
static bool mask_term(struct compiler *c, struct fast_node *node)
{
	struct fast_plan *plan = c->plan;
	const enum ldb_parse_op op = node->tree->operation;
	const unsigned index = (unsigned)__builtin_ctzll(node->bits);
	const struct fast_hiding hiding = {
		.access = plan->access,
		.question = plan->question,
		.index = fast_stock_suppresses(op) ? index
						   : FAST_VISIBILITY_ALONE,
	};

	/* A walk masks each of its steps itself. */
	if (node->op == FAST_OP_CHAIN) {
		return node->lookup == NULL ||
		       merge_repeats(plan->search, node,
				     fast_chain_target(node->chain));
	}
	if (node->lookup == NULL || fast_lookup_is_nothing(node->lookup) ||
	    stock_looks_up(plan, node)) {
		return true;
	}
	if (plan->access == NULL) {
		node->lookup = NULL;
		node->exact = false;
		return true;
	}
	return set_mask(plan->search, node->lookup, &hiding) &&
	       (op != LDB_OP_EQUALITY ||
		!fast_lookup_is_one_key(node->lookup) ||
		merge_repeats(plan->search, node, node->lookup->from));
}

static bool plan_leaf(struct compiler *c, struct fast_node *node)
{
	struct fast_plan *plan = c->plan;

	node->bits = fast_plan_bit(plan, node->name);
	if (node->is_negated && fast_stock_suppresses(node->tree->operation)) {
		plan->negated |= node->bits;
	}
	if (!fast_plan_term(plan, node)) {
		return false;
	}
	/* Another build's aclread may exempt less, and so hide more. */
	if (plan->search->only_narrows && node->bits == 0 &&
	    fast_aclread_exempts(node->tree->operation, node->name.text)) {
		node->lookup = NULL;
		node->exact = false;
	}
	return node->bits == 0 || mask_term(c, node);
}

/* Masked lookups cost more to try, so they come last. */
static void add_parts(struct fast_lookup *compound,
		      const struct fast_node *node, bool masked)
{
	for (uint32_t i = 0; i < node->count; i++) {
		struct fast_lookup *part = node->children[i].lookup;

		if (part != NULL && part->is_masked == masked) {
			compound->parts[compound->count++] = part;
			compound->is_masked = masked;
		}
	}
}

/*
 * A NOT has no lookup: an unreadable term is false, so its negation holds for
 * entries that any index would rule out.
 */
static bool combine(struct fast_search *search, struct fast_node *node)
{
	bool any = node->op == FAST_OP_OR;
	struct fast_lookup *compound = NULL;
	uint32_t indexed = 0;
	bool exact = any;

	for (uint32_t i = 0; i < node->count; i++) {
		node->bits |= node->children[i].bits;
		indexed += node->children[i].lookup != NULL;
		exact = exact && node->children[i].exact;
	}
	if (node->op == FAST_OP_NOT || indexed == 0 ||
	    (any && indexed < node->count)) {
		return true;
	}
	compound = fast_lookup_compound(
		search, any ? FAST_LOOKUP_ANY_OF : FAST_LOOKUP_ALL_OF,
		any ? "union" : "intersection", indexed);
	if (compound != NULL) {
		add_parts(compound, node, false);
		add_parts(compound, node, true);
	}
	node->lookup = compound;
	node->exact = exact;
	return compound != NULL;
}

/* Only an anchor has been read by now. */
static bool matches_nothing(const struct fast_plan *plan,
			    const struct fast_lookup *lookup)
{
	return lookup != NULL && lookup->complete && lookup->ids.count == 0 &&
	       plan->odd.count == 0;
}

static bool plan_node(struct compiler *c, struct fast_node *node)
{
	if (node->count == 0) {
		return node->is_planned || plan_leaf(c, node);
	}
	for (uint32_t i = 0; i < node->count; i++) {
		if (!plan_node(c, &node->children[i])) {
			return false;
		}
		/* Whatever stock's plan, its matcher never gets past this. */
		if (node->op == FAST_OP_AND &&
		    matches_nothing(c->plan, node->children[i].lookup)) {
			node->count = i + 1;
		}
	}
	return combine(c->plan->search, node);
}

/*
 * The matcher leaves a search to stock if a match rests on something
 * unreadable. That is too late if an earlier part of the request has passed a
 * hidden hop, at which stock would have ended it all.
 */
static bool needs_stock_throughout(const struct fast_plan *plan)
{
	const struct fast_request *request =
		fast_request_of(plan->search->session);

	return plan->chain != NULL &&
	       (plan->negated != 0 || plan->negates_checked_chain) &&
	       (request == NULL || request->has_parts);
}

/*
 * Looks for a term that every hit must match, and for which stock's own index
 * lists next to nothing. Stock then spends no time on the other terms. So we
 * neither fold their values nor give them an index.
 */
static bool find_anchor(struct compiler *c, struct fast_node *node)
{
	struct fast_plan *plan = c->plan;
	struct fast_search *search = plan->search;

	for (uint32_t i = 0;
	     node->op == FAST_OP_AND && i < node->count && !plan->is_anchored;
	     i++) {
		if (!find_anchor(c, &node->children[i])) {
			return false;
		}
	}
	if (node->tree->operation != LDB_OP_EQUALITY ||
	    value_length(node->tree) > FAST_LONG_VALUE ||
	    !fast_stock_indexes_term(search->session->ldb, node->tree)) {
		return true;
	}
	if (!plan_leaf(c, node)) {
		return false;
	}
	node->is_planned = true;
	plan->is_anchored =
		node->lookup != NULL &&
		(node->op == FAST_OP_DN || stock_looks_up(plan, node)) &&
		fast_lookup_collect(search, node->lookup, ANCHOR_IDS);
	return true;
}

bool fast_plan_compile(struct fast_plan *plan)
{
	struct fast_search *search = plan->search;
	struct ldb_request *req = search->pb.req;
	const struct fast_session *session = search->session;
	const enum fast_redaction redaction = fast_redaction_of(session, req);
	struct compiler c = {.plan = plan};

	if (redaction == FAST_REDACTION_UNKNOWN) {
		return refuse(&c, FAST_FALLBACK_MODULE, NULL);
	}
	if (redaction == FAST_REDACTION_ACLREAD) {
		const struct fast_request *request = fast_request_of(session);

		if (request != NULL && request->has_new_caller) {
			return refuse(&c, FAST_FALLBACK_NEW_CALLER, NULL);
		}
		/* aclread must see each entry, to drop the invisible ones. */
		if (plan->order != NULL ||
		    (plan->listing != NULL && plan->listing->send_below != 0)) {
			return refuse(&c, FAST_FALLBACK_ACCESS, NULL);
		}
		plan->listing = NULL;
	}
	FAST_INHERIT(plan->access, search->pb, access);
	plan->bypasses_aclread = plan->access != NULL;
	if (!copy_shape(&c, &plan->filter, req->op.search.tree, 0)) {
		return false;
	}
	if ((plan->bypasses_aclread || redaction == FAST_REDACTION_ACLREAD) &&
	    !prepare_access(&c)) {
		return false;
	}
	if ((plan->terms > MANY_TERMS || plan->has_long_value) &&
	    !find_anchor(&c, &plan->filter)) {
		return false;
	}
	return plan_node(&c, &plan->filter) &&
	       (!needs_stock_throughout(plan) ||
		refuse(&c, FAST_FALLBACK_FILTER, NULL));
}
