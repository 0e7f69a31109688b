/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Checks the two header pages of an LMDB file, which LMDB itself trusts. */
#ifndef LDB_FAST_STORE_HEADER_H
#define LDB_FAST_STORE_HEADER_H

#include <stddef.h>

/*
 * Returns 0, an errno value, or MDB_CORRUPTED if a header would make LMDB fault
 * or map far more than the file and the limit. A writer may be committing.
 * Sets *map_size to what the file was made to grow to, or the limit if less.
 */
int fast_header_check(const char *path, size_t limit, size_t *map_size);

#endif
