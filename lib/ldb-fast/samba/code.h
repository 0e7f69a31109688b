/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Names for the build of Samba that this process has loaded.
 *
 * A bypass copies what Samba's code does, so after an update it could undo a
 * security fix. It may go in only on a build that we have reviewed, or that the
 * administrator has compared it with: see `ldb-fast accept`.
 */
#ifndef LDB_FAST_SAMBA_CODE_H
#define LDB_FAST_SAMBA_CODE_H

#include "ldb-fast/samba/libldb.h"

struct fast_code {
	char name[48];
};

/*
 * As in "build:5f0c9a41d27b38e6". It covers the bytes of each of Samba's
 * modules from head to just above end, which are a known stack, and of the
 * libraries whose work we replace or imitate. The name is empty if one can't be
 * read. If head is NULL, it is the name that this process was last given.
 */
struct fast_code fast_code_of_build(struct ldb_module *head,
				    const struct ldb_module *end);

/* The whole of the running series, as in "series:4.26". */
struct fast_code fast_code_of_series(void);

/* The package that this is the build of, if we have reviewed it, or NULL. */
const char *fast_code_reviewed(const struct fast_code *code);

#endif
