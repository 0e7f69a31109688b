/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The file DATABASE.fast, whose presence enables a database:
 *
 *   database = /var/lib/samba/private/sam.ldb
 *   directory = /var/cache/samba/ldb-fast/5f0c9a41d27b38e6
 *   configfile = /etc/samba/smb.conf
 *   tmpfs = /dev/shm
 *   accepted = build:8d1e0b6a33c7f254 series:4.26
 *   shadow = yes
 *
 * Paths are absolute, the last four lines are optional, and others ignored.
 * A marker counts only for the database that it names, so a copied or restored
 * DC never shares its original's derived data.
 */
#ifndef LDB_FAST_PROCESS_MARKER_H
#define LDB_FAST_PROCESS_MARKER_H

#include <sys/stat.h>

#include "ldb-fast/samba/libldb.h"

#define FAST_MARKER_SUFFIX ".fast"

struct fast_marker {
	const char *database;
	const char *directory;
	const char *configfile; /* may be NULL */
	const char *tmpfs;	/* may be NULL */
	const char *accepted;	/* names from samba/code.h; may be NULL */
	bool shadow;
	bool owned_by_root;
};

/* NULL unless text is a marker. */
struct fast_marker *fast_marker_parse(TALLOC_CTX *mem_ctx, struct ldb_val text);

/*
 * NULL unless the database at this real path has a marker that only its owner
 * or root can have written. errno is changed only by a call that fails.
 */
struct fast_marker *fast_marker_read(TALLOC_CTX *mem_ctx, const char *database);

/*
 * A quicker test, for a database that was enabled a moment ago. Also true if
 * the process may not look.
 */
bool fast_marker_exists(const char *database);

#endif
