/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Which of Samba's modules have nothing to do for a search. */
#ifndef LDB_FAST_REQUEST_IDLE_H
#define LDB_FAST_REQUEST_IDLE_H

#include "ldb-fast/session/session.h"

/*
 * The module whose next is to get a search that aclread need not see. The
 * search has an ordinary base, and only controls that controls.h knows.
 */
struct ldb_module *fast_idle_below_aclread(const struct fast_session *session,
					   struct ldb_request *req);

#endif
