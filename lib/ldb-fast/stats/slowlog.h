/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The slow-search log. */
#ifndef LDB_FAST_STATS_SLOWLOG_H
#define LDB_FAST_STATS_SLOWLOG_H

#include "ldb-fast/stats/top.h"

/* At this size the log is renamed to <path>.old, in place of the last one. */
#define FAST_SLOWLOG_MAX_BYTES ((off_t)8 * 1024 * 1024)

/*
 * Appends one line of printable ASCII with a single write, such as (wrapped):
 *
 *   2025-01-31T09:15:02Z pid=812 ms=41.250 scope=sub read=9000 returned=1
 *   fallback=none unindexed=title base="OU=?,DC=?,DC=?" filter="(title=?)"
 *
 * Without values, those of the base and of the filter are masked. fallback_name
 * is NULL for none. The line is lost if the file can't be written, or is one
 * that fast_owner_open() refuses. Never waits for another process.
 */
void fast_slowlog_write(const char *path, const struct fast_owner *owner,
			const struct fast_search_report *report,
			const char *fallback_name, bool values);

#endif
