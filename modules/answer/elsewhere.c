/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Follows ldb_kv_search(), and the keys of ldb_kv_key_msg(). */
#include "modules/answer/elsewhere.h"

#include "ldb-fast/request/forward.h"

#define KEY_PREFIX "GUID="
#define PREFIX_SIZE (sizeof(KEY_PREFIX) - 1)

static bool asks_for_a_guid(const struct ldb_request *req)
{
	const struct ldb_search *search = &req->op.search;

	for (size_t i = 0; req->controls != NULL && req->controls[i]; i++) {
		if (req->controls[i]->critical) {
			return false;
		}
	}
	return search->scope == LDB_SCOPE_SUBTREE && search->base != NULL &&
	       !ldb_dn_has_extended(search->base) && search->tree != NULL &&
	       search->tree->operation == LDB_OP_EQUALITY &&
	       ldb_attr_cmp(search->tree->u.equality.attr, "objectGUID") == 0;
}

/* Whether the base exists, and shows that entries are filed by objectGUID. */
static bool has_base(struct fast_file *file, struct ldb_dn *base)
{
	const char *text = ldb_dn_get_linearized(base);
	struct ldb_message *msg = NULL;
	const struct ldb_val *guid = NULL;
	struct ldb_val key = {0};

	if (text == NULL || file->found_base != NULL) {
		return text != NULL && strcmp(text, file->found_base) == 0;
	}
	if (ldb_dn_is_null(base) ||
	    fast_stock.load_options(file->backend.module) != 0 ||
	    fast_backend_read_dn(file, &file->backend, base, &msg) !=
		    LDB_SUCCESS) {
		return false;
	}
	guid = ldb_msg_find_ldb_val(msg, "objectGUID");
	key = fast_backend_key(msg, &file->backend, msg);
	if (guid != NULL && key.length == PREFIX_SIZE + FAST_GUID_SIZE &&
	    memcmp(key.data, KEY_PREFIX, PREFIX_SIZE) == 0 &&
	    fast_same(*guid,
		      fast_val(key.data + PREFIX_SIZE, FAST_GUID_SIZE))) {
		file->found_base = talloc_strdup(file, text);
	}
	talloc_free(msg);
	return file->found_base != NULL;
}

static bool lacks(const struct fast_file *file, struct ldb_val value)
{
	struct ldb_context *ldb = file->session->ldb;
	const struct ldb_schema_attribute *handler =
		ldb_schema_attribute_by_name(ldb, "objectGUID");
	uint8_t key[PREFIX_SIZE + FAST_GUID_SIZE] = KEY_PREFIX;
	TALLOC_CTX *scratch = talloc_new(NULL);
	struct ldb_message *msg = NULL;
	struct ldb_val guid = {0};
	int ret = LDB_ERR_OPERATIONS_ERROR;

	if (scratch != NULL &&
	    handler->syntax->canonicalise_fn(ldb, scratch, &value, &guid) ==
		    0 &&
	    guid.length == FAST_GUID_SIZE) {
		memcpy(key + PREFIX_SIZE, guid.data, FAST_GUID_SIZE);
		ret = fast_backend_read_key(scratch, &file->backend,
					    fast_val(key, sizeof(key)), &msg);
	}
	talloc_free(scratch);
	return ret == LDB_ERR_NO_SUCH_OBJECT;
}

bool fast_guid_is_elsewhere(struct fast_file *file, struct ldb_request *req)
{
	return file->backend.writing && !file->has_written &&
	       asks_for_a_guid(req) && fast_may_skip_modules(file->session) &&
	       has_base(file, req->op.search.base) &&
	       lacks(file, req->op.search.tree->u.equality.value);
}
