/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Has stores rebuilt without anyone asking, by starting
 * `ldb-fast reindex --if-needed` as a process of its own. A server's threads,
 * locks and clients are then never involved, and the repair reads smb.conf as
 * it is now.
 *
 * Its errors go to repair.log, which is on tmpfs so that no search waits for a
 * frozen disk. `ldb-fast status` shows the last line, and the process that
 * starts the next repair copies it to its own log.
 */
#ifndef LDB_FAST_MAINTAIN_REPAIR_H
#define LDB_FAST_MAINTAIN_REPAIR_H

#include "ldb-fast/session/file.h"

/* Whether it started one. Cheap when one was started lately, or is running. */
bool fast_repair_request(struct fast_session *session);

/* For a cause that a repair may leave in place: once in a process's life. */
void fast_repair_request_once(struct fast_session *session);

/* Forgets why an earlier repair failed. */
void fast_repair_clear_log(const struct fast_session *session);

/*
 * Takes the lock that one builder at a time holds. Returns a descriptor to
 * close, or -1 and sets errno.
 */
int fast_repair_lock(const struct fast_session *session, bool wait);

#endif
