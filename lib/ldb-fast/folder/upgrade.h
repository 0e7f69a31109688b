/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Clears up after ldb-fast 0.3, which kept its derived files on disk. */
#ifndef LDB_FAST_FOLDER_UPGRADE_H
#define LDB_FAST_FOLDER_UPGRADE_H

#include "ldb-fast/session/session.h"

/*
 * Removes that release's files once none of its processes is left, and stays
 * switched off if it was. The session has entered its folder.
 */
void fast_upgrade(struct fast_session *session);

#endif
