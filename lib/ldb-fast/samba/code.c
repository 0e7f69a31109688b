/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/code.h"

#include <inttypes.h>
#include <stdio.h>

#include "ldb-fast/samba/image.h"
#include "ldb-fast/samba/release.h"

static const struct {
	const char *code;
	const char *package;
} reviewed[] = {
#include "ldb-fast/samba/reviewed.inc"
};

/* Their files are named differently in each series, so a symbol finds each. */
static const char *const libraries[] = {
	"ldb_match_msg_error",		     /* libldb */
	"ldb_register_samba_matching_rules", /* libldbsamba */
	"dsdb_module_search_dn",	     /* libdsdb-module */
	"dsdb_search_dn",		     /* libsamdb-common */
	"samdb_connect",		     /* libsamdb */
	"sec_access_check_ds",		     /* libsamba-security */
};

static bool add_backends(uint64_t *hash)
{
	const struct fast_stock *stock = &fast_stock;

	return fast_image_hash(stock->backends, hash) &&
	       fast_image_hash(*(void *const *)&stock->read_key, hash) &&
	       fast_image_hash(*(void *const *)&stock->tdb_connect, hash) &&
	       (stock->mdb_connect == NULL ||
		fast_image_hash(*(void *const *)&stock->mdb_connect, hash));
}

/* In the libraries that the modules are linked to. NULL if none has it. */
static const void *find_symbol(struct ldb_module *at,
			       const struct ldb_module *end, const char *name)
{
	const void *symbol = NULL;

	for (; symbol == NULL && at != end; at = ldb_module_next(at)) {
		symbol = fast_image_symbol(ldb_module_get_ops(at), name);
	}
	return symbol;
}

/* 0 on failure. */
static uint64_t hash_build(struct ldb_module *head,
			   const struct ldb_module *end)
{
	uint64_t hash = 0;
	bool ok = add_backends(&hash);

	for (size_t i = 0; ok && i < FAST_ARRAY_SIZE(libraries); i++) {
		ok = fast_image_hash(find_symbol(head, end, libraries[i]),
				     &hash);
	}
	for (struct ldb_module *at = head; ok && at != end;
	     at = ldb_module_next(at)) {
		ok = fast_image_hash(ldb_module_get_ops(at), &hash);
	}
	return ok ? hash : 0;
}

struct fast_code fast_code_of_build(struct ldb_module *head,
				    const struct ldb_module *end)
{
	/* libldb registers a name once, and never unloads a module. */
	static _Atomic uint64_t hash;
	struct fast_code code = {0};

	if (hash == 0 && head != NULL) {
		hash = hash_build(head, end);
	}
	if (hash != 0) {
		(void)snprintf(code.name, sizeof(code.name),
			       "build:%016" PRIx64, (uint64_t)hash);
	}
	return code;
}

struct fast_code fast_code_of_series(void)
{
	struct fast_code code;

	(void)snprintf(code.name, sizeof(code.name), "series:%s",
		       fast_release.series);
	return code;
}

const char *fast_code_reviewed(const struct fast_code *code)
{
	for (size_t i = 0; i < FAST_ARRAY_SIZE(reviewed); i++) {
		if (strcmp(reviewed[i].code, code->name) == 0) {
			return reviewed[i].package;
		}
	}
	return NULL;
}
