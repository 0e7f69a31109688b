/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/operational/token_groups.h"

#include "ldb-fast/samba/token.h"
#include "ldb-fast/pin/pin.h"
#include "ldb-fast/session/request.h"
#include "ldb-fast/snapshot/entry.h"
#include "ldb-fast/value/dn.h"

#define GROUP_GLOBAL 2U
#define GROUP_UNIVERSAL 8U
#define GROUP_SECURITY 0x80000000U

/* A link that has not been followed yet. */
struct pending {
	struct pending *next;
	uint8_t guid[FAST_GUID_SIZE];
	size_t sid_len;
	uint8_t sid[FAST_SID_MAX];
};

struct walk {
	struct fast_session *session;
	bool global_and_universal;
	struct fast_entry *entry;
	struct fast_arena arena;
	struct fast_table found; /* SIDs, in the order that they were found */
	struct pending *stack;
};

bool fast_classes_have_group(const struct ldb_message_element *classes)
{
	for (unsigned i = 0; classes != NULL && i < classes->num_values; i++) {
		const struct ldb_val *name = &classes->values[i];

		if (name->length == 5 &&
		    strncasecmp((const char *)name->data, "group", 5) == 0) {
			return true;
		}
	}
	return false;
}

bool fast_is_sid(struct ldb_val value)
{
	return fast_is_whole_sid(value) && value.length > FAST_SID_HEAD;
}

static bool push_link(struct walk *w, struct ldb_val value)
{
	static const char name[] = "<SID=S-1-";
	const uint8_t *sid = NULL;
	struct pending *link = NULL;

	if (fast_link_is_removed(value)) {
		return true;
	}
	link = fast_arena_alloc(&w->arena, sizeof(*link));
	if (link == NULL || !fast_link_guid(value, link->guid)) {
		return false;
	}
	sid = memmem(value.data, value.length, name, strlen(name));
	if (sid == NULL) {
		/* A link without a SID adds nothing, and is not followed. */
		return memmem(value.data, value.length, "<SID", 4) == NULL;
	}
	link->sid_len = fast_link_sid(
		fast_val(sid, value.length - (size_t)(sid - value.data)),
		link->sid);
	if (link->sid_len == 0) {
		return false;
	}
	link->next = w->stack;
	w->stack = link;
	return true;
}

/* In reverse, so that the first is followed first, and to its end. */
static bool push_links(struct walk *w)
{
	struct ldb_message_element el;

	if (!fast_entry_find(w->entry, fast_name("memberOf"), &el)) {
		return false;
	}
	for (unsigned i = el.num_values; i-- > 0;) {
		if (!push_link(w, el.values[i])) {
			return false;
		}
	}
	return true;
}

static bool counts(struct walk *w, bool *counted)
{
	struct ldb_message_element el;
	uint64_t type = 0;

	*counted = false;
	if (!fast_entry_find(w->entry, fast_name("objectClass"), &el)) {
		return false;
	}
	if (!fast_classes_have_group(&el)) {
		return true;
	}
	if (!fast_entry_find(w->entry, fast_name("groupType"), &el) ||
	    el.num_values != 1 || !fast_parse_bits(el.values[0], &type)) {
		return false;
	}
	*counted = (type & GROUP_SECURITY) != 0 &&
		   (!w->global_and_universal ||
		    (type & (GROUP_GLOBAL | GROUP_UNIVERSAL)) != 0);
	return true;
}

static bool visit(struct walk *w, const struct fast_row *row,
		  struct ldb_val sid)
{
	bool counted = false;

	if ((row->flags & FAST_ROW_DELETED) != 0) {
		return true;
	}
	fast_entry_select(w->entry, row);
	if (!counts(w, &counted)) {
		return false;
	}
	return !counted ||
	       (fast_table_add(&w->found, sid.data, sid.length, 0) != NULL &&
		push_links(w));
}

static bool is_found(const struct walk *w, struct ldb_val sid)
{
	return fast_table_find(&w->found, sid.data, sid.length) != NULL;
}

static bool follow(struct walk *w, const struct fast_snapshot *home,
		   const struct pending *link)
{
	struct ldb_val sid = fast_val(link->sid, link->sid_len);
	const struct fast_file *next = w->session->files->next;
	const struct fast_snapshot *snapshot = home;
	struct fast_row row;
	uint32_t id = 0;

	if (is_found(w, sid)) {
		return true;
	}
	while ((id = fast_snapshot_guid_id(snapshot, link->guid)) == 0 &&
	       next != NULL) {
		snapshot = &next->snapshot;
		next = next->next;
	}
	return id == 0 ||
	       (fast_snapshot_row(snapshot, id, &row) && visit(w, &row, sid));
}

