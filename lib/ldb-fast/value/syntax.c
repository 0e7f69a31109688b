/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/value/syntax.h"

#include <errno.h>
#include <stdlib.h>

#include <ldb_handlers.h>

#include "ldb-fast/samba/schema.h"

struct named_kind {
	const char *name;
	enum fast_kind kind;
};

static const struct named_kind standard_kinds[] = {
	{LDB_SYNTAX_DIRECTORY_STRING, FAST_KIND_TEXT},
	{LDB_SYNTAX_OBJECTCLASS, FAST_KIND_TEXT},
	{LDB_SYNTAX_OCTET_STRING, FAST_KIND_BYTES},
	{LDB_SYNTAX_INTEGER, FAST_KIND_INT64},
	{LDB_SYNTAX_ORDERED_INTEGER, FAST_KIND_INT64},
	{LDB_SYNTAX_UTC_TIME, FAST_KIND_TIME},
	{LDB_SYNTAX_GENERALIZED_TIME, FAST_KIND_TIME},
	{LDB_SYNTAX_BOOLEAN, FAST_KIND_BOOLEAN},
};

/* Samba's syntaxes, unlike ldb's, all have an operator function. */
static const struct named_kind samba_kinds[] = {
	{"LDB_SYNTAX_SAMBA_OCTET_STRING", FAST_KIND_BYTES},
	{"LDB_SYNTAX_SAMBA_INT32", FAST_KIND_INT32},
	{"LDB_SYNTAX_SAMBA_SID", FAST_KIND_SID},
	{"LDB_SYNTAX_SAMBA_GUID", FAST_KIND_GUID},
	{"LDB_SYNTAX_SAMBA_OBJECT_CATEGORY", FAST_KIND_CATEGORY},
	{LDB_SYNTAX_DN, FAST_KIND_LINK},
};

static enum fast_kind classify(struct ldb_context *ldb,
			       const struct ldb_schema_syntax *syntax)
{
	for (size_t i = 0; i < FAST_ARRAY_SIZE(standard_kinds); i++) {
		if (syntax ==
		    ldb_standard_syntax_by_name(ldb, standard_kinds[i].name)) {
			return standard_kinds[i].kind;
		}
	}
	for (size_t i = 0; i < FAST_ARRAY_SIZE(samba_kinds); i++) {
		if (syntax->operator_fn != NULL &&
		    strcmp(syntax->name, samba_kinds[i].name) == 0) {
			return samba_kinds[i].kind;
		}
	}
	/* The syntax of an attribute that has none. */
	if (syntax->operator_fn == NULL &&
	    syntax->canonicalise_fn == ldb_handler_copy &&
	    syntax->comparison_fn == ldb_comparison_binary) {
		return FAST_KIND_BYTES;
	}
	return FAST_KIND_OTHER;
}

enum fast_kind fast_kind_of(struct fast_syntaxes *syntaxes,
			    const struct ldb_schema_attribute *attribute)
{
	const struct ldb_schema_syntax *syntax = attribute->syntax;
	size_t size = FAST_ARRAY_SIZE(syntaxes->seen);
	size_t i = 0;

	while (i < size - 1 && syntaxes->seen[i].syntax != NULL &&
	       syntaxes->seen[i].syntax != syntax) {
		i++;
	}
	if (syntaxes->seen[i].syntax != syntax) {
		syntaxes->seen[i].syntax = syntax;
		syntaxes->seen[i].kind = classify(syntaxes->ldb, syntax);
	}
	return syntaxes->seen[i].kind;
}

enum fast_kind fast_kind_by_name(struct fast_syntaxes *syntaxes,
				 const char *name)
{
	return fast_kind_of(syntaxes,
			    ldb_schema_attribute_by_name(syntaxes->ldb, name));
}

const struct ldb_schema_attribute *
fast_store_handler(const struct fast_syntaxes *syntaxes, const char *name)
{
	struct ldb_context *ldb = syntaxes->ldb;
	const struct ldb_schema_attribute *own =
		ldb_schema_attribute_by_name(ldb, name);
	const struct ldb_schema_attribute *newer = NULL;

	if (own->name == NULL) {
		newer = fast_dsdb_attribute(ldb, fast_dsdb_schema(ldb), name);
	}
	return newer != NULL ? newer : own;
}

uint64_t fast_syntaxes_probe(struct fast_syntaxes *syntaxes)
{
	static const char *const names[] = {"cn", "ou", "dc"};
	static const char sample[] = "aiz\xc3\xa9\xc3\x9f\xc4\xb1\xd0\xb6";
	char *folded = NULL;
	uint64_t fingerprint = 0;

	errno = 0;
	folded = ldb_casefold(syntaxes->ldb, NULL, sample, strlen(sample));
	if (folded == NULL && errno == ENOMEM) {
		return FAST_NO_FINGERPRINT;
	}
	syntaxes->ascii_dns = folded != NULL && strncmp(folded, "AIZ", 3) == 0;
	if (folded != NULL) {
		fingerprint = fast_hash(folded, strlen(folded), 0);
	}
	for (size_t i = 0; i < FAST_ARRAY_SIZE(names); i++) {
		enum fast_kind kind = fast_kind_by_name(syntaxes, names[i]);

		syntaxes->ascii_dns &= kind == FAST_KIND_TEXT;
		fingerprint = fingerprint * 31 + kind;
	}
	talloc_free(folded);
	return fingerprint;
}

bool fast_is_plain_text(struct ldb_val value)
{
	for (size_t i = 0; i < value.length; i++) {
		if (value.data[i] == 0 || value.data[i] >= 0x80) {
			return false;
		}
	}
	return true;
}

bool fast_parse_bits(struct ldb_val text, uint64_t *bits)
{
	char digits[64];
	char *end = NULL;

	if (text.length == 0 || text.length >= sizeof(digits)) {
		return false;
	}
	*fast_put((uint8_t *)digits, text.data, text.length) = '\0';
	*bits = strtoull(digits, &end, 0);
	return end == digits + text.length;
}
