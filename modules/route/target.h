/* SPDX-License-Identifier: LGPL-3.0-or-later */
#ifndef LDB_FAST_MODULES_ROUTE_TARGET_H
#define LDB_FAST_MODULES_ROUTE_TARGET_H

#include "ldb-fast/session/file.h"

/*
 * The present DN of the entry with this GUID, in any partition. It lasts while
 * parent runs. LDB_ERR_NO_SUCH_OBJECT unless there is exactly one.
 */
int fast_target_find(struct fast_session *session, struct ldb_request *parent,
		     const uint8_t *guid, bool with_deleted,
		     struct ldb_val *dn);

#endif
