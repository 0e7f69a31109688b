/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/aclread.h"

bool fast_aclread_exempts(enum ldb_parse_op operation, const char *attribute)
{
	static const char *const on_every_entry[] = {
		"objectClass", "distinguishedName", "name", "objectGUID", NULL};
	static const char *const never_hidden[] = {"isDeleted", "isRecycled",
						   NULL};

	if (operation == LDB_OP_PRESENT &&
	    ldb_attr_in_list(on_every_entry, attribute)) {
		return true;
	}
	return (operation == LDB_OP_PRESENT || operation == LDB_OP_EQUALITY) &&
	       ldb_attr_in_list(never_hidden, attribute);
}
