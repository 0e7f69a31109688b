/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/mdb.h"

#include <lmdb.h>
#include <unistd.h>

/* Laid out as struct lmdb_private is, in every series that we know. */
struct fast_stock_mdb {
	struct ldb_context *ldb;
	MDB_env *env;
	void *write_transactions;
	void *metadata;
	int error;
	MDB_txn *read_transaction;
	pid_t pid;
};

static void note_child(const void *child, int depth, int max_depth,
		       int is_reference, void *data)
{
	const struct fast_stock_mdb **found = data;

	if (is_reference == 0 &&
	    talloc_check_name(child, "struct lmdb_private") != NULL) {
		*found = child;
	}
}

const struct fast_stock_mdb *fast_stock_mdb_of(struct ldb_module *backend)
{
	const struct fast_stock_mdb *mdb = NULL;

	talloc_report_depth_cb(ldb_module_get_private(backend), 0, 1,
			       note_child, (void *)&mdb);
	if (mdb == NULL || talloc_get_size(mdb) != sizeof(*mdb) ||
	    mdb->ldb != ldb_module_get_ctx(backend) || mdb->pid != getpid() ||
	    mdb->env == NULL || mdb->write_transactions != NULL ||
	    mdb->read_transaction != NULL) {
		return NULL;
	}
	return mdb;
}

int64_t fast_stock_mdb_last_commit(const struct fast_stock_mdb *mdb)
{
	MDB_envinfo info;

	return mdb_env_info(mdb->env, &info) == 0 ? (int64_t)info.me_last_txnid
						  : -1;
}

int64_t fast_stock_mdb_commit(const struct fast_stock_mdb *mdb)
{
	if (mdb->write_transactions != NULL) {
		return -1;
	}
	if (mdb->read_transaction != NULL) {
		return (int64_t)mdb_txn_id(mdb->read_transaction);
	}
	return fast_stock_mdb_last_commit(mdb);
}
