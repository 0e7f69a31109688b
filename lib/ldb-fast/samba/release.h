/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Which Samba this process runs, and whether the plug-in fits it.
 *
 * That is decided when libldb loads the plug-in, so one build serves every
 * series: the public structures of ldb are the same in all of them.
 */
#ifndef LDB_FAST_SAMBA_RELEASE_H
#define LDB_FAST_SAMBA_RELEASE_H

#include <stdbool.h>

/* The series, 4.N, whose source we have read. The wscript reads these too. */
#define FAST_OLDEST_SERIES 17
#define FAST_NEWEST_SERIES 25

struct fast_release {
	char ldb_version[24];
	char series[24]; /* such as "4.22"; empty if it can't be told */
	bool is_newer;	 /* than FAST_NEWEST_SERIES */
};

extern struct fast_release fast_release;

/* Fills fast_release and fast_stock. False if the plug-in does not fit. */
bool fast_release_load(const char *ldb_version);

/* NULL if every symbol was found and every layout proved, or else the cause. */
const char *fast_release_unfit(void);

#endif
