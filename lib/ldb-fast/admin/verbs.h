/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The verbs behind ldb_fast_call(). Python makes its reports from their
 * replies. */
#ifndef LDB_FAST_ADMIN_VERBS_H
#define LDB_FAST_ADMIN_VERBS_H

#include "ldb-fast/admin/api.h"
#include "ldb-fast/session/file.h"
#include "ldb-fast/util/json.h"

struct fast_admin {
	TALLOC_CTX *mem_ctx;
	const struct ldb_fast_call *call;
	struct fast_session *session;
	struct fast_json json; /* inside the reply's open object */
	bool failed;
	char *error;
};

void fast_admin_fail(struct fast_admin *admin, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* The same, with a line that belongs to mem_ctx, or NULL for lack of memory. */
void fast_admin_refuse(struct fast_admin *admin, char *line);

/* Takes the context's read lock, or fails the call. */
bool fast_admin_lock(struct fast_admin *admin);
void fast_admin_unlock(struct fast_admin *admin);

/* Fails the verb, and returns true, if `disable` has overtaken it. */
bool fast_admin_was_disabled(struct fast_admin *admin);

/* The state of a file's store. The caller holds the context's read lock. */
enum fast_state fast_admin_state(struct fast_file *file);

/* Moves the open cache's counts to the file's totals, and returns those. */
const _Atomic uint64_t *fast_admin_cache_counts(struct fast_file *file);

void fast_admin_reindex(struct fast_admin *admin);
void fast_admin_verify(struct fast_admin *admin);
void fast_admin_status(struct fast_admin *admin);
void fast_admin_counters(struct fast_admin *admin);
void fast_admin_top(struct fast_admin *admin);
void fast_admin_latency(struct fast_json *json, const struct fast_top *top);

#endif
