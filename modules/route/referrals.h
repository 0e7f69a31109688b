/* SPDX-License-Identifier: LGPL-3.0-or-later */
#ifndef LDB_FAST_MODULES_ROUTE_REFERRALS_H
#define LDB_FAST_MODULES_ROUTE_REFERRALS_H

#include "ldb-fast/session/partitions.h"

/*
 * Samba's referrals to the partitions below a casefolded base, as a talloc
 * array, or NULL if there are none. False on failure.
 */
bool fast_referrals_list(TALLOC_CTX *mem_ctx, struct ldb_context *ldb,
			 const struct fast_partitions *partitions,
			 struct ldb_val base, enum ldb_scope scope,
			 char ***referrals);

#endif
