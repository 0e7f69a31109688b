/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * For each link that a write changes, Samba searches every partition for the
 * GUID at its other end. Stock reads the partition's head each time, to check
 * the base, and that is most of what a search that finds nothing costs.
 */
#ifndef LDB_FAST_MODULES_ANSWER_ELSEWHERE_H
#define LDB_FAST_MODULES_ANSWER_ELSEWHERE_H

#include "ldb-fast/session/file.h"

/*
 * Whether req is such a search, in a transaction that has not written to this
 * file, and stock would complete it with no entry. It reads only from stock.
 */
bool fast_guid_is_elsewhere(struct fast_file *file, struct ldb_request *req);

#endif
