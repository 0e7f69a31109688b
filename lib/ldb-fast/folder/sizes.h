/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * How much memory and address space a database's derived files may take. It
 * follows from the size of the database and of the tmpfs. Indexes come first,
 * and the caches share what they are expected to leave.
 */
#ifndef LDB_FAST_FOLDER_SIZES_H
#define LDB_FAST_FOLDER_SIZES_H

#include "ldb-fast/session/file.h"

/* How large a store that is made now can grow. */
size_t fast_store_map_size(const struct fast_file *file);

/* For the cache of a store that is made now. */
struct fast_cache_sizes fast_sizes_for_cache(const struct fast_file *file);

/* The size of the open store's cache, under the session's settings. */
uint64_t fast_cache_size(const struct fast_file *file);

/* The address space that must be left to the program after any mapping. */
uint64_t fast_sizes_address_space(const struct fast_session *session);

/* Records whether the last build failed for lack of room. */
void fast_sizes_note_build(const struct fast_session *session, bool fitted);

/* Whether it did, and there is no more room now. */
bool fast_sizes_lack_room(const struct fast_session *session);

/* Says how large the tmpfs must be, and how to make it so. */
char *fast_sizes_advice(TALLOC_CTX *mem_ctx,
			const struct fast_session *session);

/* The same if the open store's cache is too small for its file, or else NULL.
 */
char *fast_sizes_cache_advice(TALLOC_CTX *mem_ctx,
			      const struct fast_file *file);

#endif
