/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/plan/scope.h"

#include "ldb-fast/value/dn.h"

bool fast_scope_holds(const struct fast_scope *scope,
		      const struct fast_row *row)
{
	switch (scope->kind) {
	case LDB_SCOPE_BASE:
		return fast_same(row->fold, scope->fold);
	case LDB_SCOPE_ONELEVEL:
		return fast_same(fast_dn_parent(row->fold), scope->fold);
	default:
		return fast_dn_within(row->fold, scope->fold);
	}
}
