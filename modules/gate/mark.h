/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The mark of fault/watch.h lasts for the outermost read lock or transaction.
 */
#ifndef LDB_FAST_GATE_MARK_H
#define LDB_FAST_GATE_MARK_H

#include "ldb-fast/session/file.h"

void fast_mark_begin(struct fast_session *session);

/* The first search of a lock, or write of a transaction, gives the kind. */
void fast_mark_name(struct fast_session *session, struct ldb_request *req);

/* Does nothing while a lock or a transaction is held. Returns ret. */
int fast_mark_end(struct fast_session *session, int ret);

#endif
