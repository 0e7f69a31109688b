/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/plan/stock.h"

#include "ldb-fast/store/keys.h"
#include "ldb-fast/value/canonical.h"

/* To count more lists than this would add too much to stock's own time. */
#define LISTS_MAX 32U

struct estimate {
	const struct fast_file *file;
	uint64_t limit;
	uint64_t unknown;
	unsigned *counted;
};

static uint64_t count_postings(const struct estimate *e, struct ldb_val from,
			       struct ldb_val to)
{
	struct fast_txn *txn = e->file->snapshot.txn;
	struct fast_id_run run;
	struct fast_scan scan;
	uint64_t count = 0;

	fast_scan_start(&scan, txn, from, to);
	while (count <= e->limit && fast_scan_next(&scan, &run)) {
		count += run.count;
	}
	return txn->error == 0 ? count : e->unknown;
}

static uint64_t count_matches(const struct estimate *e, enum ldb_parse_op op,
			      const struct fast_attr *attr, struct ldb_val text)
{
	const struct ldb_val open = fast_text("");
	struct ldb_val first = {0};
	struct fast_key from;
	struct fast_key to;

	if (op == LDB_OP_EQUALITY) {
		first = fast_key_equal(&from, &e->file->snapshot.meta, attr,
				       text);
		return count_postings(e, first, first);
	}
	first = fast_key_attribute(&from, attr->slot, FAST_INDEX_VALUE,
				   op == LDB_OP_GREATER ? text : open);
	fast_key_attribute(&to, attr->slot, FAST_INDEX_VALUE,
			   op == LDB_OP_GREATER ? open : text);
	return count_postings(e, first, fast_key_last(&to));
}

/* Only mdb can look up a range. A plain file's handlers tell of no index. */
static bool may_have_list(const struct fast_file *file,
			  const struct ldb_parse_tree *term)
{
	const bool is_equality = term->operation == LDB_OP_EQUALITY;

	if (!file->session->stack.is_dc) {
		return is_equality;
	}
	return (is_equality || file->backend.tdb == NULL) &&
	       fast_stock_indexes_term(file->session->ldb, term);
}

static uint64_t length_of(const void *data, const struct ldb_parse_tree *term)
{
	const unsigned both = FAST_ATTR_INDEXED | FAST_ATTR_STOCK_INDEXED;
	const struct estimate *e = data;
	const struct fast_snapshot *snapshot = &e->file->snapshot;
	/* A range has the same fields. */
	const char *name = term->u.equality.attr;
	const struct fast_attr *attr = NULL;
	struct fast_canonical canonical;
	TALLOC_CTX *scratch = NULL;
	uint64_t length = e->unknown;

	if (!may_have_list(e->file, term)) {
		return FAST_STOCK_SCANS;
	}
	if (ldb_attr_dn(name) == 0) {
		return 1;
	}
	attr = fast_catalogue_find(snapshot->catalogue, fast_name(name));
	if (attr != NULL && (attr->flags & both) == both &&
	    term->u.equality.value.length > 0 && ++*e->counted <= LISTS_MAX) {
		scratch = talloc_new(NULL);
	}
	if (scratch != NULL &&
	    fast_canonicalise(
		    scratch, snapshot->syntaxes,
		    ldb_schema_attribute_by_name(e->file->session->ldb, name),
		    term->u.equality.value, false,
		    &canonical) == FAST_VALUE_GOOD) {
		length =
			count_matches(e, term->operation, attr, canonical.text);
	}
	talloc_free(scratch);
	return length;
}

uint64_t fast_stock_listed(const struct fast_file *file,
			   const struct ldb_search *search, uint64_t limit,
			   uint64_t unknown)
{
	unsigned counted = 0;
	const struct estimate e = {file, limit, unknown, &counted};
	const uint64_t listed =
		fast_stock_candidates(search->tree, length_of, &e);
	const char *fold = NULL;
	struct ldb_val children = {0};
	struct fast_key key;
	uint64_t count = 0;

	if (search->scope != LDB_SCOPE_ONELEVEL) {
		return listed;
	}
	/* Only a DC is sure to list children, and to narrow them by terms. */
	fold = ldb_dn_get_casefold(search->base);
	if (fold == NULL || !file->session->stack.is_dc) {
		return unknown;
	}
	children = fast_key_dn(&key, &file->snapshot.meta, FAST_TAG_PARENT,
			       fast_text(fold));
	count = count_postings(&e, children, children);
	return FAST_MIN(count, listed);
}
