/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Takes a term only if stock's answer to it can't be an error, and can't depend
 * on whether stock would use an index. Then finds the lookup that serves it.
 */
#include "ldb-fast/plan/plan.h"

#include <errno.h>
#include <stdlib.h>

#include "ldb-fast/db/view.h"
#include "ldb-fast/plan/chain.h"
#include "ldb-fast/samba/indexing.h"
#include "ldb-fast/store/dn.h"
#include "ldb-fast/store/postings.h"

#define GRAMS_MAX 4

struct term {
	struct fast_plan *plan;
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

static struct ldb_context *ldb_of(const struct term *t)
{
	return t->search->db->ctx->ldb;
}

static bool make_scratch(struct term *t)
{
	if (t->scratch == NULL) {
		t->scratch = talloc_new(NULL);
	}
	return t->scratch != NULL ||
	       fast_search_refuse(t->search, FAST_FALLBACK_MEMORY, NULL);
}

/* On any other failure than a malformed value, it refuses the search. */
static bool form_of(struct term *t, struct ldb_val value,
		    struct fast_form *form)
{
	enum fast_verdict verdict = FAST_FORM_MALFORMED;

	if (!make_scratch(t) || (value.length == 0 && !is_string(t->kind))) {
		return false;
	}
	verdict = fast_form_of(t->scratch, &t->search->db->ctx->syntaxes,
			       t->handler, value, false, form);
	if (form->out_of_memory) {
		return fast_search_refuse(t->search, FAST_FALLBACK_MEMORY,
					  NULL);
	}
	return verdict == FAST_FORM_GOOD ||
	       (verdict == FAST_FORM_REMOVED && refuse(t));
}

/* What stock's index and substring tests make of a value, if anything. */
static bool canonicalise(const struct term *t, struct ldb_val value,
			 struct ldb_val *canonical)
{
	errno = 0;
	if (t->handler->syntax->canonicalise_fn(ldb_of(t), t->scratch, &value,
						canonical) == 0) {
		return true;
	}
	return errno == ENOMEM &&
	       fast_search_refuse(t->search, FAST_FALLBACK_MEMORY, NULL);
}

static bool is_number(enum fast_kind kind)
{
	return kind == FAST_KIND_INT64 || kind == FAST_KIND_INT32;
}

/*
 * Comparisons ignore errors: they read a number as far as it goes, and a bad
 * time as 0. The running handler confirms the guess. Stock's index must have no
 * key for the value, or the same key.
 */
static bool form_as_compared(struct term *t, struct ldb_val value,
			     struct fast_form *form)
{
	char text[64] = "19700101000000.0Z";
	struct ldb_val guess = {0};
	struct ldb_val key = {0};

