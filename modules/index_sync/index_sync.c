/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The last module before stock. It keeps the store in step with writes, and
 * makes sure that stock is never reached under a deferred lock.
 */
#include "modules/modules.h"

#include "ldb-fast/check/budget.h"
#include "ldb-fast/db/lock.h"
#include "ldb-fast/db/sync.h"
#include "ldb-fast/search/search.h"

static struct fast_db *settled(struct ldb_module *module)
{
	struct fast_db *db = ldb_module_get_private(module);

	fast_lock_settle(db->ctx);
	return db;
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_db *db = ldb_module_get_private(module);
	struct fast_search *search = db->search;

	db->search = NULL;
	fast_lock_settle(db->ctx);
	if (search != NULL) {
		fast_search_account(search);
		fast_search_free(search);
	}
	if (!fast_budget_admits(db, req)) {
		return fast_budget_refuse(req);
	}
	/* Its answer is thrown away, so stock must not scan the file for it. */
	if (fast_lock_dooms(db->ctx, req)) {
		req->op.search.scope = LDB_SCOPE_BASE;
	}
	return ldb_next_request(module, req);
}

static int on_write(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_db *db = settled(module);

	if (req->operation == LDB_ADD) {
		fast_sync_touch(db, req->op.add.message->dn);
	} else if (req->operation == LDB_MODIFY) {
		fast_sync_touch(db, req->op.mod.message->dn);
	} else if (req->operation == LDB_DELETE) {
		fast_sync_touch(db, req->op.del.dn);
	} else {
		fast_sync_touch(db, req->op.rename.olddn);
		fast_sync_touch(db, req->op.rename.newdn);
	}
	return ldb_next_request(module, req);
}

static int on_extended(struct ldb_module *module, struct ldb_request *req)
{
	settled(module);
	return ldb_next_request(module, req);
}

static int on_start(struct ldb_module *module)
{
	struct fast_db *db = settled(module);
	int ret = ldb_next_start_trans(module);

	if (ret == LDB_SUCCESS) {
		db->writing = true;
		db->stamped_count = -1;
	}
	return ret;
}

static int finish(struct fast_db *db, int ret, bool committed)
{
	db->writing = false;
	fast_sync_finish(db, committed);
	return ret;
}

/* Stock cancels its transaction when it fails to prepare. */
static int on_prepare(struct ldb_module *module)
{
	struct fast_db *db = ldb_module_get_private(module);
	int ret = LDB_SUCCESS;

	fast_sync_prepare(db);
	ret = ldb_next_prepare_commit(module);
	return ret == LDB_SUCCESS ? ret : finish(db, ret, false);
}

static int on_commit(struct ldb_module *module)
{
	struct fast_db *db = ldb_module_get_private(module);
	int ret = LDB_SUCCESS;

	fast_sync_prepare(db);
	ret = ldb_next_end_trans(module);
	return finish(db, ret, ret == LDB_SUCCESS);
}

static int on_cancel(struct ldb_module *module)
{
	int ret = ldb_next_del_trans(module);

	return finish(ldb_module_get_private(module), ret, false);
}

static int on_lock(struct ldb_module *module)
{
	struct fast_db *db = ldb_module_get_private(module);
	int ret = ldb_next_read_lock(module);

	db->read_locks += ret == LDB_SUCCESS;
	return ret;
}

static int on_unlock(struct ldb_module *module)
{
	struct fast_db *db = ldb_module_get_private(module);

	db->read_locks -= db->read_locks > 0;
	return ldb_next_read_unlock(module);
}

const struct ldb_module_ops fast_index_sync_ops = {
	.name = "fast_index_sync",
	.search = on_search,
	.add = on_write,
	.modify = on_write,
	.del = on_write,
	.rename = on_write,
	.extended = on_extended,
	.start_transaction = on_start,
	.prepare_commit = on_prepare,
	.end_transaction = on_commit,
	.del_transaction = on_cancel,
	.read_lock = on_lock,
	.read_unlock = on_unlock,
};
