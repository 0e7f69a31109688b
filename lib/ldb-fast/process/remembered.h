/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * What each new connection reads from a database file, kept for the process.
 *
 * It holds for one state of the file, which is named by the file's identity,
 * its time when the context opened it, and its count of changes. The count is
 * read as for a deferred lock: see lock.h.
 */
#ifndef LDB_FAST_PROCESS_REMEMBERED_H
#define LDB_FAST_PROCESS_REMEMBERED_H

#include "ldb-fast/stock/backend.h"

#define FAST_RECORD_ATTRS_MAX 32

/* These return false, or NULL, unless it is known for this count. */
bool fast_recall_stamp(const struct fast_backend *backend, int64_t count,
		       struct fast_stamp *stamp);

/* A copy of the record, with its DN and those of its attributes in attrs. */
struct ldb_message *fast_recall_record(TALLOC_CTX *mem_ctx,
				       const struct fast_backend *backend,
				       int64_t count, const char *name,
				       const char *const *attrs);

/* These forget any other state of the file. Failing to keep it is no error. */
void fast_remember_stamp(const struct fast_backend *backend, int64_t count,
			 const struct fast_stamp *stamp);
void fast_remember_record(const struct fast_backend *backend, int64_t count,
			  const char *name, const struct ldb_message *msg);

#endif
