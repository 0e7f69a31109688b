/* SPDX-License-Identifier: LGPL-3.0-or-later */
#ifndef LDB_FAST_MODULES_ROUTE_TARGET_H
#define LDB_FAST_MODULES_ROUTE_TARGET_H

#include "ldb-fast/session/file.h"

/* Looks for the targets of one attribute's links, in turn. */
struct fast_targets {
	struct fast_session *session;
	struct ldb_request *parent;
	bool with_deleted;
	struct ldb_result *last; /* for the caller to free at the end */
};

/*
 * The present DN of the entry with this GUID, in any partition. It lasts until
 * the next call. LDB_ERR_NO_SUCH_OBJECT unless there is exactly one.
 */
int fast_target_find(struct fast_targets *targets, const uint8_t *guid,
		     struct ldb_val *dn);

#endif
