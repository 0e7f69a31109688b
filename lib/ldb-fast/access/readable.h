/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * One index of one attribute, without the postings that a caller can't read.
 *
 * Where it has no such posting, and is as it was built, that is the index
 * itself. Otherwise it is a copy in the process's memory. Either is found by a
 * pass over the whole index, which knows nothing of any filter. It is kept
 * until the attribute's postings change, and shared by all callers from whom
 * the same entries are hidden.
 */
#ifndef LDB_FAST_ACCESS_READABLE_H
#define LDB_FAST_ACCESS_READABLE_H

#include "ldb-fast/access/hidden.h"
#include "ldb-fast/store/keys.h"
#include "ldb-fast/store/postings.h"

/* For all that are kept with one schema. Those used longest ago go first. */
#define FAST_READABLE_BYTES_MAX ((size_t)64 << 20)
#define FAST_READABLE_MAX 1024

struct fast_readable;

/*
 * head is the start of any of the index's keys. The result lasts as long as
 * mem_ctx does. tag may be NULL, after a failure.
 *
 * NULL if a copy would be too large, or if testing that many candidates is
 * cheaper than the pass. Neither depends on the hidden values.
 */
const struct fast_readable *fast_readable_get(
	TALLOC_CTX *mem_ctx, struct fast_schema_tag *tag,
	const struct fast_snapshot *snapshot, const struct fast_hidden *hidden,
	const uint8_t head[FAST_KEY_ATTRIBUTE_HEAD], uint64_t candidates);

/* As fast_scan_start() and fast_postings_has(), for keys of that index. */
void fast_readable_scan(const struct fast_readable *readable,
			struct fast_scan *scan, struct fast_txn *txn,
			struct ldb_val from, struct ldb_val to);
bool fast_readable_has(const struct fast_readable *readable,
		       struct fast_txn *txn, struct ldb_val key, uint32_t id);

#endif
