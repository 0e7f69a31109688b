/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/loadparm.h"

#include "ldb-fast/samba/image.h"

typedef const char *(*option_fn)(void *context, void *service, const char *type,
				 const char *option);
typedef const char *(*parameter_fn)(void *context);

static _Atomic option_fn parm_string;
static _Atomic parameter_fn cache_directory;
static _Atomic parameter_fn dns_domain;

/*
 * libsamba-hostconfig has another name in each kind of build. But it made the
 * context, so the context's talloc name is a string constant inside it.
 * Returns the context, or NULL if it can't be read.
 */
static void *find(struct ldb_context *ldb)
{
	void *context = talloc_check_name(ldb_get_opaque(ldb, "loadparm"),
					  "struct loadparm_context");

	if (context != NULL &&
	    (parm_string == NULL || cache_directory == NULL)) {
		const char *inside = talloc_get_name(context);

		dns_domain = fast_image_symbol(inside, "lpcfg_dnsdomain");
		parm_string = fast_image_symbol(inside, "lpcfg_parm_string");
		cache_directory =
			fast_image_symbol(inside, "lpcfg_cache_directory");
	}
	return parm_string != NULL && cache_directory != NULL ? context : NULL;
}

bool fast_loadparm_is_unreadable(struct ldb_context *ldb)
{
	return ldb_get_opaque(ldb, "loadparm") != NULL && find(ldb) == NULL;
}

const char *fast_stock_setting(struct ldb_context *ldb, const char *name)
{
	void *lp = find(ldb);

	return lp == NULL ? NULL : parm_string(lp, NULL, "ldb_fast", name);
}

const char *fast_stock_cache_directory(struct ldb_context *ldb)
{
	void *lp = find(ldb);

	return lp == NULL ? NULL : cache_directory(lp);
}

const char *fast_stock_dns_domain(struct ldb_context *ldb)
{
	void *lp = find(ldb);

	return lp == NULL || dns_domain == NULL ? NULL : dns_domain(lp);
}
