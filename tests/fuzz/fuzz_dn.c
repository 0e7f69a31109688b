/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The quick ways to fold a DN, read a link and find a parent agree with ldb. */
#include "tests/fuzz/fuzz.h"

#include "ldb-fast/value/dn.h"
#include "ldb-fast/value/link.h"
#include "tests/lib/directory_support.h"

/* Small, so that some DNs do not fit. */
#define BUFFER 48

static struct fast_syntaxes syntaxes;

static void check_ancestors(struct ldb_dn *dn, struct ldb_val fold)
{
	struct ldb_val ancestor = fold;

	while (ldb_dn_get_comp_num(dn) > 0) {
		require(fast_same(ancestor,
				  fast_text(ldb_dn_get_casefold(dn))));
		require(fast_dn_within(fold, ancestor));
		ancestor = fast_dn_parent(ancestor);
		dn = ldb_dn_get_parent(dn, dn);
		require(dn != NULL);
		require(!fast_dn_within(ancestor, fold));
	}
	require(ancestor.length == 0);
}

static void check_fold(TALLOC_CTX *mem_ctx, const char *text)
{
	struct ldb_dn *ours = ldb_dn_new(mem_ctx, syntaxes.ldb, text);
	struct ldb_dn *stock = ldb_dn_new(mem_ctx, syntaxes.ldb, text);
	const char *expected = ldb_dn_get_casefold(stock);
	uint8_t buffer[BUFFER];
	const struct ldb_val fold =
		fast_dn_fold(&syntaxes, ours, buffer, sizeof(buffer));

	if (fold.data == NULL) {
		require(expected == NULL || ldb_dn_get_comp_num(stock) == 0);
		return;
	}
	require(expected != NULL && fast_same(fold, fast_text(expected)));
	check_ancestors(stock, fold);
}

static void check_link(TALLOC_CTX *mem_ctx, struct ldb_val value, bool stored)
{
	struct ldb_dn *dn = ldb_dn_from_ldb_val(mem_ctx, syntaxes.ldb, &value);
	const struct ldb_val *guid = NULL;
	struct fast_canonical link = {0};

	if (fast_link_canonicalise(mem_ctx, &syntaxes, value, stored, &link) !=
	    FAST_VALUE_GOOD) {
		return;
	}
	require(ldb_dn_validate(dn));
	require(fast_same(link.text, fast_text(ldb_dn_get_casefold(dn))));
	require(link.extended == ldb_dn_has_extended(dn));
	guid = ldb_dn_get_extended_component(dn, "GUID");
	require(link.has_guid == (guid != NULL));
	require(guid == NULL ||
		fast_same(*guid, fast_val(link.guid, sizeof(link.guid))));
}

/* No NUL follows this value, so a read past its end is caught. */
static void check_bounds(struct ldb_val value)
{
	uint8_t hex[FAST_LINK_HEX_MAX];
	struct fast_link link;

	(void)fast_link_flags(value);
	(void)fast_link_sid(value, hex);
	if (fast_link_split(value, &link)) {
		require(fast_link_hex(&link, hex) <= sizeof(hex));
		require(fuzz_within(link.sid_part, value));
		require(link.dn.length > 0 && fuzz_within(link.dn, value));
		require(link.sid_part.data + link.sid_part.length <=
			link.dn.data);
	}
}

/* What is cut out of a stored link is what ldb writes after parsing it. */
static void check_split(TALLOC_CTX *mem_ctx, const char *stored)
{
	static const char *const shown[] = {"GUID", "SID", NULL};
	struct ldb_dn *dn = ldb_dn_new(mem_ctx, syntaxes.ldb, stored);
	const char *cut = NULL;
	struct fast_link link;

	if (!fast_link_split(fast_text(stored), &link)) {
		return;
	}
	require(fast_same(link.dn, fast_text(ldb_dn_get_linearized(dn))));
	require(fast_same(fast_val(link.guid, sizeof(link.guid)),
			  *ldb_dn_get_extended_component(dn, "GUID")));
	if (!fast_dn_is_ordinary(link.dn)) {
		return;
	}
	ldb_dn_extended_filter(dn, shown);
	cut = talloc_asprintf(mem_ctx, "%.*s%.*s%s", (int)FAST_LINK_GUID_PART,
			      stored, (int)link.sid_part.length,
			      link.sid_part.data, link.dn.data);
	require(strcmp(cut, ldb_dn_get_extended_linearized(dn, dn, 1)) == 0);
}

/* As Samba would store a link to this DN: it writes the components afresh. */
static void check_stored_link(TALLOC_CTX *mem_ctx, const char *text)
{
	struct ldb_dn *dn = ldb_dn_new(mem_ctx, syntaxes.ldb, text);
	const char *stored = NULL;

	if (ldb_dn_get_comp_num(dn) > 0) {
		stored = ldb_dn_get_extended_linearized(mem_ctx, dn, 1);
	}
	if (stored != NULL &&
	    ldb_dn_validate(ldb_dn_new(mem_ctx, syntaxes.ldb, stored))) {
		check_link(mem_ctx, fast_text(stored), true);
		check_split(mem_ctx, stored);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* ldb ends every value with a NUL. */
	char *text = talloc_zero_size(NULL, size + 1);

	require(text != NULL);
	if (syntaxes.ldb == NULL) {
		syntaxes.ldb = samba_ldb(NULL);
		fast_syntaxes_probe(&syntaxes);
		require(syntaxes.ascii_dns);
	}
	fast_put((uint8_t *)text, data, size);
	check_bounds(fast_val(data, size));
	check_fold(text, text);
	check_link(text, fast_val(text, size), false);
	check_stored_link(text, text);
	talloc_free(text);
	return 0;
}
