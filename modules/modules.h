/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The modules, from the top of a DC's stack down. Each one's private data is
 * the fast_session, or for those of one backend, its fast_file.
 */
#ifndef LDB_FAST_MODULES_MODULES_H
#define LDB_FAST_MODULES_MODULES_H

#include "ldb-fast/session/file.h"

extern const struct ldb_module_ops fast_check_ops;
extern const struct ldb_module_ops fast_gate_ops;
extern const struct ldb_module_ops fast_recall_ops;
extern const struct ldb_module_ops fast_direct_ops;
extern const struct ldb_module_ops fast_paged_ops;
extern const struct ldb_module_ops fast_sorted_ops;
extern const struct ldb_module_ops fast_acl_memo_ops;
extern const struct ldb_module_ops fast_acl_tap_ops;
extern const struct ldb_module_ops fast_operational_ops;
extern const struct ldb_module_ops fast_route_ops;
extern const struct ldb_module_ops fast_lazy_lock_ops;
extern const struct ldb_module_ops fast_schema_text_ops;

extern const struct ldb_module_ops fast_attr_prune_ops;
extern const struct ldb_module_ops fast_scope_filter_ops;
extern const struct ldb_module_ops fast_full_scan_ops;
extern const struct ldb_module_ops fast_index_filter_ops;
extern const struct ldb_module_ops fast_entry_cache_ops;
extern const struct ldb_module_ops fast_answer_ops;
extern const struct ldb_module_ops fast_index_sync_ops;

#endif
