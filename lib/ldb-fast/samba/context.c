/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/context.h"

#include "ldb-fast/samba/schema.h"

bool fast_context_is_ldap_connection(struct ldb_context *ldb)
{
	return talloc_check_name(talloc_parent(ldb),
				 "struct ldapsrv_connection") != NULL;
}

bool fast_context_is_rpc_clients(struct ldb_context *ldb)
{
	static const char *const owners[] = {
		"struct dcesrv_", /* any call: NETLOGON opens one for each */
		"struct samr_connect_state",
		"struct lsa_policy_state",
		"struct drsuapi_bind_state",
	};
	const void *owner = talloc_parent(ldb);
	const void *session = ldb_get_opaque(ldb, FAST_SESSION_INFO_OPAQUE);

	/* The server makes a copy of the session for each such context. */
	if (owner == NULL || talloc_parent(session) != owner) {
		return false;
	}
	for (size_t i = 0; i < FAST_ARRAY_SIZE(owners); i++) {
		if (fast_starts_with(talloc_get_name(owner), owners[i])) {
			return true;
		}
	}
	return false;
}

struct ldb_context *fast_context_like(TALLOC_CTX *mem_ctx,
				      struct ldb_context *ldb)
{
	struct ldb_context *(*init)(
		TALLOC_CTX * mem_ctx, struct tevent_context * ev,
		void *loadparm, void *session_info, void *credentials) = NULL;
	int (*use_global_schema)(struct ldb_context * ldb) = NULL;
	struct ldb_context *other = NULL;

	*(void **)&init = fast_dsdb_symbol("samba_ldb_init");
	*(void **)&use_global_schema =
		fast_dsdb_symbol("dsdb_set_global_schema");
	if (init == NULL || use_global_schema == NULL) {
		return NULL;
	}
	other = init(mem_ctx, ldb_get_event_context(ldb),
		     ldb_get_opaque(ldb, "loadparm"),
		     ldb_get_opaque(ldb, FAST_SESSION_INFO_OPAQUE), NULL);
	if (other != NULL && use_global_schema(other) != LDB_SUCCESS) {
		TALLOC_FREE(other);
	}
	return other;
}

/* The start of struct ldb_handle. */
struct handle {
	int status;
	enum ldb_state state;
	struct ldb_context *ldb;
};

/* The context is the first field of struct ldb_dn. */
static void move_dn(struct ldb_dn *dn, struct ldb_context *from,
		    struct ldb_context *to)
{
	struct ldb_context **context = (struct ldb_context **)dn;

	if (dn != NULL && *context == from) {
		*context = to;
	}
}

void fast_context_move_request(struct ldb_request *req,
			       struct ldb_context *from, struct ldb_context *to)
{
	struct handle *handle = (struct handle *)req->handle;

	if (handle->ldb == from) {
		handle->ldb = to;
	}
	switch (req->operation) {
	case LDB_SEARCH:
		move_dn(req->op.search.base, from, to);
		break;
	case LDB_ADD:
		move_dn(req->op.add.message->dn, from, to);
		break;
	case LDB_MODIFY:
		move_dn(req->op.mod.message->dn, from, to);
		break;
	case LDB_DELETE:
		move_dn(req->op.del.dn, from, to);
		break;
	case LDB_RENAME:
		move_dn(req->op.rename.olddn, from, to);
		move_dn(req->op.rename.newdn, from, to);
		break;
	default:
		break;
	}
}
