/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/stock/private.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

struct fast_stock fast_stock;

static char unfit[200] = "libldb has not loaded the plug-in";
static _Atomic size_t redact_offset; /* 0 until it is proved */

struct redact_fields {
	struct ldb_module *module;
	ldb_redact_fn callback;
};

struct token_head {
	uint32_t num_sids;
	const uint8_t *sids;
};

/*
 * LDB_VERSION stopped changing in Samba 4.22, but the symbols of a private
 * library are tagged with the release: SAMBA_4.17.12_...
 */
static bool is_from_series(void *symbol, const char *series)
{
	const ElfW(Verdef) *version = NULL;
	const char *strings = NULL;
	struct link_map *map = NULL;
	Dl_info info = {0};
	char tag[32];

	if (dladdr1(symbol, &info, (void **)&map, RTLD_DL_LINKMAP) == 0) {
		return false;
	}
	for (const ElfW(Dyn) *d = map->l_ld; d->d_tag != DT_NULL; d++) {
		/* The loader relocates some of these and not others. */
		size_t offset = d->d_un.d_ptr >= map->l_addr
					? d->d_un.d_ptr - map->l_addr
					: d->d_un.d_ptr;
		const char *at = (const char *)info.dli_fbase + offset;

		if (d->d_tag == DT_STRTAB) {
			strings = at;
		} else if (d->d_tag == DT_VERDEF) {
			version = (const void *)at;
		}
	}
	(void)snprintf(tag, sizeof(tag), "SAMBA_%s.", series);
	while (strings != NULL && version != NULL) {
		const char *at = (const char *)version;
		const ElfW(Verdaux) *aux = (const void *)(at + version->vd_aux);

		if (strncmp(strings + aux->vda_name, tag, strlen(tag)) == 0) {
			return true;
		}
		version = version->vd_next == 0
				  ? NULL
				  : (const void *)(at + version->vd_next);
	}
	return false;
}

static bool find_symbols(void)
{
	struct fast_stock *s = &fast_stock;
	void *lib = dlopen(LDB_FAST_STOCK_MODULES "/ldb.so", RTLD_NOW);

	if (lib == NULL) {
		return false;
	}
	*(void **)&s->tdb_connect = dlsym(lib, "ltdb_connect");
	*(void **)&s->mdb_connect = dlsym(lib, "lmdb_connect");
	*(void **)&s->tdb_open = dlsym(lib, "ltdb_wrap_open");
	*(void **)&s->load_options = dlsym(lib, "ldb_kv_cache_load");
	*(void **)&s->read_dn = dlsym(lib, "ldb_kv_search_dn1");
	*(void **)&s->read_key = dlsym(lib, "ldb_kv_search_key");
	*(void **)&s->key_of = dlsym(lib, "ldb_kv_key_msg");
	return s->tdb_connect != NULL && s->tdb_open != NULL &&
	       s->load_options != NULL && s->read_dn != NULL &&
	       s->read_key != NULL && s->key_of != NULL;
}

const char *fast_stock_load(const char *ldb_version)
{
	const char *series = LDB_FAST_SAMBA_SERIES;

	if (strcmp(series, "4.17") != 0 && strcmp(series, "4.22") != 0) {
		(void)snprintf(unfit, sizeof(unfit),
			       "Samba %s is not supported: 4.17 and 4.22 are",
			       series);
	} else if (strcmp(ldb_version, LDB_VERSION) != 0) {
		(void)snprintf(unfit, sizeof(unfit),
			       "built for ldb %s, but ldb %.20s is installed",
			       LDB_VERSION, ldb_version);
	} else if (!find_symbols()) {
		(void)snprintf(unfit, sizeof(unfit),
			       "the installed libldb lacks a backend function "
			       "that this build calls");
	} else if (!is_from_series(*(void **)&fast_stock.read_key, series)) {
		(void)snprintf(unfit, sizeof(unfit),
			       "built for Samba %s, but the installed libldb "
			       "is from another series",
			       series);
	} else {
		unfit[0] = '\0';
		return NULL;
	}
	return unfit;
}

static int never_called(struct ldb_module *module, struct ldb_request *req,
			struct ldb_message *msg)
{
	(void)module;
	(void)req;
	(void)msg;
	return LDB_ERR_OPERATIONS_ERROR;
}

