/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/maintain/touched.h"

static int destroy(struct fast_touched_set *set)
{
	fast_table_free(&set->entries);
	return 0;
}

struct fast_touched_set *fast_touched_new(TALLOC_CTX *mem_ctx,
					  const struct fast_backend *backend)
{
	struct fast_touched_set *set =
		talloc_zero(mem_ctx, struct fast_touched_set);

	if (set != NULL) {
		set->backend = backend;
		talloc_set_destructor(set, destroy);
	}
	return set;
}

void fast_touched_clear(struct fast_touched_set *set)
{
	fast_table_free(&set->entries);
	talloc_free_children(set);
	*set = (struct fast_touched_set){.backend = set->backend};
}

static struct fast_touched *find_dn(const struct fast_touched_set *set,
				    struct ldb_dn *dn)
{
	const char *fold = ldb_dn_get_casefold(dn);

	return fold == NULL
		       ? NULL
		       : fast_table_find(&set->entries, fold, strlen(fold));
}

/* To casefold a DN costs as much as to read its entry. */
static const char *fold_of(struct ldb_dn *dn, struct ldb_dn *folded)
{
	const char *text = ldb_dn_get_linearized(dn);
	const char *other = ldb_dn_get_linearized(folded);
	const bool same =
		text != NULL && other != NULL && strcmp(text, other) == 0;

	return ldb_dn_get_casefold(same ? folded : dn);
}

/* It takes before, which may be NULL. Returns NULL when out of memory. */
static struct fast_touched *add(struct fast_touched_set *set, struct ldb_dn *dn,
				struct ldb_message *before)
{
	struct ldb_dn *kept =
		before != NULL ? before->dn : ldb_dn_copy(set, dn);
	const char *fold = kept == NULL ? NULL : fold_of(kept, dn);
	struct fast_touched *t = NULL;
	struct ldb_val key = {0};

	if (fold == NULL) {
		return NULL;
	}
	t = fast_table_find(&set->entries, fold, strlen(fold));
	if (t != NULL) {
		talloc_free(before);
		return t;
	}
	if (before != NULL) {
		key = fast_backend_key(before, set->backend, before);
		if (key.data == NULL) {
			return NULL;
		}
	}
	t = fast_table_add(&set->entries, fold, strlen(fold), sizeof(*t));
	if (t == NULL) {
		return NULL;
	}
	*t = (struct fast_touched){
		.fold = fast_val(set->entries.last->key, strlen(fold)),
		.dn = kept,
		.before = before,
		.key = key};
	if (before != NULL) {
		const size_t size = talloc_total_size(before);

		set->largest = FAST_MAX(set->largest, size);
		set->bytes += ++set->kept > FAST_TOUCHED_FEW ? size : 0;
	}
	return t;
}

/* Whether dn, which has the text of t's own, names that same entry. */
static bool is_named_by(const struct fast_touched *t, struct ldb_dn *dn)
{
	const struct ldb_val *guid = ldb_dn_get_extended_component(dn, "GUID");
	const struct ldb_val *own = NULL;

	if (guid == NULL) {
		return true;
	}
	if (t->before != NULL && !t->is_replaced) {
		own = ldb_msg_find_ldb_val(t->before, "objectGUID");
	}
	return own != NULL && fast_same(*own, *guid);
}

static bool note(struct fast_touched_set *set, struct ldb_dn *dn, bool replaces)
{
	struct ldb_message *before = NULL;
	struct fast_touched *t = NULL;
	int ret = LDB_SUCCESS;

	/* Stock refuses these too. */
	if (!ldb_dn_validate(dn) || ldb_dn_get_casefold(dn) == NULL) {
		return !ldb_dn_is_valid(dn);
	}
	t = find_dn(set, dn);
	if (t == NULL || !is_named_by(t, dn)) {
		ret = fast_backend_read_dn(set, set->backend, dn, &before);
		if (ret == LDB_ERR_NO_SUCH_OBJECT && ldb_dn_has_extended(dn)) {
			return true;
		}
		t = ret == LDB_SUCCESS || ret == LDB_ERR_NO_SUCH_OBJECT
			    ? add(set, dn, before)
			    : NULL;
	}
	if (t == NULL) {
		return false;
	}
	t->is_replaced |= replaces;
	set->has_replaced |= replaces;
	return true;
}

/* Stock finds an entry by the DN's GUID if it has one, and files it by text. */
bool fast_touched_add(struct fast_touched_set *set, struct ldb_dn *dn,
		      bool replaces)
{
	struct ldb_dn *plain = NULL;
	bool ok = note(set, dn, replaces);

	if (ok && ldb_dn_has_extended(dn) &&
	    (replaces || find_dn(set, dn) == NULL)) {
		plain = ldb_dn_new(set, set->backend->ldb,
				   ldb_dn_get_linearized(dn));
		ok = plain != NULL &&
		     (ldb_dn_is_null(plain) || note(set, plain, replaces));
		talloc_free(plain);
	}
	return ok;
}

/* A modify keeps the key. */
bool fast_touched_read(struct fast_touched_set *set,
		       const struct fast_touched *t, struct ldb_message **now)
{
	int ret = LDB_SUCCESS;

	if (t->before == NULL || t->is_replaced) {
		ret = fast_backend_read_dn(set, set->backend, t->dn, now);
	} else {
		ret = fast_backend_read_key(set, set->backend, t->key, now);
	}
	return ret == LDB_SUCCESS || ret == LDB_ERR_NO_SUCH_OBJECT;
}
