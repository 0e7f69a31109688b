/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The symbols and layouts that libldb keeps private.
 *
 * All were read in the source of each series that release.h names, and each
 * layout is also proved on the running library before it is relied on.
 *
 * The plug-in must not link to a function that came after ldb 2.0. Each stable
 * branch gave the redaction functions a symbol version of its own, and a
 * plug-in that needs a missing version makes every ldb program print an error.
 */
#ifndef LDB_FAST_SAMBA_LIBLDB_H
#define LDB_FAST_SAMBA_LIBLDB_H

#include "ldb-fast/util/bytes.h"

#include <ldb_module.h>
#include <tdb.h>

struct fast_stock {
	const void *backends; /* an address in the module that has the rest */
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
	unsigned inaccessible; /* the flag of an element that is hidden */

	/*
	 * Whether a bit test on such an element is false. That came with a
	 * security fix, so fast_stock_prove() asks the running libldb.
	 */
	_Atomic bool hides_bits;
};

extern struct fast_stock fast_stock;

/* Fills fast_stock. Returns NULL, or what the running libldb lacks. */
const char *fast_stock_find(void);

/*
 * Returns NULL, or why a layout could not be proved. It makes an ldb_context,
 * so it must not be called while libldb is loading its modules.
 */
const char *fast_stock_prove(void);

/*
 * Whether slot, the last argument of a connect function, is the head of the
 * context's own chain, not that of a partition.
 */
bool fast_stock_is_head(struct ldb_context *ldb, struct ldb_module **slot);

/* The callback that stock runs on each candidate before matching, or NULL. */
ldb_redact_fn fast_stock_redactor(struct ldb_context *ldb,
				  struct ldb_module **module);

/* Replaces that callback, and leaves its module. */
void fast_stock_set_redactor(struct ldb_context *ldb, ldb_redact_fn callback);

/* Whether a term, or an extended one that tests bits, is false if hidden. */
static inline bool fast_stock_suppresses(enum ldb_parse_op operation)
{
	return operation != LDB_OP_EXTENDED || fast_stock.hides_bits;
}

/* In place of ldb_msg_element_mark_inaccessible() and its test. */
static inline void fast_mark_inaccessible(struct ldb_message_element *el)
{
	el->flags |= fast_stock.inaccessible;
}

static inline bool fast_is_inaccessible(const struct ldb_message_element *el)
{
	return (el->flags & fast_stock.inaccessible) != 0;
}

#endif
