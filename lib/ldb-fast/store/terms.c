/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/terms.h"

#include "ldb-fast/value/dn.h"
#include "ldb-fast/store/keys.h"
#include "ldb-fast/value/canonical.h"

struct element {
	const struct fast_terms *terms;
	const char *name;
	const struct ldb_schema_attribute *handler;
	const struct fast_attr *indexed; /* or NULL */
	enum fast_kind kind;
	bool secret;
};

static void post(const struct fast_terms *terms, enum fast_tag tag,
		 struct ldb_val text, int change)
{
	struct fast_key key;

	fast_batch_add(terms->batch, fast_key(&key, tag, text), terms->id,
		       change);
}

static void post_index(const struct element *el, enum fast_index index,
		       struct ldb_val text, int change)
{
	struct fast_key key;

	fast_batch_add(el->terms->batch,
		       fast_key_attribute(&key, el->indexed->slot, index, text),
		       el->terms->id, change);
}

static void post_odd_name(const struct fast_terms *terms, struct ldb_val name,
			  int change)
{
	uint8_t text[FAST_KEY_TEXT_MAX] = {0};
	size_t len = FAST_MIN(name.length, sizeof(text) - 2);

	/* Of a name that is too long, the end is what a base could share. */
	fast_put(text + 1, name.data + name.length - len, len);
	text[0] = (uint8_t)fast_kind_by_name(terms->syntaxes,
					     (const char *)text + 1);
	post(terms, FAST_TAG_ODD_DN, fast_val(text, len + 1), change);
}

static void post_dn(const struct fast_terms *terms, struct ldb_dn *dn,
		    int change)
{
	const char *fold = ldb_dn_get_casefold(dn);
	const char *text = ldb_dn_get_linearized(dn);
	struct ldb_val at = {0};
	int equals = 0;

	if (fold == NULL || text == NULL) {
		terms->batch->failed = true;
		return;
	}
	at = fast_text(fold);
	post(terms, FAST_TAG_ALL, fast_text(""), change);
	post(terms, FAST_TAG_DN, at, change);
	post(terms, FAST_TAG_CHILDREN, fast_dn_parent(at), change);
	while (at.length > 0) {
		struct ldb_val name = fast_dn_first_name(at);

		if (!fast_dn_is_usual_name(name)) {
			post_odd_name(terms, name, change);
		}
		at = fast_dn_parent(at);
		if (at.length > 0) {
			post(terms, FAST_TAG_BELOW, at, change);
		}
	}
	for (const char *p = text; *p != '\0'; p++) {
		equals += *p == '=';
	}
	if (equals > ldb_dn_get_comp_num(dn)) {
		post_odd_name(terms, fast_text(FAST_ODD_EQUALS), change);
	}
}

static void post_named(const struct element *el, enum fast_tag tag, int change)
{
	struct fast_key key;

	fast_batch_add(el->terms->batch, fast_key_named(&key, tag, el->name),
		       el->terms->id, change);
}

static void post_grams(const struct element *el, struct ldb_val text,
		       int change)
{
	if (text.length > FAST_KEY_TEXT_MAX) {
		post_index(el, FAST_INDEX_NO_GRAMS, fast_text(""), change);
		return;
	}
	for (size_t i = 0; i + FAST_GRAM_MIN <= text.length; i++) {
		struct ldb_val gram =
			fast_val(text.data + i,
				 FAST_MIN(text.length - i, FAST_GRAM_MAX));

		/* An earlier gram that starts with this one stands for it. */
		if (memmem(text.data, text.length, gram.data, gram.length) ==
		    gram.data) {
			post_index(el, FAST_INDEX_GRAM, gram, change);
		}
	}
}

static void post_keys(const struct element *el,
		      const struct fast_canonical *canonical, int change)
{
	post_index(el, FAST_INDEX_VALUE, canonical->text, change);
	if ((el->indexed->flags & FAST_ATTR_GRAMS) != 0) {
		post_grams(el, canonical->text, change);
	}
	if (canonical->has_guid) {
		post_index(el, FAST_INDEX_GUID,
			   fast_val(canonical->guid, sizeof(canonical->guid)),
			   change);
	} else if (el->kind == FAST_KIND_LINK) {
		post_index(el, FAST_INDEX_NO_GUID, fast_text(""), change);
	}
}

/*
 * Values without an index are checked too. Narrowing on other terms would hide
 * the error that stock meets on a malformed one.
 */
