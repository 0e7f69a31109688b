/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/request/controls.h"

#include "ldb-fast/request/carrier.h"

static const char *const oids[FAST_CONTROL_KINDS] = {
	[FAST_CONTROL_EXTENDED_DN] = LDB_CONTROL_EXTENDED_DN_OID,
	[FAST_CONTROL_NO_GLOBAL_CATALOG] = FAST_OID_NO_GLOBAL_CATALOG,
	[FAST_CONTROL_AS_SYSTEM] = LDB_CONTROL_AS_SYSTEM_OID,
	[FAST_CONTROL_SHOW_RECYCLED] = LDB_CONTROL_SHOW_RECYCLED_OID,
	[FAST_CONTROL_SHOW_DELETED] = LDB_CONTROL_SHOW_DELETED_OID,
	[FAST_CONTROL_STORAGE_FORMAT] = FAST_OID_STORAGE_FORMAT,
	[FAST_CONTROL_CURRENT_PARTITION] = FAST_OID_CURRENT_PARTITION,
	[FAST_CONTROL_DOMAIN_SCOPE] = LDB_CONTROL_DOMAIN_SCOPE_OID,
	[FAST_CONTROL_SEARCH_OPTIONS] = LDB_CONTROL_SEARCH_OPTIONS_OID,
	[FAST_CONTROL_SHOW_DEACTIVATED_LINK] =
		LDB_CONTROL_SHOW_DEACTIVATED_LINK_OID,
	[FAST_CONTROL_SD_FLAGS] = LDB_CONTROL_SD_FLAGS_OID,
	[FAST_CONTROL_ACL_READ] = FAST_OID_ACL_READ,
	[FAST_CONTROL_REVEAL_INTERNALS] = LDB_CONTROL_REVEAL_INTERNALS,
	[FAST_CONTROL_PAGED] = LDB_CONTROL_PAGED_RESULTS_OID,
	[FAST_CONTROL_SORT] = LDB_CONTROL_SERVER_SORT_OID,
	[FAST_CONTROL_VLV] = LDB_CONTROL_VLV_REQ_OID,
	[FAST_CONTROL_ASQ] = LDB_CONTROL_ASQ_OID,
	[FAST_CONTROL_DIRSYNC] = LDB_CONTROL_DIRSYNC_OID,
	[FAST_CONTROL_DIRSYNC_EX] = LDB_CONTROL_DIRSYNC_EX_OID,
	[FAST_CONTROL_NOTIFICATION] = LDB_CONTROL_NOTIFICATION_OID,
};

/*
 * With any other type, extended_dn_out fails at the first value that is a DN,
 * and the LDAP server dies of each entry that has reached it before.
 */
static bool is_dn_form(const void *data)
{
	const struct ldb_extended_dn_control *form =
		talloc_get_type(data, struct ldb_extended_dn_control);

	return data == NULL ||
	       (form != NULL && (form->type == 0 || form->type == 1));
}

static unsigned kinds_in_options(const void *data)
{
	const struct ldb_search_options_control *options =
		talloc_get_type(data, struct ldb_search_options_control);

	if (options == NULL) {
		return FAST_CONTROL(OTHER);
	}
	return (options->search_options & LDB_SEARCH_OPTION_PHANTOM_ROOT) != 0
		       ? FAST_CONTROL(PHANTOM_ROOT)
		       : 0;
}

/* What a known control's data adds to its own kind. */
static unsigned kinds_in_data(size_t kind, const void *data)
{
	switch (kind) {
	case FAST_CONTROL_EXTENDED_DN:
	case FAST_CONTROL_STORAGE_FORMAT:
		return is_dn_form(data) ? 0 : FAST_CONTROL(OTHER);
	case FAST_CONTROL_SD_FLAGS:
		return talloc_get_type(data, struct ldb_sd_flags_control) !=
				       NULL
			       ? 0
			       : FAST_CONTROL(OTHER);
	case FAST_CONTROL_SEARCH_OPTIONS:
		return kinds_in_options(data);
	default:
		return 0;
	}
}

void fast_controls_read(struct ldb_control *const *list,
			struct fast_controls *controls)
{
	*controls = (struct fast_controls){0};
	for (; list != NULL && *list != NULL; list++) {
		struct ldb_control *control = *list;
		size_t kind = 0;

		/* Samba blanks the OID of one that it has decided to ignore. */
		if (control->oid == NULL || fast_carrier_in(control) != NULL) {
			continue;
		}
		while (kind < FAST_CONTROL_KINDS &&
		       strcmp(control->oid, oids[kind]) != 0) {
			kind++;
		}
		if (kind == FAST_CONTROL_KINDS || controls->of[kind] != NULL) {
			controls->present |= FAST_CONTROL(OTHER);
			continue;
		}
		controls->of[kind] = control;
		controls->present |=
			1U << kind | kinds_in_data(kind, control->data);
	}
}

bool fast_controls_are_plain(struct ldb_control *const *list)
{
	struct fast_controls controls;

	fast_controls_read(list, &controls);
	return fast_controls_within(&controls, FAST_CONTROLS_PLAIN);
}

const struct ldb_server_sort_control *
fast_sort_key(const struct ldb_control *control)
{
	struct ldb_server_sort_control *const *keys =
		control == NULL
			? NULL
			: talloc_get_type(control->data,
					  struct ldb_server_sort_control *);

	if (keys == NULL || keys[0] == NULL || keys[1] != NULL ||
	    keys[0]->attributeName == NULL) {
		return NULL;
	}
	return keys[0];
}
