/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/schema.h"

#include <dlfcn.h>
#include <pthread.h>

#define REFRESH_OPAQUE "dsdb_schema_refresh_fn"

static pthread_mutex_t tags_lock = PTHREAD_MUTEX_INITIALIZER;
static struct fast_schema_tag *tags;
static uint64_t last_serial;

static struct dsdb_schema *(*_Atomic get_schema)(struct ldb_context *ldb,
						 TALLOC_CTX *reference_ctx);
static _Atomic ldb_attribute_handler_override_fn_t get_handler;
static void *_Atomic library;

/* The refresh function is schema_load's, which links the library with both. */
static bool find_functions(struct ldb_context *ldb)
{
	void *refresh = NULL;
	void *module = NULL;
	Dl_info info = {0};

	if (get_schema != NULL) {
		return get_handler != NULL;
	}
	refresh = ldb_get_opaque(ldb, REFRESH_OPAQUE);
	if (refresh == NULL || dladdr(refresh, &info) == 0) {
		return false;
	}
	module = dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD);
	if (module == NULL) {
		return false;
	}
	library = module;
	get_handler = dlsym(module, "dsdb_attribute_handler_override");
	get_schema = dlsym(module, "dsdb_get_schema");
	return get_schema != NULL && get_handler != NULL;
}

void *fast_dsdb_symbol(const char *name)
{
	return library == NULL ? NULL : dlsym(library, name);
}

struct dsdb_schema *fast_dsdb_schema(struct ldb_context *ldb)
{
	struct dsdb_schema *schema = NULL;
	void *refresh = NULL;

	if (!find_functions(ldb)) {
		return NULL;
	}
	if (ldb_get_opaque(ldb, "dsdb_use_global_schema") == NULL) {
		return talloc_check_name(ldb_get_opaque(ldb, "dsdb_schema"),
					 "struct dsdb_schema");
	}
	refresh = ldb_get_opaque(ldb, REFRESH_OPAQUE);
	if (refresh == NULL) {
		return get_schema(ldb, NULL);
	}
	/* Setting an opaque that exists allocates nothing, and can't fail. */
	ldb_set_opaque(ldb, REFRESH_OPAQUE, NULL);
	schema = get_schema(ldb, NULL);
	ldb_set_opaque(ldb, REFRESH_OPAQUE, refresh);
	return schema;
}

static int unlist(struct fast_schema_tag *tag)
{
	struct fast_schema_tag **at = &tags;

	pthread_mutex_lock(&tags_lock);
	while (*at != tag) {
		at = &(*at)->next;
	}
	*at = tag->next;
	pthread_mutex_unlock(&tags_lock);
	return 0;
}

static struct fast_schema_tag *find_or_add_tag(struct dsdb_schema *schema)
{
	struct fast_schema_tag *tag = tags;

	while (tag != NULL && tag->schema != schema) {
		tag = tag->next;
	}
	if (tag != NULL) {
		return tag;
	}
	tag = talloc(schema, struct fast_schema_tag);
	if (tag != NULL) {
		*tag = (struct fast_schema_tag){.serial = ++last_serial,
						.next = tags,
						.schema = schema};
		tags = tag;
		talloc_set_destructor(tag, unlist);
	}
	return tag;
}

struct fast_schema_tag *fast_dsdb_schema_tag(struct dsdb_schema *schema)
{
	struct fast_schema_tag *tag = NULL;

	if (schema != NULL) {
		pthread_mutex_lock(&tags_lock);
		tag = find_or_add_tag(schema);
		pthread_mutex_unlock(&tags_lock);
	}
	return tag;
}

const struct ldb_schema_attribute *
fast_dsdb_attribute(struct ldb_context *ldb, struct dsdb_schema *schema,
		    const char *name)
{
	return schema == NULL ? NULL : get_handler(ldb, schema, name);
}
