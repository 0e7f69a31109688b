/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/check/cost.h"

#include "ldb-fast/samba/indexing.h"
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
	bool is_dc;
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

/* Stock's ordered indexes count as scans here. */
static uint64_t length_of(const void *data, const struct ldb_parse_tree *term)
{
	const struct estimate *e = data;
	struct fast_syntaxes *syntaxes = e->snapshot->syntaxes;
	const char *name = term->u.equality.attr;
	const struct fast_attr *attr = NULL;
	struct fast_canonical canonical;
	struct fast_key key;

	if (term->operation != LDB_OP_EQUALITY) {
		return FAST_STOCK_SCANS;
	}
	if (ldb_attr_dn(name) == 0) {
		return 1;
	}
	if (term->u.equality.value.length == 0 ||
	    fast_canonicalise(e->indexes, syntaxes,
			      ldb_schema_attribute_by_name(syntaxes->ldb, name),
			      term->u.equality.value, false,
			      &canonical) != FAST_VALUE_GOOD) {
		return FAST_STOCK_SCANS;
	}
	if (lists(e, "@IDXGUID", name)) {
		return 1;
	}
	if (e->is_dc ? !fast_stock_indexes_term(syntaxes->ldb, term)
		     : !lists(e, "@IDXATTR", name)) {
		return FAST_STOCK_SCANS;
	}
	attr = fast_catalogue_find(e->snapshot->catalogue, fast_name(name));
	if (attr == NULL || (attr->flags & FAST_ATTR_INDEXED) == 0) {
		return e->all;
	}
	return count_postings(e, fast_key_equal(&key, &e->snapshot->meta, attr,
						canonical.text));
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
		uint64_t narrowed =
			fast_stock_candidates(search->tree, length_of, e);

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
		return FAST_STOCK_SCANS;
	}
	if (search->scope == LDB_SCOPE_ONELEVEL &&
	    ldb_msg_find_element(e->indexes, "@IDXONE") != NULL) {
		return children(e, search);
	}
	return fast_stock_candidates(search->tree, length_of, e);
}

struct fast_cost fast_stock_cost(const struct fast_file *file,
				 const struct ldb_search *search)
{
	struct estimate *e = NULL;
	struct fast_cost cost = {UINT64_MAX, true};
	uint64_t entries = 0;

	if (search->scope == LDB_SCOPE_BASE) {
		return (struct fast_cost){FAST_COST_PER_ENTRY, false};
	}
	if (file->snapshot.txn != NULL && search->tree != NULL) {
		e = talloc_zero(NULL, struct estimate);
	}
	if (e == NULL) {
		return cost;
	}
	e->snapshot = &file->snapshot;
	e->all = file->snapshot.meta.entries;
	e->is_dc = file->session->stack.is_dc;
	ldb_parse_tree_walk(search->tree, note_term, e);
	entries = entries_read(e, search);
	cost.may_scan = entries == FAST_STOCK_SCANS;
	cost.terms =
		FAST_MIN(entries, e->all) * (FAST_COST_PER_ENTRY + e->terms);
	talloc_free(e);
	return cost;
}
