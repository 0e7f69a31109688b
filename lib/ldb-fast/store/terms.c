/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/terms.h"

#include <stdlib.h>

#include "ldb-fast/value/dn.h"
#include "ldb-fast/store/keys.h"
#include "ldb-fast/util/table.h"
#include "ldb-fast/value/canonical.h"

struct element {
	const struct fast_terms *terms;
	const char *name;
	const struct ldb_schema_attribute *handler;
	const struct fast_attr *indexed; /* or NULL */
	enum fast_kind kind;
	bool secret;
};

/* The values of an element that are still to be compared. */
struct side {
	const struct ldb_val *values;
	size_t at;
	size_t end;
	int change;
	struct fast_table passed; /* where each value since a difference is */
};

static void post(const struct fast_terms *terms, enum fast_tag tag,
		 struct ldb_val text, int change)
{
	struct fast_key key;

	fast_batch_add(terms->batch, fast_key(&key, tag, text), terms->id,
		       change);
}

static void post_hashed(const struct fast_terms *terms, enum fast_tag tag,
			struct ldb_val fold, int change)
{
	struct fast_key key;

	fast_batch_add(terms->batch, fast_key_dn(&key, terms->meta, tag, fold),
		       terms->id, change);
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
	post_hashed(terms, FAST_TAG_NAME, at, change);
	post_hashed(terms, FAST_TAG_PARENT, fast_dn_parent(at), change);
	while (at.length > 0) {
		struct ldb_val name = fast_dn_first_name(at);

		if (!fast_dn_is_usual_name(name)) {
			post_odd_name(terms, name, change);
		}
		at = fast_dn_parent(at);
		if (at.length > 0) {
			post_hashed(terms, FAST_TAG_ANCESTOR, at, change);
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

/* gram is a part of text. memmem() takes longer to set up than this to run. */
static bool occurs_before(struct ldb_val text, struct ldb_val gram)
{
	for (const uint8_t *at = text.data; at < gram.data; at++) {
		if (at[0] == gram.data[0] && at[1] == gram.data[1] &&
		    memcmp(at, gram.data, gram.length) == 0) {
			return true;
		}
	}
	return false;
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
		if (!occurs_before(text, gram)) {
			post_index(el, FAST_INDEX_GRAM, gram, change);
		}
	}
}

static void post_keys(const struct element *el,
		      const struct fast_canonical *canonical, int change)
{
	const struct fast_terms *terms = el->terms;
	struct fast_key key;

	post_index(el, FAST_INDEX_VALUE, canonical->text, change);
	if ((el->indexed->flags & FAST_ATTR_STOCK_INDEXED) != 0) {
		fast_batch_add(terms->batch,
			       fast_key_equal(&key, terms->meta, el->indexed,
					      canonical->text),
			       terms->id, change);
	}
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

static void post_until(const struct element *el, struct side *side, size_t end)
{
	for (; side->at < end; side->at++) {
		post_value(el, side->values[side->at], side->change);
	}
}

/*
 * Looks at one more value of a side. If the other side has passed the same
 * value, it posts what comes before it on both, and returns true.
 */
static bool meet(const struct element *el, struct side *side,
		 struct side *other, size_t distance)
{
	const size_t at = side->at + distance;
	struct ldb_val value = {0};
	size_t *place = NULL;

	if (at >= side->end) {
		return false;
	}
	value = side->values[at];
	place = fast_table_find(&other->passed, value.data, value.length);
	if (place != NULL) {
		post_until(el, other, *place);
		post_until(el, side, at);
		return true;
	}
	if (fast_table_find(&side->passed, value.data, value.length) != NULL) {
		return false;
	}
	/* Without memory, more is posted, and cancels out. */
	place = fast_table_add(&side->passed, value.data, value.length,
			       sizeof(*place));
	if (place != NULL) {
		*place = at;
	}
	return false;
}

/*
 * Posts values up to the nearest one that both sides hold, or to their ends.
 * The sides are read in step, so the work is in proportion to what is posted.
 */
static void post_difference(const struct element *el, struct side *old,
			    struct side *new)
{
	const size_t most = FAST_MAX(old->end - old->at, new->end - new->at);
	bool met = false;

	for (size_t i = 0; most > 1 && i < most && !met; i++) {
		met = meet(el, old, new, i) || meet(el, new, old, i);
	}
	if (!met) {
		post_until(el, old, old->end);
		post_until(el, new, new->end);
	}
	fast_table_free(&old->passed);
	fast_table_free(&new->passed);
}

/* False if that leaves either side with no values. */
static bool skip_same(struct side *old, struct side *new)
{
	for (; old->at < old->end && new->at < new->end; old->at++, new->at++) {
		if (!fast_same(old->values[old->at], new->values[new->at])) {
			return true;
		}
	}
	return false;
}

static struct side side_of(const struct ldb_message_element *el, int change)
{
	return (struct side){.values = el == NULL ? NULL : el->values,
			     .end = el == NULL ? 0 : el->num_values,
			     .change = change};
}

static void change_element(const struct fast_terms *terms, const char *name,
			   const struct ldb_message_element *before,
			   const struct ldb_message_element *after)
{
	struct element el = {.terms = terms, .name = name};
	const struct fast_attr *attr = NULL;
	struct side old = side_of(before, -1);
	struct side new = side_of(after, 1);

	skip_same(&old, &new);
	if (old.at == old.end && new.at == new.end) {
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
	while (skip_same(&old, &new)) {
		post_difference(&el, &old, &new);
	}
	post_until(&el, &old, old.end);
	post_until(&el, &new, new.end);
}

bool fast_same_dn(const struct ldb_message *a, const struct ldb_message *b)
{
	return a != NULL && b != NULL &&
	       strcmp(ldb_dn_get_linearized(a->dn),
		      ldb_dn_get_linearized(b->dn)) == 0;
}

static bool same_value(const struct ldb_message_element *a,
		       const struct ldb_message_element *b)
{
	return a->num_values == 1 && b->num_values == 1 &&
	       fast_same(a->values[0], b->values[0]);
}

/*
 * Lists the names of all the elements but those that are plainly the same on
 * both sides. Stock keeps the order of the elements that a write leaves alone.
 */
static size_t list_changed(const struct ldb_message *before,
			   const struct ldb_message *after, const char **names)
{
	size_t count = 0;
	unsigned next = 0;

	for (unsigned i = 0; i < before->num_elements; i++) {
		const struct ldb_message_element *old = &before->elements[i];
		const bool paired =
			next < after->num_elements &&
			strcmp(old->name, after->elements[next].name) == 0;

		if (!paired || !same_value(old, &after->elements[next])) {
			names[count++] = old->name;
		}
		next += paired;
	}
	for (; next < after->num_elements; next++) {
		names[count++] = after->elements[next].name;
	}
	return count;
}

static bool is_repeat(const char *const *names, size_t at)
{
	for (size_t i = 0; i < at; i++) {
		if (ldb_attr_cmp(names[i], names[at]) == 0) {
			return true;
		}
	}
	return false;
}

static void change_elements(const struct fast_terms *terms,
			    const struct ldb_message *before,
			    const struct ldb_message *after)
{
	const char **names =
		calloc((size_t)before->num_elements + after->num_elements + 1,
		       sizeof(*names));
	const size_t count =
		names == NULL ? 0 : list_changed(before, after, names);

	terms->batch->failed |= names == NULL;
	/* Stock matches only the first element of a name. */
	for (size_t i = 0; i < count; i++) {
		if (!is_repeat(names, i)) {
			change_element(terms, names[i],
				       ldb_msg_find_element(before, names[i]),
				       ldb_msg_find_element(after, names[i]));
		}
	}
	free(names);
}

bool fast_is_deleted(const struct ldb_message *msg)
{
	const char *flag = ldb_msg_find_attr_as_string(msg, "isDeleted", "");

	return strcasecmp(flag, "TRUE") == 0;
}

void fast_terms_change(const struct fast_terms *terms,
		       const struct ldb_message *before,
		       const struct ldb_message *after)
{
	static const struct ldb_message none = {0};
	bool moved = !fast_same_dn(before, after);

	if (moved && before != NULL) {
		post_dn(terms, before->dn, -1);
	}
	if (moved && after != NULL) {
		post_dn(terms, after->dn, 1);
	}
	change_elements(terms, before != NULL ? before : &none,
			after != NULL ? after : &none);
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
