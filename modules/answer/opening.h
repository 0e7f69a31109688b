/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Answers the searches that Samba's modules make whenever a connection opens,
 * and that no store holds: for their own @ records, and for the spelling of
 * each partition's DN.
 */
#ifndef LDB_FAST_MODULES_ANSWER_OPENING_H
#define LDB_FAST_MODULES_ANSWER_OPENING_H

#include "ldb-fast/session/file.h"

/* True if it has taken req, which it then completes from a timer. */
bool fast_answer_opening(struct fast_file *file, struct ldb_request *req);

#endif
