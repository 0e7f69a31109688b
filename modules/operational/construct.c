/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/operational/construct.h"

#include "ldb-fast/snapshot/snapshot.h"
#include "modules/operational/token_groups.h"
#include "ldb-fast/value/dn.h"

static bool copy(const struct fast_recipe *attribute,
		 const struct fast_subject *subject)
{
	return ldb_msg_copy_attr(subject->msg, attribute->source,
				 attribute->name) == LDB_SUCCESS;
}

/* The schema's Aggregate entry has the time of the last schema change. */
static bool has_own_time(const struct ldb_message *msg)
{
	static const char name[] = "CN=Aggregate,";
	const char *dn = ldb_dn_get_linearized(msg->dn);

	return dn != NULL && strncasecmp(dn, name, strlen(name)) != 0;
}

static bool modify_time(const struct fast_recipe *attribute,
			const struct fast_subject *subject)
{
	return has_own_time(subject->msg) && copy(attribute, subject);
}

static bool canonical_name(const struct fast_recipe *attribute,
			   const struct fast_subject *subject)
{
	char *text = ldb_dn_canonical_string(subject->msg, subject->msg->dn);

	return text != NULL &&
	       ldb_msg_add_steal_string(subject->msg, attribute->name, text) ==
		       LDB_SUCCESS;
}

static bool primary_group_token(const struct fast_recipe *attribute,
				const struct fast_subject *subject)
{
	struct ldb_message *msg = subject->msg;
	const struct ldb_val *sid = ldb_msg_find_ldb_val(msg, "objectSid");
	uint32_t rid = 0;

	if (sid == NULL || !fast_classes_have_group(
				   ldb_msg_find_element(msg, "objectClass"))) {
		return true;
	}
	if (!fast_is_sid(*sid)) {
		return false;
	}
	rid = le32toh(fast_load32(sid->data + sid->length - 4));
	return rid == 0 || ldb_msg_add_fmt(msg, attribute->name, "%d",
					   (int)rid) == LDB_SUCCESS;
}

static bool walk_groups(const struct fast_recipe *attribute,
			const struct fast_subject *subject,
			bool global_and_universal)
{
	return ldb_msg_find_element(subject->msg, "primaryGroupID") == NULL ||
	       fast_token_groups(subject->session, subject->msg,
				 attribute->name, global_and_universal);
}

static bool all_groups(const struct fast_recipe *attribute,
		       const struct fast_subject *subject)
{
	return walk_groups(attribute, subject, false);
}

static bool wide_groups(const struct fast_recipe *attribute,
			const struct fast_subject *subject)
{
	return walk_groups(attribute, subject, true);
}

static bool parent_guid(const struct fast_recipe *attribute,
			const struct fast_subject *subject)
{
	const struct fast_row *row = subject->row;
	struct ldb_val guid = {.length = FAST_GUID_SIZE};
	struct fast_row parent;

	if (row == NULL || (row->flags & FAST_ROW_NC_HEAD) != 0) {
		return row != NULL;
	}
	if (!fast_snapshot_find(row->snapshot, fast_dn_parent(row->fold),
				&parent) ||
	    (parent.flags & FAST_ROW_HAS_GUID) == 0) {
		return false;
	}
	guid.data = talloc_zero_size(subject->msg, FAST_GUID_SIZE + 1);
	if (guid.data == NULL) {
		return false;
	}
	memcpy(guid.data, parent.guid, FAST_GUID_SIZE);
	return ldb_msg_add_steal_value(subject->msg, attribute->name, &guid) ==
	       LDB_SUCCESS;
}

static bool key_version(const struct fast_recipe *attribute,
			const struct fast_subject *subject)
{
	return fast_add_key_version(subject->msg, attribute->name);
}

/* Adds nothing: if the domain had a PSO, Samba would have the request. */
static bool resultant_pso(const struct fast_recipe *attribute,
			  const struct fast_subject *subject)
{
	return true;
}

static bool account_control(const struct fast_recipe *attribute,
			    const struct fast_subject *subject)
{
	return fast_add_account_control(subject->session, subject->policy,
					subject->msg, attribute->name);
}

static bool password_expiry(const struct fast_recipe *attribute,
			    const struct fast_subject *subject)
{
	return fast_add_password_expiry(subject->session, subject->policy,
					subject->msg, attribute->name);
}

static bool (*const makers[FAST_RECIPES])(
	const struct fast_recipe *attribute,
	const struct fast_subject *subject) = {
	[FAST_CANONICAL_NAME] = canonical_name,
	[FAST_CREATE_TIME_STAMP] = copy,
	[FAST_MODIFY_TIME_STAMP] = modify_time,
	[FAST_PARENT_GUID] = parent_guid,
	[FAST_PRIMARY_GROUP_TOKEN] = primary_group_token,
	[FAST_STRUCTURAL_OBJECT_CLASS] = copy,
	[FAST_TOKEN_GROUPS] = all_groups,
	[FAST_TOKEN_GROUPS_GLOBAL_AND_UNIVERSAL] = wide_groups,
	[FAST_TOKEN_GROUPS_NO_GC_ACCEPTABLE] = all_groups,
	[FAST_KEY_VERSION_NUMBER] = key_version,
	[FAST_RESULTANT_PSO] = resultant_pso,
	[FAST_ACCOUNT_CONTROL_COMPUTED] = account_control,
	[FAST_PASSWORD_EXPIRY_COMPUTED] = password_expiry,
};

bool fast_construct(const struct fast_recipe *attribute,
		    const struct fast_subject *subject)
{
	return makers[attribute - fast_recipes](attribute, subject);
}

void fast_constructed_place(const struct fast_recipe *attribute,
			    struct ldb_message *msg)
{
	ptrdiff_t id = attribute - fast_recipes;
	struct ldb_message_element *source = NULL;
	struct ldb_message_element *made = NULL;

	if (makers[id] == copy ||
	    (makers[id] == modify_time && has_own_time(msg))) {
		source = ldb_msg_find_element(msg, attribute->source);
		made = ldb_msg_find_element(msg, attribute->name);
	}
	/* ldb's copy takes the place of its source, which goes last. */
	if (source != NULL && made != NULL) {
		struct ldb_message_element first = *source;

		*source = *made;
		*made = first;
	}
}
