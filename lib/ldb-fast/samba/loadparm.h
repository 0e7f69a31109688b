/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Reading the smb.conf that Samba has attached to an ldb_context. */
#ifndef LDB_FAST_SAMBA_LOADPARM_H
#define LDB_FAST_SAMBA_LOADPARM_H

#include "ldb-fast/util/bytes.h"

/* Whether the context has an smb.conf, and we have no way to read it. */
bool fast_loadparm_is_unreadable(struct ldb_context *ldb);

/* These belong to the context. NULL when unset, or when it has no smb.conf. */
const char *fast_stock_setting(struct ldb_context *ldb, const char *name);
const char *fast_stock_cache_directory(struct ldb_context *ldb);
const char *fast_stock_dns_domain(struct ldb_context *ldb);

#endif