/*
 * Sets the callback on a scratch context, and looks where it went. A failure is
 * not remembered, since it may be for want of memory.
 */
static const char *prove_redact_fields(void)
{
	struct ldb_context *ldb = ldb_init(NULL, NULL);
	struct redact_fields mark = {
		.module = (struct ldb_module *)&redact_offset,
		.callback = never_called,
	};
	const uint8_t *found = NULL;

	if (ldb == NULL) {
		return "there was no memory to examine libldb";
	}
	if (ldb_register_redact_callback(ldb, mark.callback, mark.module) ==
	    LDB_SUCCESS) {
		found = memmem(ldb, talloc_get_size(ldb), &mark, sizeof(mark));
	}
	if (found != NULL) {
		redact_offset = (size_t)(found - (const uint8_t *)ldb);
	}
	talloc_free(ldb);
	return found != NULL ? NULL
			     : "the installed libldb keeps its access check "
			       "where this build can't find it";
}

const char *fast_stock_unfit(void)
{
	if (unfit[0] != '\0') {
		return unfit;
	}
	return redact_offset != 0 ? NULL : prove_redact_fields();
}

bool fast_stock_is_head(struct ldb_context *ldb, struct ldb_module **slot)
{
	return (uintptr_t)slot - (uintptr_t)ldb < talloc_get_size(ldb);
}

ldb_redact_fn fast_stock_redactor(struct ldb_context *ldb,
				  struct ldb_module **module)
{
	struct redact_fields fields = {0};

	memcpy(&fields, (const uint8_t *)ldb + redact_offset, sizeof(fields));
	*module = fields.module;
	return fields.callback;
}

bool fast_stock_token(struct ldb_context *ldb, struct fast_token *token)
{
	void **session = talloc_check_name(ldb_get_opaque(ldb, "sessionInfo"),
					   "struct auth_session_info");
	const struct token_head *head = NULL;

	if (session == NULL) {
		return false;
	}
	head = talloc_check_name(session[0], "struct security_token");
	if (head == NULL || talloc_get_size(head) < sizeof(*head)) {
		return false;
	}
	*token = (struct fast_token){
		.session = session,
		.fixed = fast_val(head, talloc_get_size(head)),
		.sids = fast_val(head->sids,
				 (size_t)head->num_sids * FAST_SID_MAX),
	};
	return token->sids.length <= talloc_get_size(head->sids);
}

size_t fast_stock_token_sid(const struct fast_token *token, size_t n,
			    uint8_t sid[FAST_SID_MAX])
{
	const uint8_t *from = NULL;
	size_t len = 0;

	if (n >= token->sids.length / FAST_SID_MAX) {
		return 0;
	}
	from = token->sids.data + n * FAST_SID_MAX;
	len = FAST_MIN(8 + (size_t)from[1] * 4, FAST_SID_MAX);
	memcpy(sid, from, 8);
	for (size_t at = 8; at < len; at += 4) {
		fast_put32(sid + at, htole32(fast_load32(from + at)));
	}
	return len;
}

/* A context with a loadparm is in a process that has this library loaded. */
static void *loadparm_function(void *lp, const char *name)
{
	static void *_Atomic lib;

	if (lp != NULL && lib == NULL) {
		lib = dlopen("libsamba-hostconfig.so.0",
			     RTLD_NOW | RTLD_NOLOAD);
	}
	return lp != NULL && lib != NULL ? dlsym(lib, name) : NULL;
}

static void *loadparm(struct ldb_context *ldb)
{
	return talloc_check_name(ldb_get_opaque(ldb, "loadparm"),
				 "struct loadparm_context");
}

const char *fast_stock_setting(struct ldb_context *ldb, const char *name)
{
	const char *(*get)(void *, void *, const char *, const char *) = NULL;
	void *lp = loadparm(ldb);

	*(void **)&get = loadparm_function(lp, "lpcfg_parm_string");
	return get == NULL ? NULL : get(lp, NULL, "ldb_fast", name);
}

const char *fast_stock_cache_directory(struct ldb_context *ldb)
{
	const char *(*get)(void *) = NULL;
	void *lp = loadparm(ldb);

	*(void **)&get = loadparm_function(lp, "lpcfg_cache_directory");
	return get == NULL ? NULL : get(lp);
}
