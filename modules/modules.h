/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The modules, from the top of a DC's stack down. Each one's private data is
 * the fast_context, or for those of one backend, its fast_db.
 */
#ifndef LDB_FAST_MODULES_MODULES_H
#define LDB_FAST_MODULES_MODULES_H

#include "ldb-fast/db/db.h"

extern const struct ldb_module_ops fast_gate_ops;
extern const struct ldb_module_ops fast_paged_ops;
extern const struct ldb_module_ops fast_acl_memo_ops;
extern const struct ldb_module_ops fast_acl_tap_ops;
extern const struct ldb_module_ops fast_operational_ops;
extern const struct ldb_module_ops fast_lazy_lock_ops;

extern const struct ldb_module_ops fast_attr_prune_ops;
extern const struct ldb_module_ops fast_scope_filter_ops;
extern const struct ldb_module_ops fast_entry_cache_ops;
extern const struct ldb_module_ops fast_index_sync_ops;

/* Stacks a backend's modules on stock's. NULL leaves stock as it was. */
struct ldb_module *fast_stack_backend(struct fast_context *ctx,
				      struct ldb_module *stock,
				      const char *path, bool is_tdb);

/* Once Samba has loaded its own modules, puts ours among them. */
void fast_stack_arrange(struct fast_context *ctx);

#endif
