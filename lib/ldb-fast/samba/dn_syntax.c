/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/dn_syntax.h"

#include <stdatomic.h>

#include "ldb-fast/util/attrs.h"

#define OR_NAME_OID "1.2.840.113556.1.4.1221"
#define MEMBER_OF_LINK_ID 3
#define SYSTEM_FLAG_CONSTRUCTED 4U

enum dn_format {
	NORMAL_DN,
	BINARY_DN,
	STRING_DN,
	NO_DN
};

struct syntax_head {
	const char *name;
	const char *oid;
};

struct attribute_tail {
	const struct syntax_head *syntax;
	const struct ldb_schema_attribute *handler;
};

/* struct dsdb_attribute, with names for the members that we read. */
struct fast_dsdb_attribute {
	const void *before_name[3];
	const char *name;
	const void *before_numbers;
	uint32_t numbers[15];
	uint32_t search_flags;
	uint32_t system_flags;
	bool is_in_catalog;
	uint32_t link_id;
	const void *syntax_oid;
	uint32_t syntax_numbers[2];
	const void *before_flags[5];
	uint32_t flags[2];
	const void *before_booleans[6];
	bool booleans[3];
	bool is_one_way;
};

/* What follows it until Samba 4.18, and from 4.19. */
struct old_attribute {
	uint8_t head[offsetof(struct fast_dsdb_attribute, is_one_way) + 1];
	enum dn_format format;
	struct attribute_tail tail;
};

struct new_attribute {
	uint8_t head[offsetof(struct fast_dsdb_attribute, is_one_way) + 1];
	bool may_hide;
	enum dn_format format;
	struct attribute_tail tail;
};

static struct {
	const struct fast_dsdb_attribute *(*by_name)(
		const struct dsdb_schema *schema, const char *name);
	struct fast_dsdb_dn *(*parse)(TALLOC_CTX *mem_ctx,
				      struct ldb_context *ldb,
				      const struct ldb_val *value,
				      const char *oid);
	char *(*plain)(TALLOC_CTX *mem_ctx, struct fast_dsdb_dn *dn);
	char *(*extended)(TALLOC_CTX *mem_ctx, struct fast_dsdb_dn *dn,
			  int type);
	bool is_new;
} samba;

static const struct attribute_tail *
tail_of(const struct fast_dsdb_attribute *attribute)
{
	return samba.is_new ? &((const struct new_attribute *)attribute)->tail
			    : &((const struct old_attribute *)attribute)->tail;
}

static bool find_functions(void)
{
	*(void **)&samba.by_name =
		fast_dsdb_symbol("dsdb_attribute_by_lDAPDisplayName");
	*(void **)&samba.parse = fast_dsdb_symbol("dsdb_dn_parse_trusted");
	*(void **)&samba.plain = fast_dsdb_symbol("dsdb_dn_get_linearized");
	*(void **)&samba.extended =
		fast_dsdb_symbol("dsdb_dn_get_extended_linearized");
	return samba.by_name != NULL && samba.parse != NULL &&
	       samba.plain != NULL && samba.extended != NULL;
}

/* The last member must be the handler, before any pointer is followed. */
static bool has_known_layout(struct fast_schema_tag *tag)
{
	const struct fast_dsdb_attribute *backlink =
		samba.by_name(tag->schema, "memberOf");
	const size_t size = talloc_get_size(backlink);
	struct fast_dn_syntax syntax;

	samba.is_new = size == sizeof(struct new_attribute);
	if ((!samba.is_new && size != sizeof(struct old_attribute)) ||
	    tail_of(backlink)->handler !=
		    fast_dsdb_attribute(NULL, tag->schema, "memberOf")) {
		return false;
	}
	return backlink->link_id == MEMBER_OF_LINK_ID &&
	       !backlink->is_one_way &&
	       fast_dsdb_is_stored_openly(tag, "memberOf") &&
	       !fast_dsdb_is_stored_openly(tag, "tokenGroups") &&
	       !fast_dn_syntax_of(tag, "cn", &syntax) &&
	       fast_dn_syntax_of(tag, "wellKnownObjects", &syntax) &&
	       syntax.is_one_way && !syntax.is_bare;
}

bool fast_dn_syntaxes_are_known(struct fast_schema_tag *tag)
{
	static atomic_bool known;

	if (!known) {
		known = find_functions() && has_known_layout(tag);
	}
	return known;
}

/* Samba's own lookup is a binary search, with eleven string comparisons. */
static const struct fast_dsdb_attribute *find(struct fast_schema_tag *tag,
					      const char *name)
{
	const size_t place = fast_name_place(name, FAST_RECENT_BITS);
	const struct fast_dsdb_attribute *attribute = tag->recent[place];

	if (attribute == NULL || (strcmp(attribute->name, name) != 0 &&
				  strcasecmp(attribute->name, name) != 0)) {
		attribute = samba.by_name(tag->schema, name);
		tag->recent[place] = attribute;
	}
	return attribute;
}

const struct ldb_schema_attribute *
fast_dsdb_handler(struct fast_schema_tag *tag, const char *name)
{
	const struct fast_dsdb_attribute *attribute = find(tag, name);

	return attribute == NULL ? NULL : tail_of(attribute)->handler;
}

bool fast_dsdb_is_stored_openly(struct fast_schema_tag *tag, const char *name)
{
	const struct fast_dsdb_attribute *attribute = find(tag, name);

	return attribute != NULL &&
	       (attribute->system_flags & SYSTEM_FLAG_CONSTRUCTED) == 0 &&
	       (attribute->search_flags & FAST_SEARCH_FLAG_CONFIDENTIAL) == 0;
}

bool fast_dn_syntax_of(struct fast_schema_tag *tag, const char *name,
		       struct fast_dn_syntax *syntax)
{
	const struct fast_dsdb_attribute *attribute = find(tag, name);
	const struct new_attribute *new = (const void *)attribute;
	const struct old_attribute *old = (const void *)attribute;
	enum dn_format format = NO_DN;

	if (attribute != NULL) {
		format = samba.is_new ? new->format : old->format;
	}
	if (format == NO_DN) {
		return false;
	}
	*syntax = (struct fast_dn_syntax){
		.oid = tail_of(attribute)->syntax->oid,
		.is_bare = format == NORMAL_DN,
		.is_link = attribute->link_id != 0,
		.is_one_way = attribute->is_one_way,
		.may_hide = samba.is_new && new->may_hide &&
			    attribute->link_id % 2 == 1,
	};
	syntax->is_or_name = strcmp(syntax->oid, OR_NAME_OID) == 0;
	return true;
}

struct fast_dsdb_dn *fast_dsdb_dn_parse(TALLOC_CTX *mem_ctx,
					struct ldb_context *ldb,
					const struct ldb_val *value,
					const struct fast_dn_syntax *syntax)
{
	return samba.parse(mem_ctx, ldb, value, syntax->oid);
}

char *fast_dsdb_dn_text(TALLOC_CTX *mem_ctx, struct fast_dsdb_dn *dn, int form)
{
	return form == FAST_DN_PLAIN ? samba.plain(mem_ctx, dn)
				     : samba.extended(mem_ctx, dn, form);
}
