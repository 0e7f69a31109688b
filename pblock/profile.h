/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * With -DLDB_FAST_PBLOCK_PROFILE, each pblock counts the gets and sets of its
 * fields. When it is freed it appends a line to the file that the environment
 * variable LDB_FAST_PBLOCK_PROFILE names: its bytes, then name:gets:sets for
 * each field. Setting NULL in a part that is absent does nothing, and is not
 * counted. pblock/report.py reads that file.
 */
#ifndef LDB_FAST_PBLOCK_PROFILE_H
#define LDB_FAST_PBLOCK_PROFILE_H

#include <stdbool.h>
#include <stddef.h>

struct fast_pblock_profile;

/* These exist only in a profiling build. profile may be NULL. */
struct fast_pblock_profile *fast_pblock_profile_begin(void);
void fast_pblock_profile_count(struct fast_pblock_profile *profile,
			       const char *name, bool set);
void fast_pblock_profile_end(struct fast_pblock_profile *profile, size_t bytes);

#ifdef LDB_FAST_PBLOCK_PROFILE
#define FAST_PBLOCK_COUNT(pb, name, set)                                      \
	fast_pblock_profile_count((pb) == NULL ? NULL : (pb)->profile, #name, \
				  set)
#else
#define FAST_PBLOCK_COUNT(pb, name, set) ((void)0)
#endif

#endif
