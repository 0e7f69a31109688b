/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/plan/sieve.h"

#include "ldb-fast/access/sample.h"
#include "ldb-fast/db/view.h"
#include "ldb-fast/plan/chain.h"
#include "ldb-fast/search/link.h"

/* Reading an id now costs about as much as testing a candidate. */
#define IDS_PER_CANDIDATE 4

struct fast_sieve {
	struct fast_plan *plan;
	struct fast_access *access; /* NULL if aclread can't be asked */
	uint8_t ranges[FAST_FILTER_ATTRS_MAX];
};

struct verdict_key {
	uint64_t attribute; /* its bit in the plan; 0 for visibility alone */
	uint64_t id;
};

static struct fast_sieve *sieve_of(struct fast_plan *plan)
{
	struct fast_search *search = plan->search;
	struct ldb_request *req = search->pb->req;
	struct fast_sieve *sieve = plan->sieve;

	if (sieve != NULL) {
		return sieve;
	}
	sieve = fast_search_alloc(search, sizeof(*sieve));
	if (sieve == NULL) {
		return NULL;
	}
	sieve->plan = plan;
	FAST_INHERIT(sieve->access, search->pb, access);
	if (sieve->access == NULL) {
		sieve->access =
			fast_access_new(req, search->db->ctx, req, NULL);
	}
	search->ids_per_candidate = IDS_PER_CANDIDATE;
	plan->sieve = sieve;
	return sieve;
}

static void attach(struct fast_sieve *sieve, struct fast_lookup *lookup,
		   uint64_t attribute, uint64_t guessed)
{
	lookup->sieve = sieve;
	lookup->attribute = attribute;
	lookup->guessed = guessed;
	for (uint32_t i = 0; i < lookup->count; i++) {
		attach(sieve, lookup->parts[i], attribute, guessed);
	}
}

/* A term that is repeated shares one lookup, and so is read once. */
static bool share(struct fast_search *search, struct fast_node *node,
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

static bool stock_indexes(const struct fast_plan *plan,
			  const struct fast_node *node)
{
	struct ldb_context *ldb = plan->search->db->ctx->ldb;

	return node->tree->operation == LDB_OP_EQUALITY &&
	       (ldb_schema_attribute_by_name(ldb, node->name.text)->flags &
		LDB_ATTR_FLAG_INDEXED) != 0;
}

bool fast_sieve_term(struct fast_plan *plan, struct fast_node *node)
{
	enum ldb_parse_op op = node->tree->operation;
	struct fast_sieve *sieve = NULL;
	uint8_t *ranges = NULL;
	bool one_key = false;

	/* A walk checks each link itself. */
	if (node->op == FAST_OP_CHAIN) {
		return share(plan->search, node,
			     fast_chain_target(node->lookup->chain));
	}
	if (node->op != FAST_OP_TERM || node->lookup == NULL ||
	    stock_indexes(plan, node)) {
		return true;
	}
	sieve = sieve_of(plan);
	if (sieve == NULL) {
		return false;
	}
	one_key = op == LDB_OP_EQUALITY && fast_lookup_is_one_key(node->lookup);
	ranges = &sieve->ranges[__builtin_ctzll(node->bits)];
	if (sieve->access == NULL || !sieve->access->restricted ||
	    (!one_key && *ranges == FAST_SIEVED_RANGES_MAX)) {
		node->lookup = NULL;
		node->exact = false;
		return true;
	}
	*ranges += !one_key;
	attach(sieve, node->lookup, fast_stock_suppresses(op) ? node->bits : 0,
	       op == LDB_OP_PRESENT ? 0 : node->bits);
	return !one_key || share(plan->search, node, node->lookup->from);
}

bool fast_sieve_admits(const struct fast_lookup *lookup)
{
	const struct fast_plan *plan = lookup->sieve->plan;

	return lookup->guessed == 0 ||
	       !fast_is_widely_hidden(
		       lookup->sieve->access, plan->search->db,
		       plan->attrs[__builtin_ctzll(lookup->guessed)]);
}

static bool judge(const struct fast_lookup *lookup, uint32_t id)
{
	const struct fast_plan *plan = lookup->sieve->plan;
	struct fast_access *access = lookup->sieve->access;
	uint64_t profile = 0;
	struct fast_row row;
	bool open = false;

	if (!fast_view_row(plan->search->db, id, &row)) {
		return false;
	}
	profile = fast_access_profile(access, &row);
	open = fast_access_visible(access, profile, &row);
	if (lookup->attribute != 0) {
		open &= fast_access_readable(
			access, profile, &row,
			plan->attrs[__builtin_ctzll(lookup->attribute)].text);
	}
	return access->failed ? fast_search_refuse(plan->search,
						   FAST_FALLBACK_MODULE, NULL)
			      : open;
}

bool fast_sieve_passes(const struct fast_lookup *lookup, uint32_t id)
{
	struct fast_search *search = lookup->sieve->plan->search;
	const struct verdict_key key = {lookup->attribute, id};
	bool *passes = fast_table_find(&search->verdicts, &key, sizeof(key));

	if (passes != NULL) {
		return *passes;
	}
	passes = fast_table_add(&search->verdicts, &key, sizeof(key),
				sizeof(*passes));
	if (passes == NULL) {
		return fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
	}
	*passes = judge(lookup, id);
	return *passes;
}

void fast_sieve_idle(const struct fast_lookup *lookup)
{
	const struct fast_scope *scope = &lookup->sieve->plan->scope;

	if (scope->has_row) {
		fast_sieve_passes(lookup, scope->row.id);
	}
}

bool fast_sieve_may_show(struct fast_plan *plan, const struct fast_row *row)
{
	const struct fast_sieve *sieve = sieve_of(plan);
	struct fast_access *access = sieve == NULL ? NULL : sieve->access;

	return access == NULL || !access->restricted ||
	       fast_access_visible(access, fast_access_profile(access, row),
				   row) ||
	       access->failed;
}
