/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * What a process keeps for all its connections, since each LDAP bind makes one:
 * parsed settings, and open stores with their parsed catalogues. All are only
 * read once they are made, so threads may share them.
 *
 * Verdicts last as long too, but belong to a schema: see access/verdicts.h.
 */
#ifndef LDB_FAST_PROCESS_PROCESS_H
#define LDB_FAST_PROCESS_PROCESS_H

#include "ldb-fast/process/settings.h"
#include "ldb-fast/store/update.h"

/*
 * The parsed form of what get returns. Give it back when done. NULL when out of
 * memory.
 */
const struct fast_settings *fast_process_settings(fast_setting_fn get,
						  void *source);
void fast_process_put_settings(const struct fast_settings *settings);

/* A hash of the text that the settings were parsed from. */
uint64_t fast_process_settings_hash(const struct fast_settings *settings);

/*
 * Sets store->catalogue, which lasts as long as store->env is open. Returns an
 * error of the store's.
 */
int fast_process_catalogue(struct fast_store *store);

#endif
