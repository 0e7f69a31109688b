/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Takes a term only if stock's answer to it can't be an error, and can't depend
 * on whether stock would use an index. Then finds the lookup that serves it.
 */
#include "ldb-fast/plan/plan.h"

#include "ldb-fast/plan/chain.h"
#include "ldb-fast/store/postings.h"

#define GRAMS_MAX 4

struct term {
	struct fast_search *search;
	struct fast_node *node;
	const struct ldb_schema_attribute *handler;
	enum fast_kind kind;
	const struct fast_attr *attr;	 /* NULL unless the store has it */
	const struct fast_attr *indexed; /* the same, if it may narrow */
	TALLOC_CTX *scratch;
};

static bool refuse(const struct term *t)
{
	return fast_search_refuse(t->search, FAST_FALLBACK_FILTER,
				  t->node->name.text);
}

static bool is_string(enum fast_kind kind)
{
	return kind == FAST_KIND_TEXT || kind == FAST_KIND_BYTES;
}

static bool form_of(struct term *t, struct ldb_val value,
		    struct fast_form *form)
{
	if (t->scratch == NULL) {
		t->scratch = talloc_new(NULL);
	}
	if (t->scratch == NULL) {
		return fast_search_refuse(t->search, FAST_FALLBACK_MEMORY,
					  NULL);
	}
	return ((value.length > 0 || is_string(t->kind)) &&
		fast_form_of(t->scratch, &t->search->db->ctx->syntaxes,
			     t->handler, value, false,
			     form) == FAST_FORM_GOOD) ||
	       refuse(t);
}

static bool use(const struct term *t, struct fast_lookup *lookup, bool exact)
{
	t->node->lookup = lookup;
	t->node->exact = exact;
	return fast_search_is_ours(t->search);
}

static struct fast_lookup *one_key(const struct term *t, const char *method,
				   enum fast_index index, struct ldb_val text)
{
	struct fast_key key;

	return fast_lookup_key(
		t->search, method,
		fast_key_attribute(&key, t->indexed->slot, index, text));
}

/* From the key low, to the last key that starts with high. */
static struct fast_lookup *range(const struct term *t, const char *method,
				 enum fast_index index, struct ldb_val low,
				 struct ldb_val high)
{
	uint16_t slot = t->indexed->slot;
	struct fast_key from;
	struct fast_key to;

	fast_key_attribute(&to, slot, index, high);
	return fast_lookup_range(t->search, method,
				 fast_key_attribute(&from, slot, index, low),
				 fast_key_last(&to));
}

static struct fast_lookup *values(const struct term *t, const char *method,
				  struct ldb_val low, struct ldb_val high)
{
	return range(t, method, FAST_INDEX_VALUE, low, high);
}

static struct fast_lookup *all_values(const struct term *t, const char *method)
{
	return values(t, method, fast_text(""), fast_text(""));
}

/* Adds the entries that an index leaves out. Returns NULL on failure. */
static struct fast_lookup *or_unlisted(const struct term *t,
				       struct fast_lookup *lookup,
				       enum fast_index index)
{
	struct fast_lookup *rest = one_key(t, NULL, index, fast_text(""));
	struct fast_lookup *both = NULL;

	if (lookup == NULL || rest == NULL) {
		return NULL;
	}
	if (fast_postings_first(t->search->db->view.txn, rest->from) == 0) {
		return lookup;
	}
	both = fast_lookup_group(t->search, FAST_LOOKUP_ANY_OF, lookup->method,
				 2);
	if (both != NULL) {
		both->parts[both->count++] = lookup;
		both->parts[both->count++] = rest;
	}
	return both;
}

static bool plan_equality(struct term *t)
{
	struct ldb_val value = t->node->tree->u.equality.value;
	struct fast_lookup *lookup = NULL;
	struct fast_form form = {0};

	if (!form_of(t, value, &form)) {
		return false;
	}
	/* Stock's own index goes by a link's text, and its scan by the GUID. */
	if (form.extended && (t->handler->flags & LDB_ATTR_FLAG_INDEXED) != 0) {
		return refuse(t);
	}
	/* No index lists links by SID. */
	if (t->indexed == NULL || (form.extended && !form.has_guid)) {
		return true;
	}
	if (!form.has_guid) {
		return use(
			t, one_key(t, "equality", FAST_INDEX_VALUE, form.text),
			t->kind != FAST_KIND_TEXT || fast_is_plain_text(value));
	}
	lookup = one_key(t, "link by GUID", FAST_INDEX_GUID,
			 fast_val(form.guid, sizeof(form.guid)));
	lookup = or_unlisted(t, lookup, FAST_INDEX_NO_GUID);
	return use(t, lookup, lookup != NULL && fast_lookup_is_one_key(lookup));
}

static bool is_number(enum fast_kind kind)
{
	return kind == FAST_KIND_INT64 || kind == FAST_KIND_INT32;
}

