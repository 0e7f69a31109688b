/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/snapshot/overlay.h"

#include "ldb-fast/value/dn.h"

/* After this much has been read, the next write frees it all. */
#define READ_BYTES_MAX ((size_t)32 << 20)

static int destroy(struct fast_overlay *overlay)
{
	fast_table_free(&overlay->touched);
	fast_table_free(&overlay->by_guid);
	return 0;
}

struct fast_overlay *fast_overlay_new(TALLOC_CTX *mem_ctx,
				      const struct fast_snapshot *snapshot)
{
	struct fast_overlay *overlay =
		talloc_zero(mem_ctx, struct fast_overlay);

	if (overlay != NULL) {
		overlay->snapshot = snapshot;
		talloc_set_destructor(overlay, destroy);
	}
	return overlay;
}

void fast_overlay_unread(struct fast_overlay *overlay, struct fast_touched *t)
{
	overlay->read_bytes -= t->read_bytes;
	t->read_bytes = 0;
	TALLOC_FREE(t->now);
	t->is_read = false;
}

static struct fast_touched *find_dn(const struct fast_overlay *overlay,
				    struct ldb_dn *dn)
{
	const char *fold = ldb_dn_get_casefold(dn);

	return fold == NULL ? NULL
			    : fast_overlay_find(overlay, fast_text(fold));
}

/* It takes before, which may be NULL. Returns NULL when out of memory. */
static struct fast_touched *add(struct fast_overlay *overlay, struct ldb_dn *dn,
				struct ldb_message *before)
{
	struct ldb_dn *kept =
		before != NULL ? before->dn : ldb_dn_copy(overlay, dn);
	const char *fold = kept == NULL ? NULL : ldb_dn_get_casefold(kept);
	struct fast_touched *t = NULL;
	struct ldb_val key = {0};

