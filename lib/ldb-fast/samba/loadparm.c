/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/loadparm.h"

#include "ldb-fast/samba/image.h"

struct loadparm {
	void *context;
	const char *(*parm_string)(void *context, void *service,
				   const char *type, const char *option);
	const char *(*cache_directory)(void *context);
	const char *(*dns_domain)(void *context);
};

/*
 * libsamba-hostconfig has another name in each kind of build. But it made the
 * context, so the context's talloc name is a string constant inside it.
 */
static bool find(struct ldb_context *ldb, struct loadparm *lp)
{
	static void *_Atomic parm_string;
	static void *_Atomic cache_directory;
	static void *_Atomic dns_domain;
	struct fast_image image;

	lp->context = talloc_check_name(ldb_get_opaque(ldb, "loadparm"),
					"struct loadparm_context");
	if (lp->context == NULL) {
		return false;
	}
	if ((parm_string == NULL || cache_directory == NULL) &&
	    fast_image_of(talloc_get_name(lp->context), &image)) {
		dns_domain = fast_image_symbol(&image, "lpcfg_dnsdomain");
		parm_string = fast_image_symbol(&image, "lpcfg_parm_string");
		cache_directory =
			fast_image_symbol(&image, "lpcfg_cache_directory");
	}
	*(void **)&lp->parm_string = parm_string;
	*(void **)&lp->cache_directory = cache_directory;
	*(void **)&lp->dns_domain = dns_domain;
	return lp->parm_string != NULL && lp->cache_directory != NULL;
}

bool fast_loadparm_is_unreadable(struct ldb_context *ldb)
{
	struct loadparm lp = {0};

	return ldb_get_opaque(ldb, "loadparm") != NULL && !find(ldb, &lp);
}

const char *fast_stock_setting(struct ldb_context *ldb, const char *name)
{
	struct loadparm lp = {0};

	if (!find(ldb, &lp)) {
		return NULL;
	}
	return lp.parm_string(lp.context, NULL, "ldb_fast", name);
}

const char *fast_stock_cache_directory(struct ldb_context *ldb)
{
	struct loadparm lp = {0};

	return find(ldb, &lp) ? lp.cache_directory(lp.context) : NULL;
}

const char *fast_stock_dns_domain(struct ldb_context *ldb)
{
	struct loadparm lp = {0};

	return find(ldb, &lp) && lp.dns_domain != NULL
		       ? lp.dns_domain(lp.context)
		       : NULL;
}
