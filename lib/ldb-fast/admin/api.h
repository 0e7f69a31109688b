/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The one entry point that the plug-in exports for its Python package.
 *
 * The package finds it with dlopen(LDB_FAST_SONAME, RTLD_NOLOAD) and dlsym(),
 * so it always speaks to the copy that libldb loaded. It is a function call,
 * not a request or a control, so no LDAP client can reach it.
 */
#ifndef LDB_FAST_ADMIN_API_H
#define LDB_FAST_ADMIN_API_H

#include <stdbool.h>
#include <stdint.h>
#include <talloc.h>

#define LDB_FAST_SONAME "ldb_fast.so"
#define LDB_FAST_CALL_SYMBOL "ldb_fast_call"

struct ldb_context;

/* Must not write to the database. Returning false stops the work. */
typedef bool (*ldb_fast_progress_fn)(void *private_data, const char *path,
				     uint64_t entries, double fraction);

enum ldb_fast_outcome {
	LDB_FAST_DONE,	      /* *reply is a JSON document */
	LDB_FAST_FAILED,      /* *reply is one line that names the cause */
	LDB_FAST_NOT_ATTACHED /* the context runs on bare stock; no reply */
};

struct ldb_fast_call {
	struct ldb_context *ldb; /* may be NULL for "about" */
	const char *verb;
	const char *argument;	       /* may be NULL */
	ldb_fast_progress_fn progress; /* may be NULL */
	void *private_data;
};

/* *reply belongs to mem_ctx. It is NULL when memory ran out. */
typedef enum ldb_fast_outcome (*ldb_fast_call_fn)(
	TALLOC_CTX *mem_ctx, const struct ldb_fast_call *call, char **reply);

#endif
