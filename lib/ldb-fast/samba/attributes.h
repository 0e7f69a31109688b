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

/* Whether attrs names a secret that encrypted_secrets would decrypt. */
bool fast_asks_for_secrets(struct ldb_context *ldb, const char *const *attrs);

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
	const char *source;    /* read in its place; may be NULL */
	const char *extras[2]; /* read as well; may be NULL */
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
	/* Those of a logon come last. */
	FAST_KEY_VERSION_NUMBER,
	FAST_RESULTANT_PSO,
	FAST_ACCOUNT_CONTROL_COMPUTED,
	FAST_PASSWORD_EXPIRY_COMPUTED,
	FAST_RECIPES
};

extern const struct fast_recipe fast_recipes[FAST_RECIPES];

/* One of fast_recipes, or NULL for any other attribute. */
const struct fast_recipe *fast_recipe_find(const char *name);

static inline bool fast_recipe_is_for_logon(const struct fast_recipe *recipe)
{
	return recipe >= &fast_recipes[FAST_KEY_VERSION_NUMBER];
}

/* Whether only Samba's own module can construct it. */
bool fast_only_samba_constructs(const char *name);

/* Whether it names such an attribute, or one of a logon's. */
bool fast_asks_samba_to_construct(const char *const *attrs);

/* Whether it names one that the descriptor or the acl module works on. */
bool fast_asks_about_rights(const char *const *attrs);

/* Whether a name has an option, such as ";range=0-1499". */
bool fast_asks_for_range(const char *const *attrs);

#endif
