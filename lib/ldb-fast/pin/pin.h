/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * One snapshot of each store for each outermost read lock, pinned at first use
 * and only if it mirrors the state that stock has locked.
 *
 * Nothing here waits, logs or changes a store. What it finds is left in
 * file->state and in the snapshot's error, for maintain/upkeep.h.
 */
#ifndef LDB_FAST_PIN_PIN_H
#define LDB_FAST_PIN_PIN_H

#include "ldb-fast/session/file.h"

/*
 * FAST_ANSWERED if file->snapshot can be read until the lock ends. The session
 * is switched on.
 *
 * Nothing is pinned inside a transaction. What a search finds there can decide
 * what Samba writes and replicates, so every entry comes from stock's backend.
 */
enum fast_fallback fast_pin(struct fast_file *file);

/* FAST_ANSWERED unless reading the snapshot has failed, or proves nothing. */
enum fast_fallback fast_pin_check(const struct fast_file *file);

/* Why no snapshot is to be pinned now, whatever the store's state. */
enum fast_fallback fast_pin_obstacle(const struct fast_file *file);

/* Looks again, at a store that is not pinned. Sets and returns file->state. */
enum fast_state fast_pin_afresh(struct fast_file *file);

#endif
