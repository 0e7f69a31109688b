/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Virtual list views, in place of Samba's vlv module. A view is a cursor over
 * the sorted GUIDs, and each window is read from it as a page is.
 */
#ifndef LDB_FAST_MODULES_PAGED_VIEW_H
#define LDB_FAST_MODULES_PAGED_VIEW_H

#include "ldb-fast/session/session.h"

/* Takes a search with the VLV control, or passes it on to the next module. */
int fast_view_search(struct ldb_module *module, struct ldb_request *req,
		     struct ldb_control *control);

#endif
