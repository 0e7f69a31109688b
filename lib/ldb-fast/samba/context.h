/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The ldb contexts of Samba's LDAP and RPC servers. */
#ifndef LDB_FAST_SAMBA_CONTEXT_H
#define LDB_FAST_SAMBA_CONTEXT_H

#include "ldb-fast/util/bytes.h"

#define FAST_SESSION_INFO_OPAQUE "sessionInfo"

/* In a pooled context, the connection's own context that it now works for. */
#define FAST_FRONT_OPAQUE "ldb_fast_front"

/* Whether the LDAP server made it for one client. */
bool fast_context_is_ldap_connection(struct ldb_context *ldb);

/* The same for the RPC server. It can tell only until the context connects. */
bool fast_context_is_rpc_clients(struct ldb_context *ldb);

/*
 * Another context, made as samdb_connect_url() made this one, and not yet
 * connected. NULL on failure, or if the process has opened no DC before.
 */
struct ldb_context *fast_context_like(TALLOC_CTX *mem_ctx,
				      struct ldb_context *ldb);

/*
 * Makes a request of one context another's, whose handlers then parse and
 * compare its DNs. That matters once either has reloaded the schema.
 */
void fast_context_move_request(struct ldb_request *req,
			       struct ldb_context *from,
			       struct ldb_context *to);

#endif
