/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/recall/key.h"

#include "ldb-fast/request/forward.h"
#include "ldb-fast/samba/dn_syntax.h"
#include "ldb-fast/util/attrs.h"

/* These keep no state, and their replies carry no control. */
#define ADMITTED_CONTROLS                                            \
	((FAST_CONTROLS_PLAIN & ~FAST_CONTROL(SD_FLAGS)) |           \
	 FAST_CONTROL(STORAGE_FORMAT) | FAST_CONTROL(PHANTOM_ROOT) | \
	 FAST_CONTROL(AS_SYSTEM))

static bool put_number(struct fast_search_key *key, size_t number)
{
	if (number > UINT16_MAX || key->len + 2 > sizeof(key->bytes)) {
		return false;
	}
	fast_put16(key->bytes + key->len, (uint16_t)number);
	key->len += 2;
	return true;
}

static bool put_value(struct fast_search_key *key, struct ldb_val value)
{
	if (!put_number(key, value.length) ||
	    value.length > sizeof(key->bytes) - key->len) {
		return false;
	}
	fast_put(key->bytes + key->len, value.data, value.length);
	key->len += value.length;
	return true;
}

static bool put_text(struct fast_search_key *key, const char *text)
{
	return text != NULL && put_value(key, fast_text(text));
}

/* Samba's other rules follow links to other entries, or may read the clock. */
static bool put_rule(struct fast_search_key *key,
		     const struct ldb_parse_tree *tree)
{
	const char *rule = tree->u.extended.rule_id;

	return put_text(key, rule) && tree->u.extended.dnAttributes == 0 &&
	       (strcmp(rule, LDB_OID_COMPARATOR_AND) == 0 ||
		strcmp(rule, LDB_OID_COMPARATOR_OR) == 0) &&
	       put_text(key, tree->u.extended.attr) &&
	       put_value(key, tree->u.extended.value);
}

static bool put_filter(struct fast_search_key *key,
		       const struct ldb_parse_tree *tree)
{
	bool ok = tree != NULL && put_number(key, tree->operation);

	switch (ok ? tree->operation : LDB_OP_APPROX) {
	case LDB_OP_AND:
	case LDB_OP_OR:
		ok = put_number(key, tree->u.list.num_elements);
		for (unsigned i = 0; ok && i < tree->u.list.num_elements; i++) {
			ok = put_filter(key, tree->u.list.elements[i]);
		}
		return ok;
	case LDB_OP_NOT:
		return put_filter(key, tree->u.isnot.child);
	case LDB_OP_EQUALITY:
		return put_text(key, tree->u.equality.attr) &&
		       put_value(key, tree->u.equality.value);
	case LDB_OP_PRESENT:
		return put_text(key, tree->u.present.attr);
	case LDB_OP_EXTENDED:
		return put_rule(key, tree);
	default:
		return false;
	}
}

/* The root DSE holds the time of day, and no store holds the @ records. */
static bool put_base(struct fast_search_key *key, struct ldb_dn *base,
		     enum ldb_scope scope)
{
	static const char *const names[] = {"GUID", "SID"};
	int left = 0;

	if (base == NULL || ldb_dn_is_special(base) ||
	    (scope == LDB_SCOPE_BASE && ldb_dn_is_null(base)) ||
	    !put_text(key, ldb_dn_get_linearized(base))) {
		return false;
	}
	left = ldb_dn_has_extended(base) ? ldb_dn_get_extended_comp_num(base)
					 : 0;
	if (!put_number(key, (size_t)left) || !put_number(key, (size_t)scope)) {
		return false;
	}
	for (size_t i = 0; left > 0 && i < FAST_ARRAY_SIZE(names); i++) {
		const struct ldb_val *value =
			ldb_dn_get_extended_component(base, names[i]);

		left -= value != NULL && put_number(key, i) &&
			put_value(key, *value);
	}
	return left == 0;
}

/* fast_controls_read() has checked the type of each control's data. */
static size_t data_of(size_t kind, const void *data)
{
	const struct ldb_search_options_control *options = data;
	const struct ldb_extended_dn_control *form = data;

	if (data == NULL) {
		return 0;
	}
	if (kind == FAST_CONTROL_SEARCH_OPTIONS) {
		return (size_t)options->search_options;
	}
	return kind == FAST_CONTROL_EXTENDED_DN ||
			       kind == FAST_CONTROL_STORAGE_FORMAT
		       ? (size_t)form->type + 1
		       : SIZE_MAX;
}

static bool put_controls(struct fast_search_key *key, struct ldb_request *req)
{
	struct fast_controls controls;
	bool ok = false;

	fast_controls_read(req->controls, &controls);
	ok = fast_controls_within(&controls, ADMITTED_CONTROLS);
	for (size_t kind = 0; ok && kind < FAST_CONTROL_KINDS; kind++) {
		const struct ldb_control *control = controls.of[kind];

		ok = control == NULL ||
		     (put_number(key, kind * 2 + (control->critical != 0)) &&
		      put_number(key, data_of(kind, control->data)));
	}
	return ok;
}

bool fast_search_key_make(struct fast_search_key *key, struct ldb_request *req)
{
	const struct ldb_search *search = &req->op.search;
	bool ok = false;

	key->len = 0;
	ok = search->attrs != NULL &&
	     put_base(key, search->base, search->scope) &&
	     put_filter(key, search->tree);
	for (size_t i = 0; ok && search->attrs[i] != NULL; i++) {
		ok = put_text(key, search->attrs[i]);
	}
	/* No name is that long, so this ends the list. */
	return ok && put_number(key, UINT16_MAX) && put_controls(key, req);
}

static bool differs(void *name, const char *secret)
{
	return ldb_attr_cmp(name, secret) != 0;
}

static bool is_stored(struct fast_session *session, const char *name)
{
	struct fast_schema_tag *schema = fast_session_schema(session);

	return schema != NULL && fast_dn_syntaxes_are_known(schema) &&
	       fast_dsdb_is_stored_openly(schema, name) &&
	       fast_secrets_each(session->ldb, differs, (void *)name);
}

static int find_other(struct ldb_parse_tree *tree, void *session)
{
	const char *name = fast_tree_attribute(tree);

	return name != NULL && !is_stored(session, name);
}

bool fast_names_only_stored(struct fast_session *session,
			    const struct ldb_search *search)
{
	for (size_t i = 0; search->attrs[i] != NULL; i++) {
		if (!is_stored(session, search->attrs[i])) {
			return false;
		}
	}
	return ldb_parse_tree_walk(search->tree, find_other, session) == 0;
}
