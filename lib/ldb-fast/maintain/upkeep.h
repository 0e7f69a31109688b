/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Acts on what readers find. Nothing else on a search's path waits for a
 * writer, marks or removes a store, logs its state, or starts a repair.
 */
#ifndef LDB_FAST_MAINTAIN_UPKEEP_H
#define LDB_FAST_MAINTAIN_UPKEEP_H

#include "ldb-fast/session/file.h"

/* For a session that has just started. */
void fast_upkeep_start(struct fast_session *session);

/*
 * Notices `enable`, `disable`, a removed folder and crashes. It looks four
 * times a second at most, unless now is set. No snapshot may be in use.
 */
void fast_upkeep_refresh(struct fast_session *session, bool now);

/*
 * Under the read lock, before a search: waits for any writer that has committed
 * the database but not yet its store. Under LDB_FAST=on it also builds.
 */
void fast_upkeep_before_search(struct fast_session *session);

/* Before the outermost read lock is released. It ends that lock's snapshots. */
void fast_upkeep_before_unlock(struct fast_session *session);

/* Under the read lock: the store's state, with the same waiting and building.
 */
enum fast_state fast_upkeep_examine(struct fast_file *file);

/* Stops every process from using a store that is damaged or holds too much. */
void fast_upkeep_contain(struct fast_file *file, enum fast_state state);

/* Also logs a change of state once for all processes, and has it repaired. */
void fast_upkeep_report(struct fast_file *file, enum fast_state state);

#endif
