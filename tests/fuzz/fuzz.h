/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* What the fuzzers share. The *support.c files here are tests/unit's. */
#ifndef LDB_FAST_TESTS_FUZZ_H
#define LDB_FAST_TESTS_FUZZ_H

#include "ldb-fast/util/bytes.h"
#include "tests/lib/support.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A folder that lasts until the fuzzer exits. */
const struct scratch *fuzz_scratch(void);

/* Takes up to this many bytes off the front of the input. */
struct ldb_val fuzz_bytes(struct ldb_val *input, size_t length);

/* Takes a number of 1 to 8 bytes. Missing bytes are zero. */
uint64_t fuzz_number(struct ldb_val *input, size_t length);

/* True if part lies inside whole. */
bool fuzz_within(struct ldb_val part, struct ldb_val whole);

#endif
