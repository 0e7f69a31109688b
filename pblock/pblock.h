/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The parameter block, through which modules speak to each other. Each carrier
 * holds one, and so does each search of a file.
 *
 * A field that nobody set is NULL, which means "everything". The pblock owns
 * none of the values, and one thread uses it at a time.
 */
#ifndef LDB_FAST_PBLOCK_H
#define LDB_FAST_PBLOCK_H

struct fast_pblock {
	struct ldb_request *req;
	struct fast_pblock *upper; /* of the request that caused this one */

	struct fast_request *request;	/* in the gate's */
	struct fast_checking *checking; /* in the check module's */

	/* In a search's: one field from each module above answer. */
	const struct fast_builder *builder;
	struct fast_scope *scope;
	struct fast_plan *plan;
	struct fast_entry *entry;

	/* In a carrier's: what its module asks of the backend. */
	struct fast_access *access;
	struct fast_page *page;
	const struct fast_order *order;
	const struct fast_attrs *dropped;
	const struct fast_range *range;
	const char *lent; /* an attribute whose values the module copies */

	/* In every carrier's: the entry that the backend is sending up. */
	const struct ldb_message *sent_message;
	const struct fast_row *sent_row;
};

#endif
