/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Whether an attribute is hidden from a caller on many of a file's
 * entries. Reading its index would then take time in step with the number of
 * hidden values that match, which is enough to measure.
 *
 * It is judged on a fixed sample of entries, and no answer rests on it.
 */
#ifndef LDB_FAST_ACCESS_SAMPLE_H
#define LDB_FAST_ACCESS_SAMPLE_H

#include "ldb-fast/access/access.h"

/* The store must index the attribute. */
bool fast_is_widely_hidden(struct fast_access *access, struct fast_db *db,
			   struct fast_name attribute);

#endif
