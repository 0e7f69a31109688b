/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Holds back the read lock until stock is read: see session/lock.h. */
#include "modules/modules.h"

#include "ldb-fast/maintain/upkeep.h"
#include "ldb-fast/pin/reads.h"

static struct fast_lock *lock_of(struct ldb_module *module)
{
	const struct fast_session *session = ldb_module_get_private(module);

	return session->lock;
}

static int on_lock(struct ldb_module *module)
{
	return fast_lock_take(lock_of(module));
}

static int on_unlock(struct ldb_module *module)
{
	struct fast_session *session = ldb_module_get_private(module);

	if (fast_lock_depth(session->lock) == 1) {
		fast_upkeep_before_unlock(session);
		session->stack.starting = false;
	}
	return fast_lock_release(session->lock);
}

/* The partition module reads its metadata file for these. */
static int on_extended(struct ldb_module *module, struct ldb_request *req)
{
	const struct fast_session *session = ldb_module_get_private(module);

	fast_lock_acquire(session->lock);
	fast_reads_note_stock(session->files);
	return ldb_next_request(module, req);
}

static int on_start(struct ldb_module *module)
{
	fast_lock_acquire(lock_of(module));
	return ldb_next_start_trans(module);
}

const struct ldb_module_ops fast_lazy_lock_ops = {
	.name = "fast_lazy_lock",
	.extended = on_extended,
	.start_transaction = on_start,
	.read_lock = on_lock,
	.read_unlock = on_unlock,
};
