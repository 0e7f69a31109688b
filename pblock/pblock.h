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

/* Fields that are used together share a part: see docs/cache.md. */
#define FAST_PBLOCK_FIELDS(FIELD)                             \
	FIELD(search, wanted, const struct fast_attrs *)      \
	FIELD(search, plan, struct fast_plan *)               \
	FIELD(explain, trace, struct fast_trace *)            \
	FIELD(caller, dropped, const struct fast_attrs *)     \
	FIELD(caller, access, struct fast_access *)           \
	FIELD(caller, page, struct fast_page *)               \
	FIELD(sent, sent_message, const struct ldb_message *) \
	FIELD(sent, sent_row, const struct fast_row *)

/* In a backend's block: what to build, and from which entries. */
struct fast_pblock_search {
	const struct fast_attrs *wanted;
	struct fast_plan *plan;
};

/* In a backend's block, only while a search is being explained. */
struct fast_pblock_explain {
	struct fast_trace *trace;
};

/* In an upper block: what the modules above Samba's know of the caller. */
struct fast_pblock_caller {
	const struct fast_attrs *dropped;
	struct fast_access *access;
	struct fast_page *page;
};

/* In an upper block: the entry that the backend is sending up. */
struct fast_pblock_sent {
	const struct ldb_message *sent_message;
	const struct fast_row *sent_row;
};

struct fast_pblock {
	struct ldb_request *req;
	struct fast_pblock *upper; /* of the request that caused this one */

	/* Private: use the accessors. */
	struct fast_pblock_search *search;
	struct fast_pblock_explain *explain;
	struct fast_pblock_caller *caller;
	struct fast_pblock_sent *sent;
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
