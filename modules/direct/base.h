/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* What Samba's extended_dn_in does for a base that has a GUID or a SID. */
#ifndef LDB_FAST_MODULES_DIRECT_BASE_H
#define LDB_FAST_MODULES_DIRECT_BASE_H

#include "ldb-fast/request/controls.h"
#include "ldb-fast/session/session.h"

#define FAST_BASE_UNDECIDED (-1)

/*
 * Puts the entry's DN in place of req's base, or returns stock's error with its
 * text set. req is never a caller's own: libldb sends a copy down the stack.
 */
int fast_base_resolve(struct fast_session *session, struct ldb_request *req,
		      const struct fast_controls *controls);

#endif
