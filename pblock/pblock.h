/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The per-request block, through which modules speak to each other.
 *
 * It is a small head, and parts that are made when one of their fields is first
 * set. A field that nobody set reads as NULL, which means "everything". The
 * block owns none of the values, and one thread uses it at a time.
 *
 * For each field X of type T in FAST_PBLOCK_FIELDS there are:
 *
 *   T fast_pblock_get_X(const struct fast_pblock *pb);
 *           NULL if the field is unset or pb is NULL.
 *   bool fast_pblock_set_X(struct fast_pblock *pb, T value);
 *           False when out of memory. Setting NULL never fails.
 */
#ifndef LDB_FAST_PBLOCK_H
#define LDB_FAST_PBLOCK_H

#include <stdbool.h>
#include <stddef.h>

struct fast_access;
struct fast_attrs;
struct fast_page;
struct fast_plan;
struct fast_row;
struct fast_trace;
struct ldb_message;
struct ldb_request;

/*
 * What most blocks use is in the head, and other fields that are used together
 * share a part: docs/cache.md has the profile.
 */
#define FAST_PBLOCK_HEAD_FIELDS(FIELD)                 \
	FIELD(head, wanted, const struct fast_attrs *) \
	FIELD(head, plan, struct fast_plan *)

#define FAST_PBLOCK_PART_FIELDS(FIELD)                          \
	FIELD(caller, sent_message, const struct ldb_message *) \
	FIELD(caller, sent_row, const struct fast_row *)        \
	FIELD(caller, access, struct fast_access *)             \
	FIELD(caller, page, struct fast_page *)                 \
	FIELD(caller, dropped, const struct fast_attrs *)       \
	FIELD(explain, trace, struct fast_trace *)

#define FAST_PBLOCK_FIELDS(FIELD) \
	FAST_PBLOCK_HEAD_FIELDS(FIELD) FAST_PBLOCK_PART_FIELDS(FIELD)

/*
 * In an upper block: the entry that the backend is sending up, and what the
 * modules above Samba's know of the caller.
 */
struct fast_pblock_caller {
	const struct ldb_message *sent_message;
	const struct fast_row *sent_row;
	struct fast_access *access;
	struct fast_page *page;
	const struct fast_attrs *dropped;
};

/* In a backend's block, only while a search is being explained. */
struct fast_pblock_explain {
	struct fast_trace *trace;
};

struct fast_pblock {
	struct ldb_request *req;
	struct fast_pblock *upper; /* of the request that caused this one */

	/* Private: use the accessors. */
	const struct fast_attrs *wanted; /* what the backend is to build */
	struct fast_plan *plan;		 /* and from which entries */
	struct fast_pblock_caller *caller;
	struct fast_pblock_explain *explain;
#ifdef LDB_FAST_PBLOCK_PROFILE
	struct fast_pblock_profile *profile;
#endif
};

/* A block with every field unset. NULL when out of memory. */
struct fast_pblock *fast_pblock_new(struct ldb_request *req);

/* Frees the head and its parts, but not upper. NULL is allowed. */
void fast_pblock_free(struct fast_pblock *pb);

/* The memory that the head and its parts take. */
size_t fast_pblock_bytes(const struct fast_pblock *pb);

#include "pblock/accessors.h"

#endif
