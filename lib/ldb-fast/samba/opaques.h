/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The opaques of an ldb context, which libldb has no call to list. Samba's
 * servers tell its modules in them who the client is, and the modules keep
 * things there too.
 */
#ifndef LDB_FAST_SAMBA_OPAQUES_H
#define LDB_FAST_SAMBA_OPAQUES_H

#include "ldb-fast/util/bytes.h"

/* struct ldb_opaque. A new one goes first, and none is ever removed. */
struct fast_opaque {
	const struct fast_opaque *next;
	const char *name;
	void *value;
};

/*
 * Finds where libldb keeps the list, by giving this context an opaque. Nothing
 * below may be called until it has returned true. It is not for threads.
 */
bool fast_opaques_prove(struct ldb_context *ldb);

const struct fast_opaque *fast_opaques_of(struct ldb_context *ldb);

/* The values that a context's opaques had at one time. */
struct fast_noted_opaques;

/* NULL when out of memory. */
struct fast_noted_opaques *fast_opaques_note(TALLOC_CTX *mem_ctx,
					     struct ldb_context *ldb);

/* Sets, in any context, those that became new or changed between two notes. */
bool fast_opaques_copy_changes(const struct fast_noted_opaques *before,
			       const struct fast_noted_opaques *after,
			       struct ldb_context *to);

/* Sets those that are new to NULL. False if any other has changed. */
bool fast_opaques_clear_new(const struct fast_noted_opaques *noted);

#endif
