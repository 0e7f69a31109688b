/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* A real plain ldb file, open both on stock and on the product's modules. */
#ifndef LDB_FAST_TESTS_DIRECTORY_SUPPORT_H
#define LDB_FAST_TESTS_DIRECTORY_SUPPORT_H

#include "ldb-fast/session/file.h"
#include "tests/lib/support.h"

#define ROOT "dc=example"

/* A talloc object, which owns both contexts. */
struct directory {
	struct ldb_context *stock;
	struct ldb_context *fast;
	struct fast_session *session;
	uint64_t entries;
};

/* A search. Each context parses the base for itself. */
struct query {
	const char *base;
	enum ldb_scope scope;
	struct ldb_parse_tree *tree;
	const char *const *attrs;
};

/* A context with Samba's syntaxes. Its links are member, memberOf, manager. */
struct ldb_context *samba_ldb(TALLOC_CTX *mem_ctx);

/*
 * Makes a tdb file that holds ROOT, and its store. Stock indexes objectClass,
 * cn, member and uSNChanged. Entries get their ids in the order of adding.
 */
struct directory *directory_new(const struct scratch *scratch);

/* Adds the entry that this LDIF describes, with a class and a GUID. */
void directory_add(struct directory *directory, const char *format, ...)
	PRINTF_ATTRIBUTE(2, 3);

/* Runs a verb of admin/api.h, and returns its JSON. */
const char *directory_call(TALLOC_CTX *mem_ctx,
			   const struct directory *directory, const char *verb);

/* How many searches the fast path has answered. */
uint64_t directory_answered(const struct directory *directory);

/*
 * Requires that both contexts give the same answer, in any order. Returns the
 * number of entries, or minus the result code.
 */
int directory_compare(const struct directory *directory,
		      const struct query *query);

#endif
