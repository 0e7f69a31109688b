/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/route/referrals.h"

#include "ldb-fast/samba/loadparm.h"
#include "ldb-fast/value/dn.h"

static bool is_below(const struct fast_partition *p, struct ldb_val base)
{
	return p->fold.length > base.length && fast_dn_within(p->fold, base);
}

/* Samba drops a referral that holds the DN of a later one. */
static bool is_covered(const struct fast_partitions *partitions, size_t index,
		       struct ldb_val base)
{
	const struct ldb_val text = partitions->items[index].text;

	for (size_t i = index + 1; i < partitions->count; i++) {
		const struct fast_partition *later = &partitions->items[i];

		if (is_below(later, base) &&
		    memmem(text.data, text.length, later->text.data,
			   later->text.length) != NULL) {
			return true;
		}
	}
	return false;
}

static char *format(TALLOC_CTX *mem_ctx, struct ldb_context *ldb,
		    struct ldb_val dn, enum ldb_scope scope)
{
	const char *scheme = ldb_get_opaque(ldb, LDAP_REFERRAL_SCHEME_OPAQUE);
	const char *domain = fast_stock_dns_domain(ldb);

	return domain == NULL
		       ? NULL
		       : talloc_asprintf(mem_ctx, "%s://%s/%s%s",
					 scheme == NULL ? "ldap" : scheme,
					 domain, (const char *)dn.data,
					 scope == LDB_SCOPE_ONELEVEL ? "??base"
								     : "");
}

bool fast_referrals_list(TALLOC_CTX *mem_ctx, struct ldb_context *ldb,
			 const struct fast_partitions *partitions,
			 struct ldb_val base, enum ldb_scope scope,
			 char ***referrals)
{
	char **list = NULL;
	unsigned count = 0;

	for (size_t i = 0; i < partitions->count; i++) {
		const struct fast_partition *p = &partitions->items[i];

		if (!is_below(p, base) || is_covered(partitions, i, base)) {
			continue;
		}
		list = talloc_realloc(mem_ctx, list, char *, count + 1);
		if (list == NULL) {
			return false;
		}
		list[count] = format(list, ldb, p->text, scope);
		if (list[count++] == NULL) {
			return false;
		}
	}
	*referrals = list;
	return true;
}
