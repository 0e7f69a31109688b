/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/access/redact.h"

#include "ldb-fast/access/stub.h"

enum fast_redaction fast_redaction_of(const struct fast_session *session,
				      struct ldb_request *req)
{
	struct ldb_module *module = NULL;

	if (fast_stock_redactor(session->ldb, &module) == NULL) {
		/* Without its callback, aclread still drops entries. */
		return ldb_request_get_control(req, FAST_OID_ACL_READ) == NULL
			       ? FAST_REDACTION_NONE
			       : FAST_REDACTION_UNKNOWN;
	}
	if (!session->stack.is_dc || module == NULL ||
	    strcmp(ldb_module_get_name(module), "aclread") != 0) {
		return FAST_REDACTION_UNKNOWN;
	}
	return ldb_request_get_control(req, FAST_OID_ACL_READ) == NULL
		       ? FAST_REDACTION_NONE
		       : FAST_REDACTION_ACLREAD;
}

bool fast_redact(struct ldb_request *req, const struct fast_row *row,
		 const struct fast_name *attrs, unsigned count,
		 uint64_t *hidden)
{
	struct ldb_context *ldb = row->snapshot->backend->ldb;
	struct ldb_module *module = NULL;
	ldb_redact_fn redact = fast_stock_redactor(ldb, &module);
	struct ldb_message *msg = fast_stub_new(req, row, count);
	bool ok = false;

	*hidden = 0;
	if (msg == NULL) {
		return false;
	}
	for (unsigned i = 0; i < count; i++) {
		const char *name = attrs[i].text;

		if (ldb_msg_find_element(msg, name) == NULL) {
			fast_stub_add(msg, name);
		}
	}
	msg->dn = ldb_dn_from_ldb_val(msg, ldb, &row->dn);
	ok = msg->dn != NULL && redact(module, req, msg) == LDB_SUCCESS;
	for (unsigned i = 0; ok && i < count; i++) {
		if (fast_is_inaccessible(
			    ldb_msg_find_element(msg, attrs[i].text))) {
			*hidden |= UINT64_C(1) << i;
		}
	}
	talloc_free(msg);
	return ok;
}