	if (!fast_search_is_ours(t->search) ||
	    !(is_number(t->kind) || t->kind == FAST_KIND_TIME)) {
		return false;
	}
	if (is_number(t->kind)) {
		*fast_put((uint8_t *)text, value.data,
			  FAST_MIN(value.length, sizeof(text) - 1)) = '\0';
		(void)snprintf(text, sizeof(text), "%lld",
			       strtoll(text, NULL, 0));
	}
	guess = fast_text(text);
	if (t->handler->syntax->comparison_fn(ldb_of(t), t->scratch, &value,
					      &guess) != 0 ||
	    (canonicalise(t, value, &key) && !fast_same(key, guess))) {
		return false;
	}
	return form_of(t, guess, form);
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

/* No value that has a key can match. */
static bool use_nothing(const struct term *t)
{
	return use(
		t,
		fast_lookup_group(t->search, FAST_LOOKUP_ANY_OF, "constant", 0),
		true);
}

/* Stock's matcher is to test whichever entries have the attribute. */
static bool use_every_value(const struct term *t)
{
	t->node->lists_every_value = true;
	return use(t, t->indexed == NULL ? NULL : all_values(t, "presence"),
		   false);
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

static bool plan_malformed_equality(struct term *t, struct ldb_val value)
{
	const bool is_dc = t->search->db->ctx->is_dc;
	struct ldb_val key = {0};
	const bool has_key =
		fast_search_is_ours(t->search) && canonicalise(t, value, &key);

	if ((t->kind == FAST_KIND_LINK && !has_key) ||
	    (t->kind == FAST_KIND_GUID && has_key &&
	     key.length != FAST_GUID_SIZE)) {
		return use_nothing(t);
	}
	/* Stock's index could then list other entries than its scan finds. */
	if (has_key &&
	    (!is_dc || fast_stock_indexes_term(ldb_of(t), t->node->tree))) {
		return refuse(t);
	}
	return use_every_value(t);
}

static bool plan_equality(struct term *t)
{
	struct ldb_val value = t->node->tree->u.equality.value;
	struct fast_lookup *lookup = NULL;
	struct fast_form form = {0};

	if (!form_of(t, value, &form) && !form_as_compared(t, value, &form)) {
		return plan_malformed_equality(t, value);
	}
	/* Stock's own index goes by a link's text, and its scan by the GUID. */
	if (form.extended && (t->handler->flags & LDB_ATTR_FLAG_INDEXED) != 0) {
		return refuse(t);
	}
	/* No index lists links by SID. */
	if (t->indexed == NULL || (form.extended && !form.has_guid)) {
		return use_every_value(t);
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

static bool plan_range(struct term *t)
{
	const struct ldb_parse_tree *tree = t->node->tree;
	struct ldb_val value = tree->u.comparison.value;
	struct ldb_val open = fast_text("");
	struct fast_form form = {0};

	if (t->kind == FAST_KIND_LINK || t->kind == FAST_KIND_CATEGORY) {
		return refuse(t);
	}
	if (!is_number(t->kind) && t->kind != FAST_KIND_TIME) {
		return use_every_value(t);
	}
	if (!form_of(t, value, &form) && !form_as_compared(t, value, &form)) {
		return refuse(t);
	}
	if (t->indexed == NULL) {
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

/* Lists, in the plan, the entries that the key names as odd. */
static bool add_odd_entries(const struct term *t, enum fast_tag tag)
{
	struct fast_search *search = t->search;
	struct fast_ids *odd = &t->plan->odd;
	struct fast_key buffer;
	struct ldb_val key = fast_key_named(&buffer, tag, t->node->name.text);

	if (fast_table_find(&search->terms, key.data, key.length) != NULL) {
		return true;
	}
	if (fast_table_add(&search->terms, key.data, key.length, 0) == NULL ||
	    !fast_postings_get(search->db->view.txn, key, &search->arena,
			       odd) ||
	    !fast_ids_sort(&search->arena, odd)) {
		return fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
	}
	return true;
}

static bool plan_substring(struct term *t)
{
	const struct ldb_parse_tree *tree = t->node->tree;
	struct ldb_val *const *chunks = tree->u.substring.chunks;
	struct ldb_val longest = {0};
	struct ldb_val prefix = {0};
	size_t count = 0;

	if (chunks == NULL || chunks[0] == NULL || !make_scratch(t)) {
		return refuse(t);
	}
	/* Stock fails on a link that is removed. */
	if (t->kind == FAST_KIND_LINK &&
	    !add_odd_entries(t, FAST_TAG_REMOVED)) {
		return false;
	}
	for (; chunks[count] != NULL; count++) {
		struct ldb_val text = *chunks[count];

		if (t->kind != FAST_KIND_BYTES &&
		    !canonicalise(t, *chunks[count], &text)) {
			return use_nothing(t);
		}
		if (count == 0 && !tree->u.substring.start_with_wildcard) {
			prefix = text;
		}
		if (text.length > longest.length) {
			longest = text;
		}
	}
	if (!is_string(t->kind)) {
		return use_every_value(t);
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

static bool plan_false(const struct term *t)
{
	t->node->op = FAST_OP_FALSE;
	return use_nothing(t);
}

static bool is_no_dn(const struct term *t, struct ldb_val value)
{
	struct ldb_dn *dn = NULL;

	errno = 0;
	dn = ldb_dn_from_ldb_val(t->scratch, ldb_of(t), &value);
	return dn != NULL && !ldb_dn_validate(dn) && errno != ENOMEM;
}

static bool plan_chain(struct term *t)
{
	const struct ldb_val value = t->node->tree->u.extended.value;
	struct fast_lookup *lookup = NULL;
	struct fast_form form = {0};

	if (t->kind != FAST_KIND_LINK || t->attr == NULL ||
	    (t->attr->flags & FAST_ATTR_TWO_WAY) == 0) {
		return refuse(t);
	}
	if (t->node->has_odd_values) {
		return fast_search_refuse(t->search, FAST_FALLBACK_ODD_VALUES,
					  t->node->name.text);
	}
	if (!form_of(t, value, &form)) {
		return fast_search_is_ours(t->search) &&
		       (is_no_dn(t, value) ? plan_false(t) : refuse(t));
	}
	lookup =
		fast_lookup_group(t->search, FAST_LOOKUP_CHAIN, "link walk", 0);
	if (lookup != NULL) {
		lookup->chain =
			fast_chain_new(t->search, t->node->name, form.text);
		lookup->is_masked = lookup->chain != NULL &&
				    fast_chain_is_masked(lookup->chain);
	}
	t->node->op = FAST_OP_CHAIN;
	return use(t, lookup, true);
}

static bool plan_rule(struct term *t)
{
	const struct ldb_parse_tree *tree = t->node->tree;
	const char *rule = tree->u.extended.rule_id;

	/* Stock ignores ":dn:". */
	if (rule == NULL) {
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

static bool has_rule(const struct ldb_parse_tree *tree, const char *oid)
{
	return tree->operation == LDB_OP_EXTENDED &&
	       tree->u.extended.rule_id != NULL &&
	       strcmp(tree->u.extended.rule_id, oid) == 0;
}

/*
 * The rule by which Samba finds removed links that have expired. It fails for
 * any entry with the attribute or for none, so one made-up entry tells which.
 */
static bool plan_expunge(const struct term *t, bool narrow)
{
	struct ldb_val value = fast_text("");
	struct ldb_message_element el = {
		.name = t->node->name.text, .num_values = 1, .values = &value};
	const struct ldb_message msg = {.num_elements = 1, .elements = &el};
	struct fast_key key;
	bool matched = false;

	if (!t->search->db->ctx->is_dc || t->node->bits != 0 ||
	    ldb_match_msg_error(ldb_of(t), &msg, t->node->tree, NULL,
				LDB_SCOPE_BASE, &matched) != LDB_SUCCESS) {
		return refuse(t);
	}
	return !narrow ||
	       use(t,
		   fast_lookup_key(t->search, "removed links",
				   fast_key_named(&key, FAST_TAG_REMOVED, "")),
		   false);
}

/* Stock's index goes by a DN's GUID if it has one, and its scan by the text. */
static bool plan_dn(struct term *t, bool narrow)
{
	struct fast_db *db = t->search->db;
	const struct ldb_val value = t->node->tree->u.equality.value;
	struct fast_form form = {0};
	struct fast_key key;
	struct fast_row row;

	if (!make_scratch(t)) {
		return false;
	}
	if (fast_link_form(t->scratch, &db->ctx->syntaxes, value, &form) !=
	    FAST_FORM_GOOD) {
		return is_no_dn(t, value) ? plan_false(t) : refuse(t);
	}
	if (form.has_guid && fast_view_find(db, form.text, &row) &&
	    memcmp(row.guid, form.guid, FAST_GUID_SIZE) != 0) {
		return refuse(t);
	}
	t->node->op = FAST_OP_DN;
	t->node->fold =
		fast_val(fast_arena_dup(&t->search->arena, form.text.data,
					form.text.length),
			 form.text.length);
	if (t->node->fold.data == NULL) {
		return fast_search_refuse(t->search, FAST_FALLBACK_MEMORY,
					  NULL);
	}
	return !narrow ||
	       use(t,
		   fast_lookup_key(t->search, "equality",
				   fast_key(&key, FAST_TAG_DN, form.text)),
		   true);
}

/*
 * A DC's index finds nothing for "dn", though its scan does. A plain file that
 * is keyed by DN gives an entry once for each spelling.
 */
static bool plan_dn_term(struct term *t, bool narrow)
{
	const enum ldb_parse_op op = t->node->tree->operation;

	if (t->node->has_odd_values) {
		return fast_search_refuse(t->search, FAST_FALLBACK_ODD_VALUES,
					  t->node->name.text);
	}
	if (op == LDB_OP_PRESENT) {
		t->node->op = FAST_OP_TRUE;
		return true;
	}
	if (op != LDB_OP_EQUALITY || !t->search->db->ctx->is_dc ||
	    strcasecmp(t->node->name.text, "dn") == 0) {
		return refuse(t);
	}
	return plan_dn(t, narrow);
}

bool fast_plan_term(struct fast_plan *plan, struct fast_node *node, bool narrow)
{
	struct fast_db *db = plan->search->db;
	const char *name = node->name.text;
	struct term t = {
		.plan = plan,
		.search = plan->search,
		.node = node,
		.handler = ldb_schema_attribute_by_name(db->ctx->ldb, name),
		.attr = fast_catalogue_find(db->store.catalogue, node->name),
	};
	bool ok = false;

	t.kind = fast_kind_of(&db->ctx->syntaxes, t.handler);
	/* Samba puts this in place of a link to an entry that is not there. */
	if (has_rule(node->tree, FAST_OID_ALWAYS_FALSE)) {
		return plan_false(&t);
	}
	if (has_rule(node->tree, FAST_OID_EXPUNGE)) {
		return plan_expunge(&t, narrow);
	}
	if (t.attr != NULL && (t.attr->flags & FAST_ATTR_SECRET) != 0) {
		return fast_search_refuse(t.search, FAST_FALLBACK_SECRET, name);
	}
	/* A context that is older than the attribute compares its bytes. */
	if (t.attr != NULL && t.attr->kind != t.kind && db->ctx->is_dc &&
	    t.handler->name == NULL) {
		t.attr = NULL;
	}
	if (t.attr != NULL && t.attr->kind != t.kind) {
		return fast_search_refuse(t.search, FAST_FALLBACK_ODD_VALUES,
					  name);
	}
	t.indexed = narrow ? t.attr : NULL;
	node->has_odd_values = fast_attrs_has(&db->view.malformed, node->name);
	if (node->has_odd_values && !add_odd_entries(&t, FAST_TAG_MALFORMED)) {
		return false;
	}
	if (t.attr == NULL && t.kind != FAST_KIND_OTHER &&
	    plan->unindexed == NULL && ldb_attr_dn(name) != 0 &&
	    (!db->ctx->is_dc || t.handler->name != NULL)) {
		plan->unindexed = name;
	}
	ok = ldb_attr_dn(name) == 0 ? plan_dn_term(&t, narrow) : plan_test(&t);
	talloc_free(t.scratch);
	return ok;
}