static bool plan_range(struct term *t)
{
	const struct ldb_parse_tree *tree = t->node->tree;
	struct ldb_val open = fast_text("");
	struct fast_form form = {0};

	if (t->kind == FAST_KIND_LINK || t->kind == FAST_KIND_CATEGORY) {
		return refuse(t);
	}
	if (!form_of(t, tree->u.comparison.value, &form)) {
		return false;
	}
	if (t->indexed == NULL ||
	    !(is_number(t->kind) || t->kind == FAST_KIND_TIME)) {
		return true;
	}
	return use(t,
		   tree->operation == LDB_OP_GREATER
			   ? values(t, "range", form.text, open)
			   : values(t, "range", open, form.text),
		   true);
}

/* For a text that is longer than a gram: a few, from its first to its last. */
static struct fast_lookup *spread_grams(const struct term *t,
					struct ldb_val text)
{
	size_t last = text.length - FAST_GRAM_MAX;
	size_t count = FAST_MIN(last / FAST_GRAM_MAX + 2, GRAMS_MAX);
	struct fast_lookup *all = fast_lookup_group(
		t->search, FAST_LOOKUP_ALL_OF, "n-grams", GRAMS_MAX);

	/* From the end, where names that share a stem differ. */
	for (size_t i = count; all != NULL && i-- > 0;) {
		size_t at = i * last / (count - 1);

		all->parts[all->count++] =
			one_key(t, NULL, FAST_INDEX_GRAM,
				fast_val(text.data + at, FAST_GRAM_MAX));
	}
	return all;
}

static bool use_grams(const struct term *t, struct ldb_val text, bool alone)
{
	struct fast_lookup *lookup =
		text.length > FAST_GRAM_MAX
			? spread_grams(t, text)
			: range(t, "n-grams", FAST_INDEX_GRAM, text, text);

	lookup = or_unlisted(t, lookup, FAST_INDEX_NO_GRAMS);
	return use(t, lookup,
		   alone && lookup != NULL && lookup->kind == FAST_LOOKUP_KEYS);
}

static struct fast_lookup *by_scanning(const struct term *t,
				       struct ldb_val text)
{
	struct fast_lookup *lookup = all_values(t, "index scan");
	uint8_t *copy = fast_search_alloc(t->search, text.length);

	if (lookup == NULL || copy == NULL) {
		return NULL;
	}
	fast_put(copy, text.data, text.length);
	lookup->test = FAST_KEY_CONTAINS;
	lookup->text = fast_val(copy, text.length);
	return lookup;
}

/* With alone set, the filter has one chunk, and a wildcard follows it. */
static bool choose_substring(const struct term *t, struct ldb_val prefix,
			     struct ldb_val longest, bool alone)
{
	bool grams = (t->indexed->flags & FAST_ATTR_GRAMS) != 0 &&
		     longest.length >= FAST_GRAM_MIN;

	if (prefix.length >= FAST_GRAM_MIN || (prefix.length > 0 && !grams)) {
		bool cut = prefix.length > FAST_KEY_TEXT_MAX;

		prefix.length = FAST_MIN(prefix.length, FAST_KEY_TEXT_MAX);
		return use(t, values(t, "prefix", prefix, prefix),
			   alone && !cut);
	}
	return grams ? use_grams(t, longest, alone)
		     : use(t, by_scanning(t, longest), false);
}

static bool plan_substring(struct term *t)
{
	const struct ldb_parse_tree *tree = t->node->tree;
	struct ldb_val *const *chunks = tree->u.substring.chunks;
	struct ldb_val longest = {0};
	struct ldb_val prefix = {0};
	size_t count = 0;

	if (chunks == NULL || chunks[0] == NULL || t->kind == FAST_KIND_LINK ||
	    t->kind == FAST_KIND_CATEGORY) {
		return refuse(t);
	}
	if (!is_string(t->kind)) {
		return true;
	}
	/* The forms of these two kinds never point into the struct. */
	for (; chunks[count] != NULL; count++) {
		struct fast_form form = {0};

		if (!form_of(t, *chunks[count], &form)) {
			return false;
		}
		if (count == 0 && !tree->u.substring.start_with_wildcard) {
			prefix = form.text;
		}
		if (form.text.length > longest.length) {
			longest = form.text;
		}
	}
	/* A chunk of spaces folds to nothing, which no index can look up. */
	return t->indexed == NULL || longest.length == 0 ||
	       choose_substring(t, prefix, longest,
				count == 1 &&
					tree->u.substring.end_with_wildcard);
}

static bool plan_bits(const struct term *t, enum fast_key_test test)
{
	struct fast_lookup *lookup = NULL;
	uint64_t bits = 0;

	if (!is_number(t->kind) ||
	    !fast_parse_bits(t->node->tree->u.extended.value, &bits)) {
		return refuse(t);
	}
	lookup = t->indexed == NULL ? NULL : all_values(t, "bit test");
	if (lookup != NULL) {
		lookup->test = test;
		lookup->bits = bits;
	}
	return use(t, lookup, lookup != NULL);
}

