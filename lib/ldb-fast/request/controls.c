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
	[FAST_CONTROL_PAGED] = LDB_CONTROL_PAGED_RESULTS_OID,
};

bool fast_controls_read(struct ldb_control *const *list,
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
			return false;
		}
		controls->of[kind] = control;
	}
	return true;
}
