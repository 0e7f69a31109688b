/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The lists of fields that the accessors and the profile are made from. */
#ifndef LDB_FAST_PBLOCK_FIELDS_H
#define LDB_FAST_PBLOCK_FIELDS_H

struct fast_access;
struct fast_attrs;
struct fast_builder;
struct fast_checking;
struct fast_entry;
struct fast_order;
struct fast_page;
struct fast_plan;
struct fast_range;
struct fast_request;
struct fast_row;
struct fast_scope;
struct fast_search;
struct ldb_message;

/*
 * The two fields that name a pblock's owner lie in the head. Other fields that
 * are used together share a part: docs/memory.md has the profile.
 */
#define FAST_PBLOCK_HEAD_FIELDS(FIELD)              \
	FIELD(head, request, struct fast_request *) \
	FIELD(head, search, struct fast_search *)

#define FAST_PBLOCK_PART_FIELDS(FIELD)                          \
	FIELD(backend, builder, const struct fast_builder *)    \
	FIELD(backend, scope, struct fast_scope *)              \
	FIELD(backend, plan, struct fast_plan *)                \
	FIELD(backend, entry, struct fast_entry *)              \
	FIELD(caller, sent_message, const struct ldb_message *) \
	FIELD(caller, sent_row, const struct fast_row *)        \
	FIELD(caller, access, struct fast_access *)             \
	FIELD(caller, page, struct fast_page *)                 \
	FIELD(caller, order, const struct fast_order *)         \
	FIELD(caller, dropped, const struct fast_attrs *)       \
	FIELD(links, range, const struct fast_range *)          \
	FIELD(links, lent, const char *)                        \
	FIELD(check, checking, struct fast_checking *)

#define FAST_PBLOCK_FIELDS(FIELD) \
	FAST_PBLOCK_HEAD_FIELDS(FIELD) FAST_PBLOCK_PART_FIELDS(FIELD)

#endif
