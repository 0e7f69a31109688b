/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* What Samba's schema says of attributes that hold DNs, and its parser. */
#ifndef LDB_FAST_SAMBA_DN_SYNTAX_H
#define LDB_FAST_SAMBA_DN_SYNTAX_H

#include "ldb-fast/samba/schema.h"

/* Of a stored link's RMD_FLAGS. */
#define FAST_LINK_REMOVED 1U
#define FAST_LINK_HIDDEN 2U

struct fast_dn_syntax {
	const char *oid;
	bool is_bare;	 /* no binary or string part comes before the DN */
	bool is_or_name; /* which is never given in extended form */
	bool is_link;
	bool is_one_way; /* so a rename of the target leaves its text behind */
	bool may_hide;	 /* a backlink that only some classes allow */
};

/* Whether this schema is laid out as expected. Ask before the rest. */
bool fast_dn_syntaxes_are_known(struct fast_schema_tag *tag);

/* As fast_dsdb_attribute(), and quicker. */
const struct ldb_schema_attribute *
fast_dsdb_handler(struct fast_schema_tag *tag, const char *name);

/* Whether the schema has it, as neither constructed nor confidential. */
bool fast_dsdb_is_stored_openly(struct fast_schema_tag *tag, const char *name);

/* False unless the schema has the attribute, and its values hold DNs. */
bool fast_dn_syntax_of(struct fast_schema_tag *tag, const char *name,
		       struct fast_dn_syntax *syntax);

/* The head of Samba's struct dsdb_dn. */
struct fast_dsdb_dn {
	struct ldb_dn *dn;
};

/* The DN inside is not validated. NULL on failure. */
struct fast_dsdb_dn *fast_dsdb_dn_parse(TALLOC_CTX *mem_ctx,
					struct ldb_context *ldb,
					const struct ldb_val *value,
					const struct fast_dn_syntax *syntax);

#define FAST_DN_PLAIN (-1)

/*
 * form is FAST_DN_PLAIN, or the type of an extended DN control. NULL on
 * failure.
 */
char *fast_dsdb_dn_text(TALLOC_CTX *mem_ctx, struct fast_dsdb_dn *dn, int form);

#endif
