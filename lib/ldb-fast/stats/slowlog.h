/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The log of slow searches and transactions. */
#ifndef LDB_FAST_STATS_SLOWLOG_H
#define LDB_FAST_STATS_SLOWLOG_H

#include "ldb-fast/shm/owner.h"
#include "ldb-fast/stats/report.h"

/* At this size the log is renamed to <path>.old, in place of the last one. */
#define FAST_SLOWLOG_MAX_BYTES ((off_t)8 * 1024 * 1024)

struct fast_slowlog {
	const char *path; /* NULL for none */
	const struct fast_owner *owner;
	bool values; /* false masks those of DNs and filters */
};

/*
 * Each appends one line of printable ASCII with a single write, such as:
 *
 *   2025-01-31T09:15:02Z pid=812 ms=41.250 scope=sub read=9000 returned=1
 *   fallback=none unindexed=title base="OU=?,DC=?,DC=?" filter="(title=?)"
 *   attrs="cn,mail" checked=no service=LDAP client=192.0.2.7 account="EX/ann"
 *
 * fallback_name is NULL for none. The line is lost if the file can't be
 * written, or is one that fast_owner_open() refuses. Neither waits for another
 * process.
 */
void fast_slowlog_search(const struct fast_slowlog *log,
			 const struct fast_search_report *report,
			 const char *fallback_name);
void fast_slowlog_transaction(const struct fast_slowlog *log,
			      const struct fast_write_report *report);

#endif
