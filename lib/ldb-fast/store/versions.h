/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * For each attribute, the version of the last commit that changed its postings.
 *
 * The record holds 8 bytes for each slot of the catalogue. A new store's is
 * empty, and all its versions are 0.
 */
#ifndef LDB_FAST_STORE_VERSIONS_H
#define LDB_FAST_STORE_VERSIONS_H

#include "ldb-fast/store/postings.h"

/* Errors stick to the transaction. */
uint64_t fast_versions_get(struct fast_txn *txn, uint16_t slot);

/* Gives the version to each attribute that has a posting in the batch. */
void fast_versions_raise(struct fast_txn *txn, struct fast_batch *batch,
			 size_t slots, uint64_t version);

#endif
