/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A value that is spelt as Samba writes it already holds the text of each part
 * that a caller wants, so those are copied. Any other is parsed.
 */
#include "modules/route/links.h"

#include <errno.h>

#include "ldb-fast/value/dn.h"
#include "ldb-fast/value/link.h"
#include "modules/route/target.h"

#define CLEAR_TEXT 1

/* This many values or more share a pool, with this much room for each. */
#define MANY_VALUES 64
#define VALUE_BYTES 192

/* Not an ldb result code: the value is left out. */
#define DROPPED (-1)

struct rewrite {
	const struct fast_links *links;
	struct ldb_message *msg;
	struct ldb_message_element *el;
	const struct fast_dn_syntax *syntax;
	struct fast_targets *targets;
	int form;
	TALLOC_CTX *values; /* their parent */
};

static int malformed(const struct rewrite *w, const struct ldb_val *value)
{
	if (errno == ENOMEM) {
		return LDB_ERR_OPERATIONS_ERROR;
	}
	ldb_asprintf_errstring(w->links->session->ldb,
			       "could not parse %.*s in %s on %s as a %s DN",
			       (int)value->length, value->data, w->el->name,
			       ldb_dn_get_linearized(w->msg->dn),
			       w->syntax->oid);
	return LDB_ERR_INVALID_DN_SYNTAX;
}

static int find_target(const struct rewrite *w, const uint8_t *guid,
		       struct ldb_val *dn)
{
	int ret = fast_target_find(w->targets, guid, dn);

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
	text = fast_dsdb_dn_text(w->values, parsed, w->form);
	if (text == NULL) {
		return LDB_ERR_OPERATIONS_ERROR;
	}
	*value = fast_text(text);
	return LDB_SUCCESS;
}

static int parse_and_format(const struct rewrite *w, struct ldb_val *value)
{
	struct fast_dsdb_dn *parsed = NULL;
	int ret = LDB_SUCCESS;

	errno = 0;
	parsed = fast_dsdb_dn_parse(w->msg, w->links->session->ldb, value,
				    w->syntax);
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

static int join(const struct rewrite *w, struct ldb_val *value,
		const struct ldb_val *parts, size_t count)
{
	size_t length = 0;
	uint8_t *at = NULL;

	for (size_t i = 0; i < count; i++) {
		length += parts[i].length;
	}
	at = talloc_size(w->values, length + 1);
	if (at == NULL) {
		return LDB_ERR_OPERATIONS_ERROR;
	}
	*value = fast_val(at, length);
	for (size_t i = 0; i < count; i++) {
		at = fast_put(at, parts[i].data, parts[i].length);
	}
	*at = '\0';
	return LDB_SUCCESS;
}

static int join_in_hex(const struct rewrite *w, struct ldb_val *value,
		       const struct fast_link *link)
{
	uint8_t hex[FAST_LINK_HEX_MAX];
	const struct ldb_val parts[] = {fast_val(hex, fast_link_hex(link, hex)),
					link->dn};

	return parts[0].length == 0 ? parse_and_format(w, value)
				    : join(w, value, parts, 2);
}

static int rewrite_bare(const struct rewrite *w, struct ldb_val *value)
{
	const bool extended = w->form != FAST_DN_PLAIN;
	struct fast_link link;

	if (!extended && !w->syntax->is_one_way) {
		link.dn = fast_link_dn(*value);
		return link.dn.length == 0 ? parse_and_format(w, value)
					   : join(w, value, &link.dn, 1);
	}
	if (!fast_link_split(*value, &link) ||
	    (extended && !fast_dn_is_ordinary(link.dn))) {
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
	if (!extended) {
		return join(w, value, &link.dn, 1);
	}
	if (w->form != CLEAR_TEXT) {
		return join_in_hex(w, value, &link);
	}
	return join(w, value,
		    (const struct ldb_val[]){
			    fast_val(value->data, FAST_LINK_GUID_PART),
			    link.sid_part, link.dn},
		    3);
}

static bool is_shown(const struct fast_dn_syntax *syntax, struct ldb_val value)
{
	const uint32_t flags = fast_link_flags(value);

	return (flags & FAST_LINK_REMOVED) == 0 &&
	       ((flags & FAST_LINK_HIDDEN) == 0 || !syntax->may_hide);
}

static struct fast_range range_of(const struct rewrite *w)
{
	if (w->links->range != NULL && !w->syntax->is_one_way &&
	    strcasecmp(w->el->name, FAST_LARGE_ATTRIBUTE) == 0) {
		return *w->links->range;
	}
	return (struct fast_range){0, UINT32_MAX};
}

int fast_links_rewrite(const struct fast_links *links, struct ldb_message *msg,
		       struct ldb_message_element *el,
		       const struct fast_dn_syntax *syntax)
{
	/* An attribute that is no link goes on naming a deleted entry. */
	struct fast_targets targets = {.session = links->session,
				       .parent = links->req,
				       .with_deleted = !syntax->is_link};
	struct rewrite w = {
		.targets = &targets,
		.links = links,
		.msg = msg,
		.el = el,
		.syntax = syntax,
		.form = syntax->is_or_name ? FAST_DN_PLAIN : links->form,
		.values = el->values,
	};
	const struct fast_range range = range_of(&w);
	const size_t most =
		FAST_MIN(el->num_values, (size_t)range.last - range.first + 2);
	unsigned kept = 0;

	if (most >= MANY_VALUES) {
		w.values = talloc_pool(el->values, most * VALUE_BYTES);
	}
	if (w.values == NULL && el->num_values > 0) {
		return LDB_ERR_OPERATIONS_ERROR;
	}
	for (unsigned i = 0;
	     i < el->num_values && kept <= (uint64_t)range.last + 1; i++) {
		struct ldb_val value = el->values[i];
		int ret = LDB_SUCCESS;

		if (!is_shown(syntax, value)) {
			continue;
		}
		if (kept < range.first) {
			value = fast_text("");
		} else {
			ret = syntax->is_bare ? rewrite_bare(&w, &value)
					      : parse_and_format(&w, &value);
		}
		if (ret == LDB_SUCCESS) {
			el->values[kept++] = value;
		} else if (ret != DROPPED) {
			return ret;
		}
	}
	talloc_free(targets.last);
	el->num_values = kept;
	return LDB_SUCCESS;
}
