/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/libldb.h"

#include <dlfcn.h>
#include <stddef.h>

struct fast_stock fast_stock;

static int (*register_redactor)(struct ldb_context *ldb, ldb_redact_fn callback,
				struct ldb_module *module);
static _Atomic size_t redact_offset; /* 0 until it is proved */

struct redact_fields {
	struct ldb_module *module;
	ldb_redact_fn callback;
};

static bool find_backends(void *lib)
{
	struct fast_stock *s = &fast_stock;

	s->backends = dlsym(lib, "ldb_init_module");
	*(void **)&s->tdb_connect = dlsym(lib, "ltdb_connect");
	*(void **)&s->mdb_connect = dlsym(lib, "lmdb_connect");
	*(void **)&s->tdb_open = dlsym(lib, "ltdb_wrap_open");
	*(void **)&s->load_options = dlsym(lib, "ldb_kv_cache_load");
	*(void **)&s->read_dn = dlsym(lib, "ldb_kv_search_dn1");
	*(void **)&s->read_key = dlsym(lib, "ldb_kv_search_key");
	*(void **)&s->key_of = dlsym(lib, "ldb_kv_key_msg");
	return s->tdb_connect != NULL && s->tdb_open != NULL &&
	       s->load_options != NULL && s->read_dn != NULL &&
	       s->read_key != NULL && s->key_of != NULL;
}

static bool find_redaction(void *lib)
{
	void (*mark)(struct ldb_message_element *) = NULL;
	struct ldb_message_element el = {0};

	*(void **)&register_redactor =
		dlsym(lib, "ldb_register_redact_callback");
	*(void **)&mark = dlsym(lib, "ldb_msg_element_mark_inaccessible");
	if (mark != NULL) {
		mark(&el);
	}
	fast_stock.inaccessible = el.flags;
	return register_redactor != NULL && el.flags != 0;
}

const char *fast_stock_find(void)
{
	void *lib = dlopen(LDB_FAST_STOCK_MODULES "/ldb.so", RTLD_NOW);

	if (lib == NULL) {
		return "libldb's backends are not in " LDB_FAST_STOCK_MODULES;
	}
	if (!find_backends(lib)) {
		return "libldb lacks a backend function that this build calls";
	}
	if (!find_redaction(lib)) {
		return "libldb lacks the redaction callback, which came with "
		       "Samba 4.17.7 and 4.18.1";
	}
	return NULL;
}

static int never_called(struct ldb_module *module, struct ldb_request *req,
			struct ldb_message *msg)
{
	(void)module;
	(void)req;
	(void)msg;
	return LDB_ERR_OPERATIONS_ERROR;
}

static bool hides_bits(struct ldb_context *ldb)
{
	struct ldb_val one = fast_text("1");
	struct ldb_message_element el = {
		.flags = fast_stock.inaccessible,
		.name = "bits",
		.num_values = 1,
		.values = &one,
	};
	struct ldb_message msg = {.num_elements = 1, .elements = &el};
	struct ldb_parse_tree tree = {
		.operation = LDB_OP_EXTENDED,
		.u.extended = {.attr = el.name,
			       .rule_id = LDB_OID_COMPARATOR_AND,
			       .value = one},
	};
	bool matched = false;

	ldb_match_msg_error(ldb, &msg, &tree, NULL, LDB_SCOPE_BASE, &matched);
	return !matched;
}

/*
 * Sets the callback on a scratch context, and looks where it went. A failure is
 * not remembered, since it may be for want of memory.
 */
static const char *prove_redact_fields(void)
{
	struct ldb_context *ldb = ldb_init(NULL, NULL);
	struct redact_fields mark = {
		.module = (struct ldb_module *)&redact_offset,
		.callback = never_called,
	};
	const uint8_t *found = NULL;

	if (ldb == NULL) {
		return "there was no memory to examine libldb";
	}
	if (register_redactor(ldb, mark.callback, mark.module) == LDB_SUCCESS) {
		found = memmem(ldb, talloc_get_size(ldb), &mark, sizeof(mark));
	}
	if (found != NULL) {
		fast_stock.hides_bits = hides_bits(ldb);
		redact_offset = (size_t)(found - (const uint8_t *)ldb);
	}
	talloc_free(ldb);
	return found != NULL ? NULL
			     : "the installed libldb keeps its access check "
			       "where this build can't find it";
}

const char *fast_stock_prove(void)
{
	return redact_offset != 0 ? NULL : prove_redact_fields();
}

bool fast_stock_is_head(struct ldb_context *ldb, struct ldb_module **slot)
{
	return (uintptr_t)slot - (uintptr_t)ldb < talloc_get_size(ldb);
}

ldb_redact_fn fast_stock_redactor(struct ldb_context *ldb,
				  struct ldb_module **module)
{
	struct redact_fields fields = {0};

	memcpy(&fields, (const uint8_t *)ldb + redact_offset, sizeof(fields));
	*module = fields.module;
	return fields.callback;
}

void fast_stock_set_redactor(struct ldb_context *ldb, ldb_redact_fn callback)
{
	memcpy((uint8_t *)ldb + redact_offset +
		       offsetof(struct redact_fields, callback),
	       &callback, sizeof(callback));
}
