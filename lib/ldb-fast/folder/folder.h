/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Finds, enters and leaves a database's folders, on disk and on tmpfs. */
#ifndef LDB_FAST_FOLDER_FOLDER_H
#define LDB_FAST_FOLDER_FOLDER_H

#include "ldb-fast/session/session.h"

/* Reads the marker. False if the database is not enabled. */
bool fast_folder_find(struct fast_session *session);

/* Leaves folder.map NULL if a folder can't be used. */
void fast_folder_enter(struct fast_session *session);

/* Says why that is, and what to do. NULL when out of memory. */
char *fast_folder_problem(TALLOC_CTX *mem_ctx,
			  const struct fast_session *session);

/* Closes every store too. */
void fast_folder_leave(struct fast_session *session);

/* Whether it was removed, or the database disabled. Makes system calls. */
bool fast_folder_is_lost(const struct fast_session *session);

/* Takes back the mark of the request under way, if there is one. */
void fast_folder_unmark(struct fast_session *session);

#endif