static bool plan_chain(struct term *t)
{
	struct fast_lookup *lookup = NULL;
	struct fast_form form = {0};

	if (t->kind != FAST_KIND_LINK || t->attr == NULL ||
	    (t->attr->flags & FAST_ATTR_TWO_WAY) == 0) {
		return refuse(t);
	}
	if (!form_of(t, t->node->tree->u.extended.value, &form)) {
		return false;
	}
	lookup =
		fast_lookup_group(t->search, FAST_LOOKUP_CHAIN, "link walk", 0);
	if (lookup != NULL) {
		lookup->chain =
			fast_chain_new(t->search, t->node->name, form.text);
	}
	t->node->op = FAST_OP_CHAIN;
	return use(t, lookup, true);
}

static bool plan_rule(struct term *t)
{
	const struct ldb_parse_tree *tree = t->node->tree;
	const char *rule = tree->u.extended.rule_id;

	if (rule == NULL || tree->u.extended.dnAttributes) {
		return refuse(t);
	}
	if (strcmp(rule, LDB_OID_COMPARATOR_AND) == 0) {
		return plan_bits(t, FAST_KEY_ALL_BITS);
	}
	if (strcmp(rule, LDB_OID_COMPARATOR_OR) == 0) {
		return plan_bits(t, FAST_KEY_ANY_BIT);
	}
	if (strcmp(rule, FAST_OID_IN_CHAIN) == 0) {
		return plan_chain(t);
	}
	return refuse(t);
}

static bool plan_test(struct term *t)
{
	enum ldb_parse_op op = t->node->tree->operation;

	if (op == LDB_OP_PRESENT) {
		return t->indexed == NULL ||
		       use(t, all_values(t, "presence"), true);
	}
	if (t->kind == FAST_KIND_OTHER) {
		return refuse(t);
	}
	switch (op) {
	case LDB_OP_EQUALITY:
		return plan_equality(t);
	case LDB_OP_GREATER:
	case LDB_OP_LESS:
		return plan_range(t);
	case LDB_OP_SUBSTRING:
		return plan_substring(t);
	case LDB_OP_EXTENDED:
		return plan_rule(t);
	default:
		return refuse(t);
	}
}

/* Samba puts this rule in place of a link to an entry that is not there. */
static bool is_always_false(const struct ldb_parse_tree *tree)
{
	return tree->operation == LDB_OP_EXTENDED &&
	       tree->u.extended.rule_id != NULL &&
	       strcmp(tree->u.extended.rule_id, FAST_OID_ALWAYS_FALSE) == 0;
}

static bool plan_false(const struct term *t)
{
	t->node->op = FAST_OP_FALSE;
	return use(
		t,
		fast_lookup_group(t->search, FAST_LOOKUP_ANY_OF, "constant", 0),
		true);
}

bool fast_plan_term(struct fast_plan *plan, struct fast_node *node, bool narrow)
{
	struct fast_db *db = plan->search->db;
	const char *name = node->name.text;
	struct term t = {
		.search = plan->search,
		.node = node,
		.handler = ldb_schema_attribute_by_name(db->ctx->ldb, name),
		.attr = fast_catalogue_find(db->store.catalogue, node->name),
	};
	bool ok = false;

	node->op = FAST_OP_TERM;
	t.kind = fast_kind_of(&db->ctx->syntaxes, t.handler);
	t.indexed = narrow ? t.attr : NULL;
	if (is_always_false(node->tree)) {
		return plan_false(&t);
	}
	if (t.attr != NULL && (t.attr->flags & FAST_ATTR_SECRET) != 0) {
		return fast_search_refuse(t.search, FAST_FALLBACK_SECRET, name);
	}
	/* A context that is older than the attribute compares its bytes. */
	if (t.attr != NULL && t.attr->kind != t.kind && db->ctx->is_dc &&
	    t.handler->name == NULL) {
		t.attr = t.indexed = NULL;
	}
	if (fast_attrs_has(&db->view.malformed, node->name) ||
	    (t.attr != NULL && t.attr->kind != t.kind)) {
		return fast_search_refuse(t.search, FAST_FALLBACK_ODD_VALUES,
					  name);
	}
	if (ldb_attr_dn(name) == 0) {
		node->op = FAST_OP_TRUE;
		return node->tree->operation == LDB_OP_PRESENT || refuse(&t);
	}
	if (t.attr == NULL && t.kind != FAST_KIND_OTHER &&
	    plan->unindexed == NULL &&
	    (!db->ctx->is_dc || t.handler->name != NULL)) {
		plan->unindexed = name;
	}
	ok = plan_test(&t);
	talloc_free(t.scratch);
	return ok;
}
