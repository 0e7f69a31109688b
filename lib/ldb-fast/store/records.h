/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The format of the record tree, which is keyed by a 32-bit number.
 *
 *   0                    the header: struct fast_meta
 *   1 .. 2^30 - 1        an entry's row, by the entry's id
 *   2^30 + n             security descriptor n: its bytes
 *   2^31                 the catalogue: see catalogue.h
 *   2^31 + 1             the attributes' versions: see versions.h
 *
 * A row is
 *
 *   0   version (8)            32  GUID (16)
 *   8   commit (8)             48  lengths (4 each) of the five fields below
 *   16  descriptor's hash (8)  68  stock's key, SID, class, DN and casefolded
 *   24  descriptor (4)             DN, each followed by a NUL
 *   28  flags (4)
 *
 * and is valid when its fields fill it exactly.
 *
 * A counter goes back when the store is restored from a copy, and the cache and
 * a process's verdicts do not go back with it. So their keys hold nothing that
 * is only counted: a version is random, and a descriptor has its hash.
 */
#ifndef LDB_FAST_STORE_RECORDS_H
#define LDB_FAST_STORE_RECORDS_H

#include "ldb-fast/stock/backend.h"
#include "ldb-fast/store/env.h"

/* Raise it with any change to what a store or its cache holds. */
#define FAST_FORMAT 5

#define FAST_ID_LIMIT (UINT32_C(1) << 30)
#define FAST_RECORD_CATALOGUE (UINT32_C(1) << 31)
#define FAST_RECORD_VERSIONS (FAST_RECORD_CATALOGUE + 1)
#define FAST_GUID_SIZE 16

struct fast_meta {
	uint32_t format;
	uint32_t complete;  /* 0 while it is being built */
	uint64_t epoch;	    /* random; names this build of the store */
	uint8_t secret[16]; /* random; for the hashes in keys */
	uint64_t commits;
	uint64_t version;	 /* random, and not 0; names the last commit */
	uint64_t access_version; /* the last that changed who may see what */
	struct fast_stamp stamp;
	uint64_t check_base; /* whether @OPTIONS has checkBaseOnSearch */
	uint64_t modified;   /* the database file's time, in nanoseconds */
	uint32_t last_id;
	uint32_t last_descriptor;
	uint64_t entries;
	uint64_t posted; /* the last id that a build has no postings in hand for
			  */
};

#define FAST_ROW_DELETED 1U
#define FAST_ROW_NC_HEAD 2U
#define FAST_ROW_HAS_GUID 4U
#define FAST_ROW_HAS_SID 8U

/* What scope and access are decided on, without reading the entry. */
struct fast_row {
	const struct fast_snapshot *snapshot; /* that it was read from */
	uint32_t id;
	uint32_t descriptor; /* 0 unless the entry has exactly one */
	uint32_t flags;
	uint64_t descriptor_hash;
	uint64_t version; /* of its last commit; 0 if that was the build's */
	uint64_t commit;  /* the count of commits then */
	const uint8_t *guid;
	struct ldb_val key;
	struct ldb_val sid;
	struct ldb_val class_name; /* the last value of objectClass */
	struct ldb_val dn;
	struct ldb_val fold;
};

/* Whatever is asked for should exist, so its absence is damage. */
bool fast_record_get(struct fast_txn *txn, uint32_t number,
		     struct ldb_val *payload);
bool fast_record_put(struct fast_txn *txn, uint32_t number,
		     struct ldb_val payload);
bool fast_record_delete(struct fast_txn *txn, uint32_t number);

/* A store of another format fails with MDB_VERSION_MISMATCH. */
bool fast_meta_get(struct fast_txn *txn, struct fast_meta *meta);
bool fast_meta_put(struct fast_txn *txn, const struct fast_meta *meta);

/* The row points into payload. False when the bytes are not a row. */
bool fast_row_parse(struct ldb_val payload, struct fast_row *row);
bool fast_row_get(struct fast_txn *txn, uint32_t id, struct fast_row *row);

/* For an id that is only a guess: its absence is no error. */
bool fast_row_peek(struct fast_txn *txn, uint32_t id, struct fast_row *row);

/* The payload for a row. Its data is NULL when out of memory. */
struct ldb_val fast_row_format(TALLOC_CTX *mem_ctx, const struct fast_row *row);

#endif
