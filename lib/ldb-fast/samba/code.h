/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Names for the code of Samba's that our upper modules bypass.
 *
 * A bypass copies what one of Samba's modules does, so after an update it could
 * undo a security fix. It may go in only above code that we have compared it
 * with, or that the administrator has: see `ldb-fast accept`.
 */
#ifndef LDB_FAST_SAMBA_CODE_H
#define LDB_FAST_SAMBA_CODE_H

#include "ldb-fast/samba/libldb.h"

/* A module and its fingerprint, as in "aclread:5f0c9a41d27b38e6". */
struct fast_code {
	char name[48];
};

/* False for a module that we never bypass, and when memory runs out. */
bool fast_code_of(struct ldb_module *module, struct fast_code *code);

/* The whole of the running series, as in "series:4.26". */
struct fast_code fast_code_of_series(void);

/* Whether it is from a build whose source we read, and which we tested on. */
bool fast_code_is_known(const struct fast_code *code);

#endif
