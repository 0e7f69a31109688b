/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Lets `ldb-fast status` see the settings that a process is running with. A
 * session maps an empty file in memory, whose name /proc/PID/maps shows:
 *
 *   ldb-fast:FOLDER:SHADOW:SETTINGS
 *
 * FOLDER is the hash of the folder's path. SHADOW is "yes" or "no" where the
 * settings decide it, and "enable" where that command does. SETTINGS is their
 * hash, or 0 if they are not all from smb.conf. A label ends with its process,
 * however that ends, and a child of fork() inherits it.
 *
 * A session in which the indexes only narrow adds ldb-fast:FOLDER:narrow.
 */
#ifndef LDB_FAST_FOLDER_LABEL_H
#define LDB_FAST_FOLDER_LABEL_H

#include "ldb-fast/session/session.h"

/* For a session that has found its folder. To go without one is no error. */
void fast_label_show(struct fast_session *session);

/* Once its stack is arranged. */
void fast_label_show_level(struct fast_session *session);

void fast_label_remove(struct fast_session *session);

#endif
