/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/attributes.h"

#include <ldb_module.h>

/* DSDB_SECRET_ATTRIBUTES, which is the same in every series that we know. */
static const char *const dc_secrets[] = {
	"clearTextPassword",
	"currentValue",
	"dBCSPwd",
	"initialAuthIncoming",
	"initialAuthOutgoing",
	"lmPwdHistory",
	"msDS-ExecuteScriptPassword",
	"ntPwdHistory",
	"pekList",
	"priorValue",
	"supplementalCredentials",
	"trustAuthIncoming",
	"trustAuthOutgoing",
	"unicodePwd",
	NULL,
};

/* Samba lists these with the others, but they belong to secrets.ldb. */
static const char *const file_secrets[] = {"secret", "priorSecret", NULL};

/* Secret on some DCs, or in SSSD's files. userPKCS12 holds private keys. */
static const char *const other_secrets[] = {"userPassword", "unixUserPassword",
					    "cachedPassword", "userPKCS12",
					    NULL};

const char *const fast_never_returned[] = {"parentGUID",
					   "msDS-KeyVersionNumber", NULL};

const char *const fast_renamed_in_filters[] = {"createTimeStamp",
					       "modifyTimeStamp", NULL};

const struct fast_recipe fast_recipes[FAST_RECIPES] = {
	[FAST_CANONICAL_NAME] = {.name = "canonicalName"},
	[FAST_CREATE_TIME_STAMP] = {.name = "createTimeStamp",
				    .source = "whenCreated"},
	[FAST_MODIFY_TIME_STAMP] = {.name = "modifyTimeStamp",
				    .source = "whenChanged"},
	[FAST_PARENT_GUID] = {.name = "parentGUID", .source = "objectGUID"},
	[FAST_PRIMARY_GROUP_TOKEN] = {"primaryGroupToken",
				      "objectClass",
				      {"objectSid"},
				      false},
	[FAST_STRUCTURAL_OBJECT_CLASS] = {.name = "structuralObjectClass",
					  .source = "objectClass"},
	[FAST_TOKEN_GROUPS] = {"tokenGroups",
			       "primaryGroupID",
			       {"objectSid"},
			       true},
	[FAST_TOKEN_GROUPS_GLOBAL_AND_UNIVERSAL] =
		{"tokenGroupsGlobalAndUniversal",
		 "primaryGroupID",
		 {"objectSid"},
		 true},
	[FAST_TOKEN_GROUPS_NO_GC_ACCEPTABLE] = {"tokenGroupsNoGCAcceptable",
						"primaryGroupID",
						{"objectSid"},
						true},
	[FAST_KEY_VERSION_NUMBER] = {.name = "msDS-KeyVersionNumber",
				     .source = "replPropertyMetaData"},
	[FAST_RESULTANT_PSO] = {.name = "msDS-ResultantPSO",
				.source = "objectClass"},
	[FAST_ACCOUNT_CONTROL_COMPUTED] = {"msDS-User-Account-Control-Computed",
					   "userAccountControl",
					   {"pwdLastSet", "lockoutTime"},
					   false},
	[FAST_PASSWORD_EXPIRY_COMPUTED] =
		{"msDS-UserPasswordExpiryTimeComputed",
		 "userAccountControl",
		 {"pwdLastSet"},
		 false},
};

/* Samba gives libldb its secrets' names, to keep their values out of logs. */
static const char *const *running_secrets(struct ldb_context *ldb)
{
	const char *const *names =
		ldb_get_opaque(ldb, LDB_SECRET_ATTRIBUTE_LIST_OPAQUE);

	return names != NULL ? names : dc_secrets;
}

bool fast_secrets_each(struct ldb_context *ldb, fast_attribute_fn fn,
		       void *data)
{
	const char *const *lists[] = {dc_secrets, file_secrets, other_secrets,
				      running_secrets(ldb)};

	for (size_t i = 0; i < FAST_ARRAY_SIZE(lists); i++) {
		for (const char *const *name = lists[i]; *name != NULL;
		     name++) {
			if (!fn(data, *name)) {
				return false;
			}
		}
	}
	return true;
}

static bool is_among(const char *const *names, const char *name)
{
	for (; *names != NULL; names++) {
		if (((name[0] ^ **names) & ~0x20) == 0 &&
		    strcasecmp(name, *names) == 0) {
			return true;
		}
	}
	return false;
}

bool fast_asks_for_secrets(struct ldb_context *ldb, const char *const *attrs)
{
	const char *const *running = NULL;

	for (; attrs != NULL && *attrs != NULL; attrs++) {
		running = running != NULL ? running : running_secrets(ldb);
		if (is_among(running, *attrs)) {
			return true;
		}
	}
	return false;
}

uint64_t fast_new_secrets_hash(struct ldb_context *ldb)
{
	const char *const *name = running_secrets(ldb);
	uint64_t hash = 0;

	for (; *name != NULL; name++) {
		if (!ldb_attr_in_list(dc_secrets, *name) &&
		    !ldb_attr_in_list(file_secrets, *name)) {
			hash += fast_hash(*name, strlen(*name), 0);
		}
	}
	return hash;
}

bool fast_withheld_each(struct ldb_context *ldb, fast_attribute_fn fn,
			void *data)
{
	const char *const *name = running_secrets(ldb);

	for (; *name != NULL; name++) {
		if (!ldb_attr_in_list(file_secrets, *name) &&
		    !fn(data, *name)) {
			return false;
		}
	}
	return fn(data, "replPropertyMetaData");
}

const struct fast_recipe *fast_recipe_find(const char *name)
{
	for (size_t i = 0; i < FAST_RECIPES; i++) {
		const char *known = fast_recipes[i].name;

		if ((name[0] | 0x20) == known[0] &&
		    strcasecmp(name, known) == 0) {
			return &fast_recipes[i];
		}
	}
	return NULL;
}

bool fast_only_samba_constructs(const char *name)
{
	static const char *const names[] = {"msDS-isRODC",
					    "msDS-ManagedPassword",
					    "subSchemaSubEntry", NULL};

	return is_among(names, name);
}

bool fast_asks_samba_to_construct(const char *const *attrs)
{
	for (; attrs != NULL && *attrs != NULL; attrs++) {
		const struct fast_recipe *recipe = fast_recipe_find(*attrs);

		if (recipe != NULL ? fast_recipe_is_for_logon(recipe)
				   : fast_only_samba_constructs(*attrs)) {
			return true;
		}
	}
	return false;
}

bool fast_asks_about_rights(const char *const *attrs)
{
	for (; attrs != NULL && *attrs != NULL; attrs++) {
		if (strncasecmp(*attrs, "allowed", strlen("allowed")) == 0 ||
		    strcasecmp(*attrs, "sDRightsEffective") == 0 ||
		    strcasecmp(*attrs, "nTSecurityDescriptor") == 0) {
			return true;
		}
	}
	return false;
}

bool fast_asks_for_range(const char *const *attrs)
{
	for (; attrs != NULL && *attrs != NULL; attrs++) {
		if (strchr(*attrs, ';') != NULL) {
			return true;
		}
	}
	return false;
}
