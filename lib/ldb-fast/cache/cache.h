/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The entry cache: opaque records in one bounded segment, shared by all the
 * processes and threads that use a database file.
 *
 * Every function takes a NULL cache, which holds nothing. None returns holding
 * a lock, and a handle stays valid in a forked child.
 */
#ifndef LDB_FAST_CACHE_CACHE_H
#define LDB_FAST_CACHE_CACHE_H

#include <stdbool.h>

#include "ldb-fast/cache/types.h"
#include "ldb-fast/shm/owner.h"

/*
 * Maps the cache, making it if need be. Memory is reserved only as it is used.
 * Returns an errno value as fast_segment_open() does: ERANGE if the file was
 * made with another size. *out is NULL on failure, and if size is too small.
 */
int fast_cache_open(const char *path, size_t size,
		    const struct fast_owner *owner, struct fast_cache **out);

void fast_cache_close(struct fast_cache *cache);

/*
 * Copies the record that was put under exactly this key to buf, which holds
 * FAST_CACHE_MAX_RECORD bytes, and returns its length. On a miss it returns 0,
 * and buf may have been written to. Never waits.
 *
 * scan says that this is part of a large search, and so no sign of popularity.
 */
size_t fast_cache_get(struct fast_cache *cache,
		      const struct fast_cache_key *key, bool scan, void *buf);

/* Starts to bring this id's record, if any, into the CPU's cache. */
void fast_cache_prefetch(const struct fast_cache *cache, uint32_t id);

/*
 * Keeps a copy of a record, in place of any other with that id. False if it was
 * not kept: it is empty or too long, or there is no room.
 *
 * With scan it takes only free room and never waits. Without, it may evict, and
 * may wait for another writer, for about 40 ms at most.
 */
bool fast_cache_put(struct fast_cache *cache, const struct fast_cache_key *key,
		    bool scan, const void *data, size_t len);

/*
 * Gives back the room of this id's record, or of another that shares its slot:
 * to tell them apart, a writer would have to page the records in. Never waits.
 */
void fast_cache_forget(struct fast_cache *cache, uint32_t id);

/*
 * The id that was last put under this name. It is a hint, which may be stale or
 * another name's: the caller must verify it. Neither function waits.
 */
bool fast_cache_find_name(struct fast_cache *cache, const char *casefold,
			  size_t len, uint32_t *id);
void fast_cache_put_name(struct fast_cache *cache, const char *casefold,
			 size_t len, uint32_t id);

/* Forgets every record and name. The counts stay. */
void fast_cache_clear(struct fast_cache *cache);

/* Empties it and frees its memory, whoever else has it mapped or is using it.
 */
void fast_cache_release(struct fast_cache *cache);

/* See fast_segment_check(). */
void fast_cache_check(struct fast_cache *cache);

/* True if that found the file cut short. The handle then keeps nothing. */
bool fast_cache_broken(const struct fast_cache *cache);

/* In bytes: its bound, and the records that it holds. */
size_t fast_cache_limit(const struct fast_cache *cache);
size_t fast_cache_used(const struct fast_cache *cache);

/* Adds to totals what all processes have counted since the last such call. */
void fast_cache_move_counts(struct fast_cache *cache,
			    _Atomic uint64_t totals[FAST_CACHE_COUNTS]);

#endif
