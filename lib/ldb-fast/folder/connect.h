/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Makes a session and its files as stock connects, and ends them with it. */
#ifndef LDB_FAST_FOLDER_CONNECT_H
#define LDB_FAST_FOLDER_CONNECT_H

#include "ldb-fast/session/file.h"

/*
 * Called before stock connects. Returns NULL, leaving the ldb_context on bare
 * stock, unless the database at path is enabled and ldb-fast can serve it.
 */
struct fast_session *fast_session_new(struct ldb_context *ldb, const char *path,
				      const char *const *options,
				      struct ldb_module **head);

/* Called after stock has connected, and perhaps made the file. */
bool fast_session_start(struct fast_session *session, const char *path);

/* Leaves the ldb_context on bare stock after all. */
void fast_session_drop(struct fast_session *session);

/*
 * Adds the file that stock has just opened, to a session that has its lock.
 * NULL on failure.
 */
struct fast_file *fast_file_new(TALLOC_CTX *mem_ctx,
				struct fast_session *session,
				struct ldb_module *stock, const char *path,
				bool is_tdb);

#endif
