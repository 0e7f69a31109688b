/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A value that is spelt as Samba writes it already holds the text of each part
 * that a caller wants, so it is cut down in place. Any other is parsed.
 */
#include "modules/route/links.h"

#include "ldb-fast/value/dn.h"
#include "ldb-fast/value/link.h"
#include "modules/route/target.h"

#define CLEAR_TEXT 1

/* Beside stock's results. */
#define DROPPED (-1)

struct rewrite {
	const struct fast_links *links;
	struct ldb_message *msg;
	struct ldb_message_element *el;
	const struct fast_dn_syntax *syntax;
	int form;
};

static int malformed(const struct rewrite *w, const struct ldb_val *value)
{
	ldb_asprintf_errstring(w->links->session->ldb,
			       "could not parse %.*s in %s on %s as a %s DN",
			       (int)value->length, value->data, w->el->name,
			       ldb_dn_get_linearized(w->msg->dn),
			       w->syntax->oid);
	return LDB_ERR_INVALID_DN_SYNTAX;
}

/* An attribute that is no link goes on naming a deleted entry. */
static int find_target(const struct rewrite *w, const uint8_t *guid,
		       struct ldb_val *dn)
{
	int ret = fast_target_find(w->links->session, w->links->req, guid,
				   !w->syntax->is_link, dn);

	return ret == LDB_ERR_NO_SUCH_OBJECT ? DROPPED : ret;
}

static int follow_rename(const struct rewrite *w, struct ldb_dn *dn)
{
	const struct ldb_val *guid = ldb_dn_get_extended_component(dn, "GUID");
	struct ldb_dn *renamed = NULL;
	struct ldb_val text = {0};
	int ret = LDB_SUCCESS;

	if (guid == NULL || guid->length != FAST_GUID_SIZE) {
		return LDB_SUCCESS;
	}
	ret = find_target(w, guid->data, &text);
	if (ret != LDB_SUCCESS ||
	    fast_same(text, fast_text(ldb_dn_get_linearized(dn)))) {
		return ret;
	}
	renamed = ldb_dn_from_ldb_val(dn, w->links->session->ldb, &text);
	return renamed != NULL && ldb_dn_replace_components(dn, renamed)
		       ? LDB_SUCCESS
		       : LDB_ERR_OPERATIONS_ERROR;
}

static int format(const struct rewrite *w, struct fast_dsdb_dn *parsed,
		  struct ldb_val *value)
{
	static const char *const shown[] = {"GUID", "SID", NULL};
	const char *text = NULL;

	if (w->form != FAST_DN_PLAIN) {
		if (!ldb_dn_validate(parsed->dn)) {
			return malformed(w, value);
		}
		ldb_dn_extended_filter(parsed->dn, shown);
	}
	text = fast_dsdb_dn_text(w->el->values, parsed, w->form);
	if (text == NULL) {
		return LDB_ERR_OPERATIONS_ERROR;
	}
	*value = fast_text(text);
	return LDB_SUCCESS;
}

static int parse_and_format(const struct rewrite *w, struct ldb_val *value)
{
	struct fast_dsdb_dn *parsed = fast_dsdb_dn_parse(
		w->msg, w->links->session->ldb, value, w->syntax);
	int ret = LDB_SUCCESS;

	if (parsed == NULL) {
		return malformed(w, value);
	}
	if (w->syntax->is_one_way) {
		ret = follow_rename(w, parsed->dn);
	}
	if (ret == LDB_SUCCESS) {
		ret = format(w, parsed, value);
	}
	talloc_free(parsed);
	return ret;
}

static uint8_t *move(uint8_t *to, struct ldb_val part)
{
	memmove(to, part.data, part.length);
	return to + part.length;
}

static int rewrite_value(const struct rewrite *w, struct ldb_val *value)
{
	const bool extended = w->form != FAST_DN_PLAIN;
	struct fast_link link;
	const bool is_usual =
		w->syntax->is_bare && fast_link_split(*value, &link);
	const uint32_t flags = is_usual ? link.flags : fast_link_flags(*value);
	uint8_t *end = value->data;

	if ((flags & FAST_LINK_REMOVED) != 0 ||
	    ((flags & FAST_LINK_HIDDEN) != 0 && w->syntax->may_hide)) {
		return DROPPED;
	}
	if (!is_usual || (extended && (w->form != CLEAR_TEXT ||
				       !fast_dn_is_ordinary(link.dn)))) {
		return parse_and_format(w, value);
	}
	if (w->syntax->is_one_way) {
		struct ldb_val target = {0};
		int ret = find_target(w, link.guid, &target);

		if (ret != LDB_SUCCESS) {
			return ret;
		}
		if (!fast_same(target, link.dn)) {
			return parse_and_format(w, value);
		}
	}
	if (extended) {
		end = move(end + FAST_LINK_GUID_PART, link.sid_part);
	}
	end = move(end, link.dn);
	*end = '\0';
	value->length = (size_t)(end - value->data);
	return LDB_SUCCESS;
}

int fast_links_rewrite(const struct fast_links *links, struct ldb_message *msg,
		       struct ldb_message_element *el,
		       const struct fast_dn_syntax *syntax)
{
	const struct rewrite w = {
		.links = links,
		.msg = msg,
		.el = el,
		.syntax = syntax,
		.form = syntax->is_or_name ? FAST_DN_PLAIN : links->form,
	};
	unsigned kept = 0;

	for (unsigned i = 0; i < el->num_values; i++) {
		struct ldb_val value = el->values[i];
		int ret = rewrite_value(&w, &value);

		if (ret == LDB_SUCCESS) {
			el->values[kept++] = value;
		} else if (ret != DROPPED) {
			return ret;
		}
	}
	el->num_values = kept;
	return LDB_SUCCESS;
}
