/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The boundary between our code and everyone else's, at which a thread's mark
 * (see watch.h) is set and cleared.
 *
 *   in    a module's operations     fast_boundary_module() wraps them all
 *         a callback or a timer     starts with FAST_INSIDE()
 *   out   the next module, a reply  libldb's functions are wrapped below
 *         any other callback        is called through FAST_OUTSIDE()
 *
 * Any other call counts as ours, such as a read of stock's backend for a build.
 */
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
 * Both return the frame to restore. place is a name for fault injection. The
 * outermost entry also calls fast_registry_check().
 */
struct fast_frame fast_boundary_enter(struct fast_watch *watch,
				      const char *place);
struct fast_frame fast_boundary_leave(void);

static inline void fast_boundary_restore(const struct fast_frame *frame)
{
	fast_watch_switch(*frame);
}

/* A declaration: the rest of the block is ours. watch may be NULL. */
#define FAST_INSIDE(watch, place)                               \
	__attribute__((cleanup(fast_boundary_restore), unused)) \
	const struct fast_frame outer_frame =                   \
		fast_boundary_enter(watch, place)

/* The value of a call into code that is not ours. */
#define FAST_OUTSIDE(call)                                                 \
	({                                                                 \
		__attribute__((cleanup(fast_boundary_restore), unused))    \
		const struct fast_frame our_frame = fast_boundary_leave(); \
		call;                                                      \
	})

#define ldb_request(...) FAST_OUTSIDE(ldb_request(__VA_ARGS__))
#define ldb_wait(...) FAST_OUTSIDE(ldb_wait(__VA_ARGS__))
#define ldb_next_init(m) FAST_OUTSIDE(ldb_next_init(m))
#define ldb_next_request(...) FAST_OUTSIDE(ldb_next_request(__VA_ARGS__))
#define ldb_next_start_trans(m) FAST_OUTSIDE(ldb_next_start_trans(m))
#define ldb_next_prepare_commit(m) FAST_OUTSIDE(ldb_next_prepare_commit(m))
#define ldb_next_end_trans(m) FAST_OUTSIDE(ldb_next_end_trans(m))
#define ldb_next_del_trans(m) FAST_OUTSIDE(ldb_next_del_trans(m))
#define ldb_next_read_lock(m) FAST_OUTSIDE(ldb_next_read_lock(m))
#define ldb_next_read_unlock(m) FAST_OUTSIDE(ldb_next_read_unlock(m))
#define ldb_module_done(...) FAST_OUTSIDE(ldb_module_done(__VA_ARGS__))
#define ldb_module_send_entry(...) \
	FAST_OUTSIDE(ldb_module_send_entry(__VA_ARGS__))
#define ldb_module_send_referral(...) \
	FAST_OUTSIDE(ldb_module_send_referral(__VA_ARGS__))

#endif
