/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The attributes that Samba keeps secret, withholds or constructs. */
#ifndef LDB_FAST_SAMBA_ATTRIBUTES_H
#define LDB_FAST_SAMBA_ATTRIBUTES_H

#include "ldb-fast/util/bytes.h"

/* The name lasts as long as the process. Returning false stops the walk. */
typedef bool (*fast_attribute_fn)(void *data, const char *name);

/*
 * Walks every attribute that may hold a secret: those that the running Samba
 * lists, and those of the releases that we know. A name may come twice.
 */
bool fast_secrets_each(struct ldb_context *ldb, fast_attribute_fn fn,
		       void *data);

/* A hash of the secrets that only the running Samba lists; 0 if none. */
uint64_t fast_new_secrets_hash(struct ldb_context *ldb);

/*
 * Walks what the operational module returns only when it is asked for by name,
 * apart from the security descriptor, which a control can ask for too.
 */
bool fast_withheld_each(struct ldb_context *ldb, fast_attribute_fn fn,
			void *data);

/* The stored attributes that it never returns. NULL ends the list. */
extern const char *const fast_never_returned[];

/* The constructed attributes that it lets a filter test, by their sources. */
extern const char *const fast_renamed_in_filters[];

/* How it constructs an attribute. */
struct fast_recipe {
	const char *name;
	const char *source; /* read in its place; may be NULL */
	const char *extra;  /* read as well; may be NULL */
	bool base_only;
};

/* Those that ldb-fast can construct too. */
enum fast_recipe_id {
	FAST_CANONICAL_NAME,
	FAST_CREATE_TIME_STAMP,
	FAST_MODIFY_TIME_STAMP,
	FAST_PARENT_GUID,
	FAST_PRIMARY_GROUP_TOKEN,
	FAST_STRUCTURAL_OBJECT_CLASS,
	FAST_TOKEN_GROUPS,
	FAST_TOKEN_GROUPS_GLOBAL_AND_UNIVERSAL,
	FAST_TOKEN_GROUPS_NO_GC_ACCEPTABLE,
	FAST_RECIPES
};

extern const struct fast_recipe fast_recipes[FAST_RECIPES];

/* One of fast_recipes, or NULL for any other attribute. */
const struct fast_recipe *fast_recipe_find(const char *name);

/* Whether it names an attribute that only Samba's own module can construct. */
bool fast_asks_samba_to_construct(const char *const *attrs);

#endif
