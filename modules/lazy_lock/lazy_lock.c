/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Holds back the read lock until stock is read: see db/lock.h. */
#include "modules/modules.h"

#include "ldb-fast/db/lock.h"

static int on_lock(struct ldb_module *module)
{
	return fast_lock_take(ldb_module_get_private(module));
}

static int on_unlock(struct ldb_module *module)
{
	return fast_lock_release(ldb_module_get_private(module));
}

/* The partition module reads its metadata file for these. */
static int on_extended(struct ldb_module *module, struct ldb_request *req)
{
	fast_lock_settle(ldb_module_get_private(module));
	return ldb_next_request(module, req);
}

static int on_start(struct ldb_module *module)
{
	fast_lock_settle(ldb_module_get_private(module));
	return ldb_next_start_trans(module);
}

const struct ldb_module_ops fast_lazy_lock_ops = {
	.name = "fast_lazy_lock",
	.extended = on_extended,
	.start_transaction = on_start,
	.read_lock = on_lock,
	.read_unlock = on_unlock,
};
