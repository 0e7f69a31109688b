/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * What libldb calls: takes over the names of the stock backends, lets stock
 * connect, and stacks our modules on the result if the database is enabled.
 */
#include "ldb-fast/maintain/upkeep.h"
#include "ldb-fast/samba/context.h"
#include "ldb-fast/samba/events.h"
#include "ldb-fast/samba/heap.h"
#include "ldb-fast/samba/release.h"
#include "ldb-fast/folder/connect.h"
#include "ldb-fast/session/request.h"
#include "modules/attach/front.h"
#include "modules/attach/stack.h"

static const char *path_of(const char *url)
{
	const char *rest = strstr(url, "://");

	return rest == NULL ? url : rest + 3;
}

static void start(struct fast_session *session)
{
	fast_upkeep_start(session);
	if (!fast_session_serves(session)) {
		return;
	}
	if ((session->settings->skipped & FAST_CHEAP_EVENTS) == 0) {
		fast_events_make_cheap();
	}
	if ((session->settings->skipped & FAST_HEAP) == 0) {
		fast_heap_keep_freed_in_samba();
	}
}

static int open_file(ldb_connect_fn stock, struct ldb_context *ldb,
		     const char *url, unsigned flags, const char *options[],
		     struct ldb_module **module)
{
	bool is_head = fast_stock_is_head(ldb, module);
	const char *path = path_of(url);
	const uint64_t opened_at =
		is_head && fast_context_is_ldap_connection(ldb)
			? fast_clock(CLOCK_THREAD_CPUTIME_ID)
			: 0;
	struct fast_session *session =
		is_head ? fast_session_new(ldb, path, options, module)
			: fast_session_of(ldb);
	int ret = stock(ldb, url, flags, options, module);
	struct ldb_module *ours = NULL;

	if (session == NULL) {
		return ret;
	}
	if (ret == LDB_SUCCESS &&
	    (!is_head || fast_session_start(session, path))) {
		ours = fast_stack_backend(session, *module, path,
					  stock == fast_stock.tdb_connect);
	}
	if (ours != NULL) {
		*module = ours;
		if (is_head) {
			session->opened_at = opened_at;
			start(session);
		}
	} else if (is_head) {
		fast_session_drop(session);
	} else if (ret == LDB_SUCCESS) {
		/* We could not tell when that file is locked or changed. */
		session->stack.incomplete = true;
	}
	return ret;
}

static int connect_with(ldb_connect_fn stock, struct ldb_context *ldb,
			const char *url, unsigned flags, const char *options[],
			struct ldb_module **module)
{
	int ret = LDB_ERR_UNAVAILABLE;

	if (fast_stock_is_head(ldb, module)) {
		ret = fast_front_connect(ldb, path_of(url), options, module);
	}
	return ret != LDB_ERR_UNAVAILABLE
		       ? ret
		       : open_file(stock, ldb, url, flags, options, module);
}

static int connect_tdb(struct ldb_context *ldb, const char *url, unsigned flags,
		       const char *options[], struct ldb_module **module)
{
	return connect_with(fast_stock.tdb_connect, ldb, url, flags, options,
			    module);
}

static int connect_mdb(struct ldb_context *ldb, const char *url, unsigned flags,
		       const char *options[], struct ldb_module **module)
{
	return connect_with(fast_stock.mdb_connect, ldb, url, flags, options,
			    module);
}

/* ldb:// opens a file of either kind, and never makes one. */
static int connect_either(struct ldb_context *ldb, const char *url,
			  unsigned flags, const char *options[],
			  struct ldb_module **module)
{
	const char *path = path_of(url);
	int ret = LDB_ERR_UNAVAILABLE;

	flags |= LDB_FLG_DONT_CREATE_DB;
	if (fast_stock.mdb_connect != NULL) {
		ret = connect_mdb(ldb, path, flags, options, module);
	}
	return ret == LDB_ERR_UNAVAILABLE
		       ? connect_tdb(ldb, path, flags, options, module)
		       : ret;
}

/* An error from here would make ldb_init() fail in every program. */
__attribute__((visibility("default"))) int ldb_init_module(const char *version)
{
	if (!fast_release_load(version)) {
		return LDB_SUCCESS;
	}
	fast_stack_prepare();
	ldb_register_backend("tdb", connect_tdb, true);
	ldb_register_backend("ldb", connect_either, true);
	if (fast_stock.mdb_connect != NULL) {
		ldb_register_backend("mdb", connect_mdb, true);
	}
	return LDB_SUCCESS;
}
