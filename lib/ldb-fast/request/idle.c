/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/request/idle.h"

#include "ldb-fast/samba/attributes.h"

/* rdn_name refuses a base whose first value is empty. */
static bool has_first_value(struct ldb_dn *base)
{
	const char *text = ldb_dn_get_linearized(base);
	const char *equals = text == NULL ? NULL : strchr(text, '=');

	return equals != NULL && strchr(" \",+;", equals[1]) == NULL;
}

struct ldb_module *fast_idle_below_aclread(const struct fast_session *session,
					   struct ldb_request *req)
{
	const char *const *attrs = req->op.search.attrs;

	if (!fast_can(session, FAST_CAN_SKIP_IDLE) ||
	    !has_first_value(req->op.search.base) ||
	    fast_asks_for_secrets(session->ldb, attrs) ||
	    fast_asks_samba_to_construct(attrs)) {
		return session->stack.tap;
	}
	return session->stack.encrypted_secrets;
}
