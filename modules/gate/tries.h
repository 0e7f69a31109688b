/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Runs a request's tries. The outermost read lock is held, or deferred. */
#ifndef LDB_FAST_MODULES_GATE_TRIES_H
#define LDB_FAST_MODULES_GATE_TRIES_H

#include "ldb-fast/session/request.h"

/* Both return what a module's search operation does. */
int fast_tries_start(struct fast_session *session, struct ldb_request *req);

/* Sends req on as it is, under a real lock, and makes no request of it. */
int fast_pass_on(struct fast_session *session, struct ldb_request *req);

#endif
