/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The parameter block, through which modules speak to each other.
 *
 * It is a small head, and parts that are made when one of their fields is first
 * set. A field that nobody set reads as NULL, which means "everything". The
 * pblock owns none of the values, and one thread uses it at a time.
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

#include "pblock/fields.h"

struct ldb_request;

/* In a backend's pblock: one field from each module above answer. */
struct fast_pblock_backend {
	const struct fast_builder *builder;
	struct fast_scope *scope;
	struct fast_plan *plan;
	struct fast_entry *entry;
};

/*
 * In an upper pblock: the entry that the backend is sending up, and what the
 * modules above Samba's know of the caller.
 */
struct fast_pblock_caller {
	const struct ldb_message *sent_message;
	const struct fast_row *sent_row;
	struct fast_access *access;
	struct fast_page *page;
	const struct fast_order *order;
	const struct fast_attrs *dropped;
};

/* In an upper pblock, for a search that may return a group's members. */
struct fast_pblock_links {
	const struct fast_range *range;
	/* An attribute whose values the upper module copies. */
	const char *lent;
};

/* In the check module's pblock, for the gate. */
struct fast_pblock_check {
	struct fast_checking *checking;
};

struct fast_pblock {
	struct ldb_request *req;
	struct fast_pblock *upper; /* of the request that caused this one */

	/* Private: use the accessors. */
	struct fast_request *request; /* in the gate's pblock */
	struct fast_search *search;   /* in a backend's */
	struct fast_pblock_backend *backend;
	struct fast_pblock_caller *caller;
	struct fast_pblock_links *links;
	struct fast_pblock_check *check;
#ifdef LDB_FAST_PBLOCK_PROFILE
	struct fast_pblock_profile *profile;
#endif
};

/* A pblock with every field unset. NULL when out of memory. */
struct fast_pblock *fast_pblock_new(struct ldb_request *req);

/* Frees the head and its parts, but not upper. NULL is allowed. */
void fast_pblock_free(struct fast_pblock *pb);

/* The memory that the head and its parts take. */
size_t fast_pblock_bytes(const struct fast_pblock *pb);

#include "pblock/accessors.h"

#endif
