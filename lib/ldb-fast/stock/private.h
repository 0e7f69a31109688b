/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Every use of a symbol or a layout that libldb and Samba keep private.
 *
 * All were read in the source of each Samba series that we accept, and each
 * layout is also proved on the running libraries before it is relied on.
 */
#ifndef LDB_FAST_STOCK_PRIVATE_H
#define LDB_FAST_STOCK_PRIVATE_H

#include "ldb-fast/util/bytes.h"

#include <ldb_module.h>
#include <tdb.h>

/* Samba's own controls and opaques, which no installed header names. */
#define FAST_OID_ACL_READ "1.3.6.1.4.1.7165.4.3.37"
#define FAST_OID_NO_GLOBAL_CATALOG "1.3.6.1.4.1.7165.4.3.17"
#define FAST_OID_IN_CHAIN "1.2.840.113556.1.4.1941"

struct fast_stock {
	ldb_connect_fn tdb_connect;
	ldb_connect_fn mdb_connect; /* NULL if libldb was built without it */
	struct tdb_context *(*tdb_open)(TALLOC_CTX *mem_ctx, const char *path,
					int hash_size, int tdb_flags,
					int open_flags, mode_t mode,
					struct ldb_context *ldb);
	int (*load_options)(struct ldb_module *backend);
	int (*read_dn)(struct ldb_module *backend, struct ldb_dn *dn,
		       struct ldb_message *msg, unsigned flags);
	int (*read_key)(struct ldb_module *backend, void *backend_private,
			struct ldb_val key, struct ldb_message *msg,
			unsigned flags);
	struct ldb_val (*key_of)(struct ldb_module *backend,
				 TALLOC_CTX *mem_ctx,
				 const struct ldb_message *msg);
};

extern struct fast_stock fast_stock;

/* Fills fast_stock. Returns NULL, or why this build does not fit libldb. */
const char *fast_stock_load(const char *ldb_version);

/* What fast_stock_load() returned, or why a layout could not be proved. */
const char *fast_stock_unfit(void);

/*
 * Whether slot, the last argument of a connect function, is the head of the
 * context's own chain, not that of a partition.
 */
bool fast_stock_is_head(struct ldb_context *ldb, struct ldb_module **slot);

/* The callback that stock runs on each candidate before matching, or NULL. */
ldb_redact_fn fast_stock_redactor(struct ldb_context *ldb,
				  struct ldb_module **module);

/* The caller's security token, borrowed from the context's session. */
struct fast_token {
	void *session;	      /* a talloc object */
	struct ldb_val fixed; /* the token's own bytes, privileges included */
	struct ldb_val sids;
};

#define FAST_SID_MAX 68

/* False when there is no session, or it is not laid out as expected. */
bool fast_stock_token(struct ldb_context *ldb, struct fast_token *token);

/* The token's Nth SID as the database stores SIDs; 0 after the last. */
size_t fast_stock_token_sid(const struct fast_token *token, size_t n,
			    uint8_t sid[FAST_SID_MAX]);

/* From the context's smb.conf. NULL when unset, or when there is none. */
const char *fast_stock_setting(struct ldb_context *ldb, const char *name);
const char *fast_stock_cache_directory(struct ldb_context *ldb);

#endif