	if (fold == NULL) {
		return NULL;
	}
	t = fast_overlay_find(overlay, fast_text(fold));
	if (t != NULL) {
		talloc_free(before);
		return t;
	}
	if (before != NULL) {
		key = fast_backend_key(before, overlay->snapshot->backend,
				       before);
		if (key.data == NULL) {
			return NULL;
		}
	}
	t = fast_table_add(&overlay->touched, fold, strlen(fold), sizeof(*t));
	if (t != NULL) {
		*t = (struct fast_touched){
			.dn = kept,
			.before = before,
			.key = key,
			.is_ordinary = fast_dn_is_ordinary(
				fast_text(ldb_dn_get_linearized(kept)))};
		overlay->before_bytes += talloc_total_size(
			before != NULL ? (void *)before : kept);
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

static bool note(struct fast_overlay *overlay, struct ldb_dn *dn, bool replaces)
{
	struct ldb_message *before = NULL;
	struct fast_touched *t = NULL;
	int ret = LDB_SUCCESS;

	/* Stock refuses these too. */
	if (!ldb_dn_validate(dn) || ldb_dn_get_casefold(dn) == NULL) {
		return !ldb_dn_is_valid(dn);
	}
	t = find_dn(overlay, dn);
	if (t == NULL || !is_named_by(t, dn)) {
		ret = fast_backend_read_dn(overlay, overlay->snapshot->backend,
					   dn, &before);
		if (ret == LDB_ERR_NO_SUCH_OBJECT && ldb_dn_has_extended(dn)) {
			return true;
		}
		t = ret == LDB_SUCCESS || ret == LDB_ERR_NO_SUCH_OBJECT
			    ? add(overlay, dn, before)
			    : NULL;
	}
	if (t == NULL) {
		return false;
	}
	if (replaces && !t->is_unlisted) {
		t->is_replaced = t->is_unlisted = true;
		t->next_unlisted = overlay->unlisted;
		overlay->unlisted = t;
	}
	fast_overlay_unread(overlay, t);
	return true;
}

static void bound_reads(struct fast_overlay *overlay)
{
	if (overlay->read_bytes <= READ_BYTES_MAX) {
		return;
	}
	for (struct fast_item *i = overlay->touched.first; i; i = i->next) {
		fast_overlay_unread(overlay, (struct fast_touched *)i->value);
	}
	overlay->has_overflowed = true;
}

/* Stock finds an entry by the DN's GUID if it has one, and files it by text. */
bool fast_overlay_touch(struct fast_overlay *overlay, struct ldb_dn *dn,
			bool replaces)
{
	struct ldb_dn *plain = NULL;
	bool ok = note(overlay, dn, replaces);

	if (ok && ldb_dn_has_extended(dn)) {
		plain = ldb_dn_new(overlay, overlay->snapshot->backend->ldb,
				   ldb_dn_get_linearized(dn));
		ok = plain != NULL &&
		     (ldb_dn_is_null(plain) || note(overlay, plain, replaces));
		talloc_free(plain);
	}
	bound_reads(overlay);
	return ok;
}

/* A modify keeps the key and the DN, which is casefolded already. */
static int read_now(struct fast_overlay *overlay, struct fast_touched *t)
{
	const struct fast_backend *backend = overlay->snapshot->backend;
	int ret = LDB_SUCCESS;

	if (t->before == NULL || t->is_replaced) {
		return fast_backend_read_dn(overlay, backend, t->dn, &t->now);
	}
	ret = fast_backend_read_key(overlay, backend, t->key, &t->now);
	if (ret == LDB_SUCCESS && fast_same_dn(t->before, t->now)) {
		t->now->dn = t->dn;
	}
	return ret;
}

bool fast_overlay_read(struct fast_overlay *overlay, struct fast_touched *t)
{
	const struct fast_backend *backend = overlay->snapshot->backend;
	int ret = LDB_SUCCESS;

	if (t->is_read) {
		return true;
	}
	ret = read_now(overlay, t);
	t->row = (struct fast_row){.snapshot = overlay->snapshot};
	if (ret == LDB_SUCCESS &&
	    fast_row_describe(t->now, backend, t->now, &t->row)) {
		t->read_bytes = talloc_total_size(t->now);
		overlay->read_bytes += t->read_bytes;
	} else if (ret != LDB_ERR_NO_SUCH_OBJECT) {
		fast_overlay_unread(overlay, t);
		return false;
	}
	t->is_read = true;
	return true;
}

static bool list_guid(struct fast_overlay *overlay, struct fast_touched *t)
{
	struct fast_touched **place = NULL;

	if (!fast_overlay_read(overlay, t)) {
		return false;
	}
	if (t->now == NULL || t->row.guid == NULL) {
		return true;
	}
	place = fast_table_find(&overlay->by_guid, t->row.guid, FAST_GUID_SIZE);
	if (place == NULL) {
		place = fast_table_add(&overlay->by_guid, t->row.guid,
				       FAST_GUID_SIZE,
				       sizeof(struct fast_touched *));
	}
	if (place != NULL) {
		*place = t;
	}
	return place != NULL;
}

bool fast_overlay_find_guid(struct fast_overlay *overlay, const uint8_t *guid,
			    struct fast_touched **found)
{
	struct fast_touched **place = NULL;

	*found = NULL;
	while (overlay->unlisted != NULL) {
		struct fast_touched *t = overlay->unlisted;
		const bool was_read = t->is_read;

		if (!list_guid(overlay, t)) {
			return false;
		}
		if (!was_read && overlay->read_bytes > READ_BYTES_MAX) {
			fast_overlay_unread(overlay, t);
		}
		t->is_unlisted = false;
		overlay->unlisted = t->next_unlisted;
	}
	place = fast_table_find(&overlay->by_guid, guid, FAST_GUID_SIZE);
	if (place == NULL) {
		return true;
	}
	if (!fast_overlay_read(overlay, *place)) {
		return false;
	}
	*found = fast_touched_has_guid(*place, guid) ? *place : NULL;
	return true;
}
