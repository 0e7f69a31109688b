/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/context.h"

#include "ldb-fast/samba/schema.h"

bool fast_context_is_ldap_connection(struct ldb_context *ldb)
{
	return talloc_check_name(talloc_parent(ldb),
				 "struct ldapsrv_connection") != NULL;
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

/* The context is the first field of struct ldb_dn, which the test proves. */
void fast_context_move_dn(struct ldb_dn *dn, struct ldb_context *from,
			  struct ldb_context *to)
{
	struct ldb_context **context = (struct ldb_context **)dn;

	if (dn != NULL && *context == from) {
		*context = to;
	}
}
