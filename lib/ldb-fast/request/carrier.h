/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Carries an upper module's pblock through Samba's modules to the backend, in
 * a control. Its data is known by its talloc type, which no client can forge.
 *
 * A carrier that is "ours only" is a critical control, so stock refuses the
 * request. That is how a search that has bypassed one of Samba's modules fails
 * closed: whoever made the carrier must then run it again, the stock way.
 */
#ifndef LDB_FAST_REQUEST_CARRIER_H
#define LDB_FAST_REQUEST_CARRIER_H

#include "ldb-fast/samba/libldb.h"
#include "ldb-fast/memory/arena.h"
#include "pblock/pblock.h"

#define FAST_OID_CARRIER "ldb_fast.pblock"

struct fast_carrier {
	struct fast_pblock *pb;
	struct fast_arena arena; /* for what the pblock points to */
	struct ldb_control control;
	struct ldb_control *controls[]; /* those given, with this carrier's */
};

/* controls are borrowed, and may hold an outer carrier. NULL if out of memory.
 */
struct fast_carrier *fast_carrier_new(TALLOC_CTX *mem_ctx,
				      struct ldb_request *req,
				      struct ldb_control **controls,
				      bool ours_only);

/* NULL unless the control is a carrier. */
const struct fast_carrier *fast_carrier_in(const struct ldb_control *control);

/* The row of a message that our backend has just sent up, or NULL. */
const struct fast_row *fast_carrier_row(const struct fast_carrier *carrier,
					const struct ldb_message *msg);

/* Sets result to the nearest upper pblock's value of a field, or to NULL. */
#define FAST_INHERIT(result, pb, field)                                \
	do {                                                           \
		const struct fast_pblock *up_ = (pb)->upper;           \
		for ((result) = NULL; up_ != NULL && (result) == NULL; \
		     up_ = up_->upper) {                               \
			(result) = fast_pblock_get_##field(up_);       \
		}                                                      \
	} while (0)

#endif
