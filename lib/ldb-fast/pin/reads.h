/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * What one search read from a DC's files, and whether it would read the same
 * now. modules/recall/recall.c argues why that is enough to repeat its answer.
 *
 * A read is one of three things, each of which can be tested later:
 *
 *   a row     The entry with this id has this version. A version is random, and
 *             each change to the entry gives it another.
 *   a list    So many entries are under this key of the store, perhaps none.
 *             Each is also noted as a row, so it is still under the key, and
 *             the same number means that no other has joined them.
 *   a file    It has the same stamp, so nothing in it has changed.
 *
 * Whoever reads a snapshot calls fast_pin() first, which counts the call in
 * file->unnoted_reads. Noting a lookup as rows and lists takes one off. If any
 * is left when the search ends, the whole file is noted. So code that knows
 * nothing of this can only make an answer last less long.
 *
 * Ids and versions start again in each build of a store. So all that was read
 * is void once any file has another store. It is also void after any change to
 * sam.ldb itself, the configuration, the schema or the list of partitions,
 * since Samba's modules keep parts of those and do not read them again.
 */
#ifndef LDB_FAST_PIN_READS_H
#define LDB_FAST_PIN_READS_H

#include "ldb-fast/session/file.h"

/*
 * The states that one context has seen, numbered from 1. Valid when zeroed.
 * Each file has its own part, in file->seen.
 */
struct fast_history {
	uint64_t now;
	uint64_t voided_at;
	uint64_t schema_serial;
	size_t files;
};

/*
 * Moves on to the state that the read lock shows. False if that can't be told,
 * as when this process has a transaction open.
 */
bool fast_history_update(struct fast_history *history,
			 struct fast_session *session);

/* Notes what the session reads from now on. NULL when out of memory. */
struct fast_reads *fast_reads_begin(TALLOC_CTX *mem_ctx,
				    struct fast_session *session,
				    const struct fast_history *history);

/* Stops noting. False if something was read that can't be tested. */
bool fast_reads_end(struct fast_session *session);

/* Whether they would all find the same in the history's present state. */
bool fast_reads_hold(struct fast_reads *reads,
		     const struct fast_history *history);

/*
 * The rest do nothing unless session->reads is set. The first two follow a
 * fast_pin() that succeeded.
 *
 * A search that the snapshot answered, by testing each entry on its own. fold
 * is its base, and row is the base's own, or NULL.
 */
void fast_reads_note_search(struct fast_file *file,
			    const struct ldb_search *search,
			    struct ldb_val fold, const struct fast_row *row);

/* A lookup of the entries that have this value. */
void fast_reads_note_value(struct fast_file *file, const char *attribute,
			   struct ldb_val value);

/* A request that the file's snapshot did not answer. */
void fast_reads_note_stock(struct fast_file *file);

#endif
