/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Sets a thread's mark (see watch.h) while a module's operation runs. */
#ifndef LDB_FAST_FAULT_BOUNDARY_H
#define LDB_FAST_FAULT_BOUNDARY_H

#include <ldb_module.h>

#include "ldb-fast/fault/watch.h"

/*
 * As ldb_module_new(). Each operation runs inside *watch, which may be NULL and
 * may change. The variable must outlive the module's use.
 */
struct ldb_module *fast_boundary_module(TALLOC_CTX *mem_ctx,
					struct ldb_context *ldb,
					const struct ldb_module_ops *ops,
					struct fast_watch *const *watch);

/*
 * Returns the frame to restore. place is a name for fault injection. The
 * outermost entry also calls fast_registry_check().
 */
struct fast_frame fast_boundary_enter(struct fast_watch *watch,
				      const char *place);

static inline void fast_boundary_restore(const struct fast_frame *frame)
{
	fast_watch_switch(*frame);
}

/* A declaration: the rest of the block is ours. watch may be NULL. */
#define FAST_INSIDE(watch, place)                               \
	__attribute__((cleanup(fast_boundary_restore), unused)) \
	const struct fast_frame outer_frame =                   \
		fast_boundary_enter(watch, place)

#endif
