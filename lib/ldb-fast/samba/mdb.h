/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The LMDB transactions of stock's mdb backend, from its private state. */
#ifndef LDB_FAST_SAMBA_MDB_H
#define LDB_FAST_SAMBA_MDB_H

#include <ldb_module.h>

struct fast_stock_mdb;

/* It lasts as long as the module. NULL unless its layout is the known one. */
const struct fast_stock_mdb *fast_stock_mdb_of(struct ldb_module *backend);

/*
 * The id of the commit that the backend's read lock shows, or without that
 * lock, of the last commit to reach the file. -1 in a write transaction.
 */
int64_t fast_stock_mdb_commit(const struct fast_stock_mdb *mdb);

/* The id of the latest commit, whatever transaction is open, or -1. */
int64_t fast_stock_mdb_last_commit(const struct fast_stock_mdb *mdb);

#endif
