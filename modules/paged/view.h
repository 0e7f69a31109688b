/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Virtual list views, in place of Samba's vlv module. A view is a cursor over
 * the sorted GUIDs, and each window is read from it as a page is.
 */
#ifndef LDB_FAST_MODULES_PAGED_VIEW_H
#define LDB_FAST_MODULES_PAGED_VIEW_H

#include "modules/paged/fetch.h"

/* Reads the request into w. False if Samba's module is to have it. */
bool fast_view_is_ours(struct fast_paging *w, struct ldb_control *control);

/* w is a talloc child of its request. */
int fast_view_search(struct fast_paging *w);

#endif
