/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Carries an upper module's pblock through Samba's modules to the backend, in
 * a control. It is known by its address, which no client can forge. Samba's
 * modules pass a search's controls on with it, and give none to the searches
 * that they make for themselves.
 *
 * A carrier that is "ours only" is a critical control, so stock's backend
 * refuses the request. That is how a search that has bypassed one of Samba's
 * modules fails closed, and the gate then tries again without a bypass. Any
 * other carrier has no OID, like a control that rootdse has decided to ignore.
 */
#ifndef LDB_FAST_REQUEST_CARRIER_H
#define LDB_FAST_REQUEST_CARRIER_H

#include "ldb-fast/samba/libldb.h"
#include "ldb-fast/memory/arena.h"
#include "pblock/pblock.h"

struct fast_carrier {
	struct fast_pblock pb;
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
static inline struct fast_carrier *
fast_carrier_in(const struct ldb_control *control)
{
	const uintptr_t start =
		(uintptr_t)control - offsetof(struct fast_carrier, control);

	return (uintptr_t)control->data == start ? control->data : NULL;
}

/* The carrier among req's controls, or NULL. */
const struct fast_carrier *fast_carrier_of(const struct ldb_request *req);

/*
 * The gate's request, if req is the caller's own search on its way down. NULL
 * for a search that a module makes on the side.
 */
struct fast_request *fast_request_carried(const struct ldb_request *req);

/* The row of a message that our backend has just sent up, or NULL. */
const struct fast_row *fast_carrier_row(const struct fast_carrier *carrier,
					const struct ldb_message *msg);

/* Sets result to the nearest upper pblock's value of a field, or to NULL. */
#define FAST_INHERIT(result, pb, field)                                \
	do {                                                           \
		const struct fast_pblock *up_ = (pb).upper;            \
		for ((result) = NULL; up_ != NULL && (result) == NULL; \
		     up_ = up_->upper) {                               \
			(result) = up_->field;                         \
		}                                                      \
	} while (0)

#endif
