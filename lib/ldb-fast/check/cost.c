/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/check/cost.h"

#include "ldb-fast/samba/oids.h"
#include "ldb-fast/store/keys.h"
#include "ldb-fast/value/canonical.h"

/* Counting stops here. */
#define MANY 10000U

struct estimate {
	const struct fast_snapshot *snapshot;
	struct ldb_message *indexes; /* @INDEXLIST; owns what we allocate */
	uint64_t all;		     /* the entries in the file */
	uint64_t terms;
	bool has_chain;
};

static bool lists(const struct estimate *e, const char *list, const char *name)
{
	const struct ldb_message_element *el =
		ldb_msg_find_element(e->indexes, list);
	const size_t length = strlen(name);

	for (unsigned i = 0; el != NULL && i < el->num_values; i++) {
		const struct ldb_val *listed = &el->values[i];

		if (listed->length == length &&
		    strncasecmp((const char *)listed->data, name, length) ==
			    0) {
			return true;
		}
	}
	return false;
}

static uint64_t count_postings(const struct estimate *e, struct ldb_val key)
{
	struct fast_id_run run;
	struct fast_scan scan;
	uint64_t count = 0;

	fast_scan_start(&scan, e->snapshot->txn, key, key);
	while (count < MANY && fast_scan_next(&scan, &run)) {
		count += run.count;
	}
	return count < MANY && e->snapshot->txn->error == 0 ? count : e->all;
}

static uint64_t equals(const struct estimate *e, const char *name,
		       struct ldb_val value)
{
	struct fast_syntaxes *syntaxes = e->snapshot->syntaxes;
	const struct fast_attr *attr =
		fast_catalogue_find(e->snapshot->catalogue, fast_name(name));
	const struct ldb_schema_attribute *handler =
		ldb_schema_attribute_by_name(syntaxes->ldb, name);
	enum fast_value_state state = FAST_VALUE_MALFORMED;
	struct fast_canonical canonical;
	struct fast_key key;

	if (ldb_attr_dn(name) == 0 || lists(e, "@IDXGUID", name)) {
		return 1;
	}
	if (attr != NULL && (attr->flags & FAST_ATTR_INDEXED) != 0 &&
	    value.length > 0 && lists(e, "@IDXATTR", name)) {
		state = fast_canonicalise(e->indexes, syntaxes, handler, value,
					  false, &canonical);
	}
	if (state != FAST_VALUE_GOOD) {
		return e->all;
	}
	return count_postings(e, fast_key_equal(&key, &e->snapshot->meta, attr,
						canonical.text));
}

/* On mdb stock has ordered indexes too, which count as scans here. */
static uint64_t candidates(const struct estimate *e,
			   const struct ldb_parse_tree *tree)
{
	const bool is_and = tree->operation == LDB_OP_AND;
	uint64_t count = is_and ? e->all : 0;

	if (tree->operation == LDB_OP_EQUALITY) {
		return equals(e, tree->u.equality.attr, tree->u.equality.value);
	}
	if (!is_and && tree->operation != LDB_OP_OR) {
		return e->all;
	}
	for (unsigned i = 0; i < tree->u.list.num_elements; i++) {
		uint64_t part = candidates(e, tree->u.list.elements[i]);

		count = is_and ? FAST_MIN(count, part) : count + part;
	}
	return FAST_MIN(count, e->all);
}

/* Stock narrows the children by the filter only in a file keyed by GUID. */
static uint64_t children(const struct estimate *e,
			 const struct ldb_search *search)
{
	const char *fold = ldb_dn_get_casefold(search->base);
	struct fast_key key;
	uint64_t count = e->all;

	if (fold != NULL) {
		count = count_postings(e, fast_key_dn(&key, &e->snapshot->meta,
						      FAST_TAG_PARENT,
						      fast_text(fold)));
	}
	if (ldb_msg_find_element(e->indexes, "@IDXGUID") != NULL) {
		uint64_t narrowed = candidates(e, search->tree);

		count = FAST_MIN(count, narrowed);
	}
	return count;
}

static int note_term(struct ldb_parse_tree *tree, void *data)
{
	struct estimate *e = data;

	e->terms++;
	e->has_chain |=
		tree->operation == LDB_OP_EXTENDED &&
		tree->u.extended.rule_id != NULL &&
		strcmp(tree->u.extended.rule_id, FAST_OID_IN_CHAIN) == 0;
	return LDB_SUCCESS;
}

static uint64_t entries_read(struct estimate *e,
			     const struct ldb_search *search)
{
	const struct fast_backend *backend = e->snapshot->backend;
	struct ldb_dn *dn = ldb_dn_new(e, backend->ldb, "@INDEXLIST");

	/* When a hop fails, stock drops its index and scans the file. */
	if (e->has_chain || dn == NULL ||
	    fast_backend_read_dn(e, backend, dn, &e->indexes) != LDB_SUCCESS) {
		return e->all;
	}
	if (search->scope == LDB_SCOPE_ONELEVEL &&
	    ldb_msg_find_element(e->indexes, "@IDXONE") != NULL) {
		return children(e, search);
	}
	return candidates(e, search->tree);
}

uint64_t fast_stock_cost(const struct fast_snapshot *snapshot,
			 const struct ldb_search *search)
{
	struct estimate *e = NULL;
	uint64_t cost = 0;

	if (search->scope == LDB_SCOPE_BASE) {
		return FAST_COST_PER_ENTRY;
	}
	if (snapshot->txn != NULL && search->tree != NULL) {
		e = talloc_zero(NULL, struct estimate);
	}
	if (e == NULL) {
		return UINT64_MAX;
	}
	e->snapshot = snapshot;
	e->all = snapshot->meta.entries;
	ldb_parse_tree_walk(search->tree, note_term, e);
	cost = entries_read(e, search) * (FAST_COST_PER_ENTRY + e->terms);
	talloc_free(e);
	return cost;
}
