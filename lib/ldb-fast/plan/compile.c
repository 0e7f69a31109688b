/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Turns a filter into the plan's tree, or refuses it. */
#include "ldb-fast/plan/plan.h"

#include "ldb-fast/access/redact.h"
#include "ldb-fast/plan/sieve.h"
#include "ldb-fast/samba/aclread.h"
#include "ldb-fast/samba/schema.h"
#include "ldb-fast/search/link.h"
#include "ldb-fast/search/request.h"

/* The store keeps no more of an attribute's name than this. */
#define NAME_MAX_LEN (FAST_KEY_TEXT_MAX - 1)

struct compiler {
	struct fast_plan *plan;
	bool narrow;
	struct dsdb_schema *schema; /* aclread's; NULL if it checks nothing */
};

static bool note_attribute(const struct compiler *c, struct fast_node *node,
			   bool checked)
{
	struct fast_plan *plan = c->plan;
	const struct fast_db *db = plan->search->db;
	const char *name = node->name.text;

	node->bits = fast_plan_bit(plan, node->name);
	if (node->bits == 0) {
		if (plan->attr_count == FAST_FILTER_ATTRS_MAX) {
			return fast_search_refuse(
				plan->search, FAST_FALLBACK_FILTER_SIZE, NULL);
		}
		node->bits = UINT64_C(1) << plan->attr_count;
		plan->attrs[plan->attr_count++] = node->name;
	}
	if (!checked || (plan->checked & node->bits) != 0) {
		return true;
	}
	if (ldb_attr_dn(name) != 0 &&
	    fast_dsdb_attribute(db->ctx->ldb, c->schema, name) != NULL) {
		plan->checked |= node->bits;
		return true;
	}
	/*
	 * aclread has no verdict on it, so no index may decide it. The matcher
	 * leaves the search to stock if it meets an entry that has a value.
	 */
	plan->unknown |= node->bits;
	return fast_catalogue_find(db->store.catalogue, node->name) == NULL ||
	       fast_search_refuse(plan->search, FAST_FALLBACK_MODULE, name);
}

static bool compile_leaf(const struct compiler *c, struct fast_node *node)
{
	const char *name = fast_tree_attribute(node->tree);
	bool checked = false;

	if (name == NULL || name[0] == '@' ||
	    strnlen(name, NAME_MAX_LEN + 1) > NAME_MAX_LEN) {
		return fast_search_refuse(c->plan->search, FAST_FALLBACK_FILTER,
					  name);
	}
	node->name = fast_name(name);
	checked = c->schema != NULL &&
		  (c->plan->redacts_whole_entries ||
		   !fast_aclread_exempts(node->tree->operation, name));
	return note_attribute(c, node, checked) &&
	       fast_plan_term(c->plan, node, c->narrow) &&
	       (!checked || fast_sieve_term(c->plan, node));
}

/* Sieved lookups cost more to try, so they come last. */
static void add_parts(struct fast_lookup *group, const struct fast_node *node,
		      bool sieved)
{
	for (uint32_t i = 0; i < node->count; i++) {
		struct fast_lookup *part = node->children[i].lookup;

		if (part != NULL && (part->sieve != NULL) == sieved) {
			group->parts[group->count++] = part;
			group->sieve = part->sieve;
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
	struct fast_lookup *group = NULL;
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
	group = fast_lookup_group(search,
				  any ? FAST_LOOKUP_ANY_OF : FAST_LOOKUP_ALL_OF,
				  any ? "union" : "intersection", indexed);
	if (group != NULL) {
		add_parts(group, node, false);
		add_parts(group, node, true);
	}
	node->lookup = group;
	node->exact = exact;
	return group != NULL;
}

static bool compile(const struct compiler *c, struct fast_node *node,
		    const struct ldb_parse_tree *tree, unsigned depth)
{
	struct fast_search *search = c->plan->search;
	struct ldb_parse_tree *const *children = &tree->u.isnot.child;

	node->tree = tree;
	if (tree->operation == LDB_OP_NOT) {
		node->op = FAST_OP_NOT;
		node->count = 1;
	} else if (tree->operation == LDB_OP_AND ||
		   tree->operation == LDB_OP_OR) {
		node->op = tree->operation == LDB_OP_AND ? FAST_OP_AND
							 : FAST_OP_OR;
		node->count = tree->u.list.num_elements;
		children = tree->u.list.elements;
	} else {
		return compile_leaf(c, node);
	}
	if (depth == FAST_FILTER_DEPTH_MAX ||
	    node->count > FAST_FILTER_TERMS_MAX - c->plan->terms) {
		return fast_search_refuse(search, FAST_FALLBACK_FILTER_SIZE,
					  NULL);
	}
	/* What stock makes of an empty list depends on its plan. */
	if (node->count == 0) {
		return fast_search_refuse(search, FAST_FALLBACK_FILTER, NULL);
	}
	c->plan->terms += node->count;
	node->children = fast_search_alloc(search, node->count * sizeof(*node));
	for (uint32_t i = 0; i < node->count; i++) {
		if (node->children == NULL ||
		    !compile(c, &node->children[i], children[i], depth + 1)) {
			return false;
		}
	}
	return combine(search, node);
}

bool fast_plan_compile(struct fast_plan *plan, bool narrow)
{
	struct fast_search *search = plan->search;
	struct compiler c = {.plan = plan, .narrow = narrow};
	struct fast_access *access = NULL;
	const struct fast_context *ctx = search->db->ctx;
	enum fast_redaction redaction = fast_redaction_of(ctx, search->pb->req);

	if (redaction == FAST_REDACTION_UNKNOWN) {
		return fast_search_refuse(search, FAST_FALLBACK_MODULE, NULL);
	}
	if (redaction == FAST_REDACTION_ACLREAD) {
		/* aclread must see each entry, to drop the invisible ones. */
		plan->found = NULL;
		plan->redacts_whole_entries = ctx->stack.tap == NULL;
	}
	FAST_INHERIT(access, search->pb, access);
	if (access != NULL || redaction == FAST_REDACTION_ACLREAD) {
		c.schema = fast_dsdb_schema(ctx->ldb);
		if (c.schema == NULL) {
			return fast_search_refuse(search, FAST_FALLBACK_MODULE,
						  NULL);
		}
	}
	plan->attrs = fast_arena_alloc(
		&search->arena, FAST_FILTER_ATTRS_MAX * sizeof(*plan->attrs));
	if (plan->attrs == NULL) {
		return fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
	}
	return compile(&c, &plan->filter, search->pb->req->op.search.tree, 0);
}