static void post_value(const struct element *el, struct ldb_val value,
		       int change)
{
	const struct fast_terms *terms = el->terms;
	enum fast_value_state state = FAST_VALUE_GOOD;
	struct fast_canonical canonical;

	/* This says no more of a secret than that some link was removed. */
	if ((el->kind == FAST_KIND_LINK || el->kind == FAST_KIND_OTHER) &&
	    fast_link_is_removed(value)) {
		post(terms, FAST_TAG_REMOVED, fast_text(""), change);
	}
	if (el->secret) {
		return;
	}
	if (el->indexed == NULL &&
	    (el->kind == FAST_KIND_OTHER || el->kind == FAST_KIND_BYTES ||
	     (el->kind == FAST_KIND_TEXT && fast_is_plain_text(value)))) {
		return;
	}
	state = fast_canonicalise(terms->scratch, terms->syntaxes, el->handler,
				  value, true, &canonical);
	if (canonical.out_of_memory) {
		terms->batch->failed = true;
	} else if (state == FAST_VALUE_MALFORMED) {
		post_named(el, FAST_TAG_MALFORMED, change);
	} else if (state == FAST_VALUE_REMOVED) {
		post_named(el, FAST_TAG_REMOVED, change);
	} else if (el->indexed != NULL) {
		post_keys(el, &canonical, change);
	}
	talloc_free_children(terms->scratch);
}

static void change_element(const struct fast_terms *terms, const char *name,
			   const struct ldb_message_element *before,
			   const struct ldb_message_element *after)
{
	struct element el = {.terms = terms, .name = name};
	const struct fast_attr *attr = NULL;
	size_t old_end = before == NULL ? 0 : before->num_values;
	size_t new_end = after == NULL ? 0 : after->num_values;
	size_t start = 0;

	while (start < old_end && start < new_end &&
	       fast_same(before->values[start], after->values[start])) {
		start++;
	}
	while (start < old_end && start < new_end &&
	       fast_same(before->values[old_end - 1],
			 after->values[new_end - 1])) {
		old_end--;
		new_end--;
	}
	if (start == old_end && start == new_end) {
		return;
	}
	attr = fast_catalogue_find(terms->catalogue, fast_name(name));
	el.secret = attr != NULL && (attr->flags & FAST_ATTR_SECRET) != 0;
	el.indexed = el.secret ? NULL : attr;
	el.handler = fast_store_handler(terms->syntaxes, name);
	el.kind = fast_kind_of(terms->syntaxes, el.handler);
	if (ldb_attr_dn(name) == 0 && (before == NULL || after == NULL)) {
		/* A stored copy of the DN is subject to access checks. */
		post_named(&el, FAST_TAG_MALFORMED, before == NULL ? 1 : -1);
	}
	for (size_t i = start; i < old_end; i++) {
		post_value(&el, before->values[i], -1);
	}
	for (size_t i = start; i < new_end; i++) {
		post_value(&el, after->values[i], 1);
	}
}

static const struct ldb_message_element *find(const struct ldb_message *msg,
					      const char *name)
{
	return msg == NULL ? NULL : ldb_msg_find_element(msg, name);
}

static bool same_dn(const struct ldb_message *a, const struct ldb_message *b)
{
	return a != NULL && b != NULL &&
	       strcmp(ldb_dn_get_linearized(a->dn),
		      ldb_dn_get_linearized(b->dn)) == 0;
}

void fast_terms_change(const struct fast_terms *terms,
		       const struct ldb_message *before,
		       const struct ldb_message *after)
{
	bool moved = !same_dn(before, after);

	if (moved && before != NULL) {
		post_dn(terms, before->dn, -1);
	}
	if (moved && after != NULL) {
		post_dn(terms, after->dn, 1);
	}
	/* Stock matches only the first element of a name. */
	for (unsigned i = 0; after != NULL && i < after->num_elements; i++) {
		const struct ldb_message_element *el = &after->elements[i];

		if (find(after, el->name) == el) {
			change_element(terms, el->name, find(before, el->name),
				       el);
		}
	}
	for (unsigned i = 0; before != NULL && i < before->num_elements; i++) {
		const struct ldb_message_element *el = &before->elements[i];

		if (find(after, el->name) == NULL &&
		    find(before, el->name) == el) {
			change_element(terms, el->name, el, NULL);
		}
	}
}

void fast_terms_access(struct fast_batch *batch, const struct fast_row *row,
		       int change)
{
	struct fast_key key;

	if (row->descriptor != 0) {
		fast_batch_add(batch, fast_profile_key(&key, row), row->id,
			       change);
	}
	if ((row->flags & FAST_ROW_NC_HEAD) != 0) {
		fast_batch_add(batch,
			       fast_key(&key, FAST_TAG_HEAD, fast_text("")),
			       row->id, change);
	}
}
