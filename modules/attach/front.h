/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The only module of a client's own context. It hands each request to the
 * context that the client has leased: see pool.h.
 */
#ifndef LDB_FAST_MODULES_ATTACH_FRONT_H
#define LDB_FAST_MODULES_ATTACH_FRONT_H

#include <ldb_module.h>

/*
 * Takes a backend's arguments. LDB_ERR_UNAVAILABLE if the context is not a
 * client's or can't have a lease, and is to connect as any other does.
 */
int fast_front_connect(struct ldb_context *ldb, const char *path,
		       const char *const *options, struct ldb_module **head);

#endif