static bool drain(struct walk *w, const struct fast_snapshot *home)
{
	while (w->stack != NULL) {
		const struct pending *link = w->stack;

		w->stack = link->next;
		if (!follow(w, home, link)) {
			return false;
		}
	}
	return true;
}

/* How many live entries in all partitions have the SID, or -1. */
static int find_sid(struct walk *w, struct ldb_val sid, struct fast_row *found)
{
	int count = 0;

	for (struct fast_file *file = w->session->files->next; file;
	     file = file->next) {
		struct fast_ids ids = {0};
		struct fast_row row;

		if (!fast_snapshot_ids(&file->snapshot, "objectSid", sid,
				       &w->arena, &ids)) {
			return -1;
		}
		for (uint32_t i = 0; i < ids.count; i++) {
			if (!fast_snapshot_row(&file->snapshot, ids.ids[i],
					       &row)) {
				return -1;
			}
			if ((row.flags & FAST_ROW_DELETED) == 0) {
				*found = row;
				count++;
			}
		}
	}
	return count;
}

static bool expand(struct walk *w, struct ldb_val account, uint32_t primary_rid)
{
	uint8_t bytes[FAST_SID_MAX] = {0};
	struct ldb_val primary = fast_val(bytes, account.length);
	struct fast_row row;
	int count = 0;

	if (find_sid(w, account, &row) != 1) {
		return false;
	}
	fast_entry_select(w->entry, &row);
	if (!push_links(w) || !drain(w, row.snapshot)) {
		return false;
	}
	fast_put32(fast_put(bytes, account.data, account.length - 4),
		   htole32(primary_rid));
	count = is_found(w, primary) ? 0 : find_sid(w, primary, &row);
	return count == 0 || (count == 1 && visit(w, &row, primary) &&
			      drain(w, row.snapshot));
}

static bool pin_all(struct fast_session *session)
{
	for (struct fast_file *file = session->files->next; file != NULL;
	     file = file->next) {
		if (fast_pin(file) != FAST_ANSWERED) {
			return false;
		}
	}
	return true;
}

static bool add_sids(struct ldb_message *msg, const char *attribute,
		     const struct fast_table *sids)
{
	struct ldb_val *values =
		talloc_array(msg, struct ldb_val, (unsigned)sids->count);
	struct ldb_message_element *el = NULL;
	unsigned count = 0;

	for (const struct fast_item *i = sids->first; i && values;
	     i = i->next) {
		values[count] =
			fast_val(talloc_memdup(values, i->key, i->key_len + 1),
				 i->key_len);
		if (values[count++].data == NULL) {
			TALLOC_FREE(values);
		}
	}
	if (values == NULL ||
	    ldb_msg_add_empty(msg, attribute, 0, &el) != LDB_SUCCESS) {
		talloc_free(values);
		return false;
	}
	el->values = talloc_steal(msg->elements, values);
	el->num_values = count;
	return true;
}

static bool walk(struct walk *w, const struct ldb_message *msg)
{
	const struct ldb_val *sid = ldb_msg_find_ldb_val(msg, "objectSid");
	uint32_t rid = ldb_msg_find_attr_as_uint(msg, "primaryGroupID", ~0U);

	if (sid == NULL || !fast_is_sid(*sid)) {
		return false;
	}
	if (!fast_session_serves(w->session) || !pin_all(w->session)) {
		return false;
	}
	if (!expand(w, *sid, rid)) {
		return false;
	}
	/* An error in any file could have shortened the walk. */
	return pin_all(w->session);
}

bool fast_token_groups(struct fast_session *session, struct ldb_message *msg,
		       const char *attribute, bool global_and_universal)
{
	struct walk w = {
		.session = session,
		.global_and_universal = global_and_universal,
		.entry = fast_entry_new(),
	};
	bool ok = false;

	if (w.entry != NULL && ldb_msg_find_element(msg, attribute) == NULL) {
		ok = walk(&w, msg);
	}
	if (ok && w.found.count > 0) {
		ok = add_sids(msg, attribute, &w.found);
	}
	fast_count(session, FAST_TOKEN_WALKS, ok);
	fast_entry_free(w.entry);
	fast_table_free(&w.found);
	fast_arena_free(&w.arena);
	return ok;
}
