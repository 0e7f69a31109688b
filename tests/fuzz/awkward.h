/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* One small file with awkward DNs, values and syntaxes, to search both ways. */
#ifndef LDB_FAST_TESTS_AWKWARD_H
#define LDB_FAST_TESTS_AWKWARD_H

#include "tests/fuzz/fuzz.h"
#include "tests/lib/directory_support.h"

/* Made at the first call. It lasts until the fuzzer exits. */
const struct directory *awkward_directory(void);

/* One of its entries, as stock reads it. */
const struct ldb_message *awkward_entry(uint64_t choice);

/* Takes an edit off the input, and returns the text with that edit made. */
struct ldb_val awkward_edit(TALLOC_CTX *mem_ctx, struct ldb_val text,
			    struct ldb_val *input);

#endif
