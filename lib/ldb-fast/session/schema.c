/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/session/schema.h"

#include <stdio.h>

#include "ldb-fast/stock/walk.h"

#define NAME_MAX_BYTES 256
#define KNOWN_FLAGS                                        \
	(FAST_SEARCH_FLAG_INDEXED | FAST_SEARCH_FLAG_ANR | \
	 FAST_SEARCH_FLAG_CONFIDENTIAL)

static int visit(const struct fast_backend *backend, const char *dn,
		 fast_entry_fn fn, void *data)
{
	char key[64];
	int len = 0;

	if (dn == NULL) {
		return fast_walk_all(backend, fn, data);
	}
	len = snprintf(key, sizeof(key), "DN=%s", dn);
	return fast_backend_visit(backend, fast_val(key, (size_t)len + 1), fn,
				  data);
}

bool fast_schema_each(const struct fast_file *file, const char *dn,
		      fast_entry_fn fn, void *data)
{
	const struct fast_backend *backend = &file->backend;
	bool ok = false;

	if (!fast_backend_lock(backend)) {
		return false;
	}
	ok = fast_stock.load_options(backend->module) == 0 &&
	     visit(backend, dn, fn, data) == LDB_SUCCESS;
	fast_backend_unlock(backend);
	return ok;
}

/* Gives the attribute's name, or NULL if the entry defines none. */
static const struct ldb_val *fact_of(const struct ldb_message *msg,
				     struct fast_fact *fact)
{
	*fact = (struct fast_fact){
		.search_flags = (uint32_t)ldb_msg_find_attr_as_int64(
					msg, "searchFlags", 0) &
				KNOWN_FLAGS,
		.link_id =
			(uint32_t)ldb_msg_find_attr_as_int64(msg, "linkID", 0),
	};
	return ldb_msg_find_element(msg, "attributeID") == NULL
		       ? NULL
		       : ldb_msg_find_ldb_val(msg, "lDAPDisplayName");
}

uint64_t fast_schema_entry_fingerprint(const struct ldb_message *msg)
{
	struct fast_fact fact = {0};
	const struct ldb_val *name = msg == NULL ? NULL : fact_of(msg, &fact);
	uint8_t upper[NAME_MAX_BYTES];

	if (name == NULL || name->length > sizeof(upper) ||
	    (fact.search_flags == 0 && fact.link_id == 0)) {
		return 0;
	}
	fast_put_upper(upper, *name);
	return fast_hash(upper, name->length,
			 fast_hash(&fact, sizeof(fact), 0));
}

static bool read_fact(void *data, struct ldb_message *msg)
{
	struct fast_schema *schema = data;
	struct fast_fact read = {0};
	const struct ldb_val *name = fact_of(msg, &read);
	struct fast_fact *fact = NULL;
	uint8_t upper[NAME_MAX_BYTES];

	if (name == NULL) {
		return true;
	}
	if (name->length > sizeof(upper)) {
		return false;
	}
	fast_put_upper(upper, *name);
	fact = fast_table_find(&schema->facts, upper, name->length);
	if (fact == NULL) {
		fact = fast_table_add(&schema->facts, upper, name->length,
				      sizeof(*fact));
	}
	if (fact == NULL) {
		return false;
	}
	/* A defunct attribute can share its name with a live one. */
	fact->search_flags |= read.search_flags;
	fact->link_id = FAST_MAX(fact->link_id, read.link_id);
	schema->fingerprint += fast_schema_entry_fingerprint(msg);
	return true;
}

bool fast_schema_read(struct fast_session *session, struct fast_schema *schema)
{
	*schema = (struct fast_schema){0};
	return fast_schema_each(session->schema_file, NULL, read_fact, schema);
}

bool fast_schema_fingerprint(struct fast_session *session,
			     const struct fast_stamp *stamp,
			     uint64_t *fingerprint)
{
	struct fast_file *file = session->schema_file;
	const uint64_t state = fast_hash(stamp, sizeof(*stamp), 0);

	if (file->fingerprinted_stamp != state) {
		struct fast_schema schema;
		bool ok = fast_schema_read(session, &schema);

		fast_table_free(&schema.facts);
		if (!ok) {
			return false;
		}
		file->fingerprinted_stamp = state;
		file->schema_fingerprint = schema.fingerprint;
	}
	*fingerprint = file->schema_fingerprint;
	return true;
}
