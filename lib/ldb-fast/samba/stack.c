/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/stack.h"

static const char *const modules[] = {
	"samba_dsdb",
	"resolve_oids",
	"rootdse",
	"dsdb_notification",
	"schema_load",
	"lazy_commit",
	"dirsync",
	"dsdb_paged_results",
	"vlv",
	"ranged_results",
	"anr",
	"server_sort",
	"asq",
	"extended_dn_store",
	"extended_dn_in",
	"audit_log",
	"objectclass",
	"tombstone_reanimate",
	"descriptor",
	"acl",
	"aclread",
	"samldb",
	"password_hash",
	"instancetype",
	"objectclass_attrs",
	"rdn_name",
	"subtree_delete",
	"repl_meta_data",
	"group_audit_log",
	"encrypted_secrets",
	"operational",
	"unique_object_sids",
	"subtree_rename",
	"linked_attributes",
	"extended_dn_out_ldb",
	"trust_notify",
	"dns_notify",
	"show_deleted",
	"new_partition",
	"partition",
};

/* Only newer series have it. It watches writes, and takes no search. */
static const char optional[] = "trust_notify";

bool fast_stack_is_known(struct ldb_module *head, const struct ldb_module *end)
{
	struct ldb_module *at = head;

	for (size_t i = 0; i < FAST_ARRAY_SIZE(modules); i++) {
		if (at != end &&
		    strcmp(ldb_module_get_name(at), modules[i]) == 0) {
			at = ldb_module_next(at);
		} else if (strcmp(modules[i], optional) != 0) {
			return false;
		}
	}
	return at == end;
}
