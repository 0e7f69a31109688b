/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/syntax.h"

#include <errno.h>
#include <stdlib.h>

#include <ldb_handlers.h>

#include "ldb-fast/fault/inject.h"
#include "ldb-fast/samba/schema.h"
#include "ldb-fast/store/dn.h"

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
	uint64_t print = 0;

	errno = 0;
	folded = ldb_casefold(syntaxes->ldb, NULL, sample, strlen(sample));
	if (folded == NULL && errno == ENOMEM) {
		return FAST_NO_PRINT;
	}
	syntaxes->ascii_dns = folded != NULL && strncmp(folded, "AIZ", 3) == 0;
	if (folded != NULL) {
		print = fast_hash(folded, strlen(folded), 0);
	}
	for (size_t i = 0; i < FAST_ARRAY_SIZE(names); i++) {
		enum fast_kind kind = fast_kind_by_name(syntaxes, names[i]);

		syntaxes->ascii_dns &= kind == FAST_KIND_TEXT;
		print = print * 31 + kind;
	}
	talloc_free(folded);
	return print;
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

static enum fast_verdict ordered(struct fast_form *form, uint64_t bits)
{
	fast_put64(form->buffer, htobe64(bits ^ (UINT64_C(1) << 63)));
	form->text = fast_val(form->buffer, sizeof(bits));
	return FAST_FORM_GOOD;
}

static bool has_nul(struct ldb_val value)
{
	return value.length > 0 && memchr(value.data, 0, value.length) != NULL;
}

/* Text that its handler reads only as far as a NUL counts as that much. */
static bool cut_at_nul(TALLOC_CTX *mem_ctx, struct ldb_context *ldb,
		       const struct ldb_schema_syntax *syntax,
		       struct ldb_val *value, struct ldb_val canonical)
{
	const struct ldb_val whole = *value;
	struct ldb_val cut = {0};

	value->length = strnlen((const char *)whole.data, whole.length);
	return syntax->comparison_fn(ldb, mem_ctx, &whole, value) == 0 &&
	       syntax->canonicalise_fn(ldb, mem_ctx, value, &cut) == 0 &&
	       fast_same(cut, canonical);
}

static enum fast_verdict
canonical_form(TALLOC_CTX *mem_ctx, struct ldb_context *ldb,
	       const struct ldb_schema_attribute *a, enum fast_kind kind,
	       struct ldb_val value, bool stored, struct fast_form *form)
{
	bool binary = kind == FAST_KIND_SID || kind == FAST_KIND_GUID;
	uint64_t bits = 0;

	/* The linker can't wrap a call through a pointer. */
	if (fast_inject(FAST_INJECT_HEAP)) {
		errno = ENOMEM;
		return FAST_FORM_MALFORMED;
	}
	if (a->syntax->canonicalise_fn(ldb, mem_ctx, &value, &form->text) !=
	    0) {
		return FAST_FORM_MALFORMED;
	}
	if (!binary && has_nul(value) &&
	    !(kind == FAST_KIND_TEXT &&
	      cut_at_nul(mem_ctx, ldb, a->syntax, &value, form->text))) {
		return FAST_FORM_MALFORMED;
	}
	if (kind == FAST_KIND_TEXT || kind == FAST_KIND_CATEGORY) {
		return FAST_FORM_GOOD;
	}
	if (kind == FAST_KIND_BOOLEAN) {
		return form->text.length == value.length ? FAST_FORM_GOOD
							 : FAST_FORM_MALFORMED;
	}
	if ((stored && !fast_same(form->text, value)) ||
	    (kind == FAST_KIND_GUID && form->text.length != 16)) {
		return FAST_FORM_MALFORMED;
	}
	if (binary) {
		return FAST_FORM_GOOD;
	}
	return fast_parse_bits(form->text, &bits) ? ordered(form, bits)
						  : FAST_FORM_MALFORMED;
}

static enum fast_verdict make_form(TALLOC_CTX *mem_ctx,
				   struct fast_syntaxes *syntaxes,
				   const struct ldb_schema_attribute *attribute,
				   struct ldb_val value, bool stored,
				   struct fast_form *form)
{
	enum fast_kind kind = fast_kind_of(syntaxes, attribute);
	time_t seconds = 0;

	form->extended = false;
	form->has_guid = false;
	switch (kind) {
	case FAST_KIND_OTHER:
		return FAST_FORM_MALFORMED;
	case FAST_KIND_BYTES:
		form->text = value;
		return FAST_FORM_GOOD;
	case FAST_KIND_TIME:
		return ldb_val_to_time(&value, &seconds) == LDB_SUCCESS
			       ? ordered(form, (uint64_t)seconds)
			       : FAST_FORM_MALFORMED;
	case FAST_KIND_LINK:
		return fast_link_form(mem_ctx, syntaxes, value, form);
	default:
		return canonical_form(mem_ctx, syntaxes->ldb, attribute, kind,
				      value, stored, form);
	}
}

/* ldb's handlers give one error for a bad value and for a lack of memory. */
enum fast_verdict fast_form_of(TALLOC_CTX *mem_ctx,
			       struct fast_syntaxes *syntaxes,
			       const struct ldb_schema_attribute *attribute,
			       struct ldb_val value, bool stored,
			       struct fast_form *form)
{
	enum fast_verdict verdict = FAST_FORM_MALFORMED;

	errno = 0;
	verdict = make_form(mem_ctx, syntaxes, attribute, value, stored, form);
	form->out_of_memory = verdict == FAST_FORM_MALFORMED && errno == ENOMEM;
	return verdict;
}

bool fast_has_odd_value(TALLOC_CTX *mem_ctx, struct fast_syntaxes *syntaxes,
			const struct ldb_message_element *el)
{
	const struct ldb_schema_attribute *handler =
		fast_store_handler(syntaxes, el->name);
	const enum fast_kind kind = fast_kind_of(syntaxes, handler);
	struct fast_form form;

	for (unsigned i = 0; kind != FAST_KIND_OTHER && i < el->num_values;
	     i++) {
		if ((kind == FAST_KIND_TEXT && has_nul(el->values[i])) ||
		    (fast_form_of(mem_ctx, syntaxes, handler, el->values[i],
				  true, &form) == FAST_FORM_MALFORMED &&
		     !form.out_of_memory)) {
			return true;
		}
	}
	return false;
}
