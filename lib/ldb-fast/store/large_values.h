/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The format of an attribute that is too large for its entry's record. It is a
 * string in the cache's parts, numbered by the attribute's position in the
 * entry and by its detail.
 *
 *   0  the number of values (4)
 *   4  the offset of each value (4), and then that of the end
 *      then at each offset: the value's bytes, NUL
 *
 * So a range of values is read from just the parts that it lies in.
 */
#ifndef LDB_FAST_STORE_LARGE_VALUES_H
#define LDB_FAST_STORE_LARGE_VALUES_H

#include "ldb-fast/cache/parts.h"
#include "ldb-fast/util/bytes.h"

/* How much of an attribute's stored values a reader needs. */
enum fast_detail {
	FAST_AS_STORED,
	FAST_EXTENDED_LINKS, /* those not removed: their GUIDs, SIDs and DNs */
	FAST_PLAIN_LINKS,    /* their DNs alone */
	FAST_DETAILS
};

/* The values that a reader needs. Positions count those of that detail. */
struct fast_excerpt {
	enum fast_detail detail;
	uint32_t first;
	uint32_t last;
};

/* One attribute of one version of an entry. */
struct fast_large {
	struct fast_cache *cache;
	struct fast_cache_key key;
	uint32_t position; /* in the entry's record */
	bool scan;
};

/* Keeps el's values, if there is room. */
void fast_large_put(const struct fast_large *large, enum fast_detail detail,
		    const struct ldb_message_element *el);

/*
 * Sets el's values, on mem_ctx: those before the excerpt are empty, and those
 * after it left out. False on a miss, which may leave memory on mem_ctx too.
 */
bool fast_large_get(TALLOC_CTX *mem_ctx, const struct fast_large *large,
		    const struct fast_excerpt *excerpt,
		    struct ldb_message_element *el);

/* False if the cache has other values for the attribute than el's. */
bool fast_large_agrees(const struct fast_large *large,
		       const struct ldb_message_element *el);

#endif
