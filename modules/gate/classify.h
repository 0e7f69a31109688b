/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* What the gate decides about a caller's search, once, before its first try. */
#ifndef LDB_FAST_MODULES_GATE_CLASSIFY_H
#define LDB_FAST_MODULES_GATE_CLASSIFY_H

#include "ldb-fast/session/request.h"

struct fast_class {
	enum fast_try first_try;
	bool is_repeatable; /* it keeps no state in Samba's modules */
	bool has_parts;	    /* in several partitions, or by ASQ */

	/*
	 * Whether it carries the gate's pblock down. Without that it is never
	 * bypassed or tried again.
	 */
	bool is_carried;

	struct fast_checking *checking; /* from the check module, or NULL */
	struct ldb_search_options_control *options; /* or NULL */
};

/* What the check module has sent along with req, or NULL. */
struct fast_checking *fast_checking_of(const struct ldb_request *req);

/* req is libldb's copy of the caller's request, or the check module's. */
struct fast_class fast_classify(const struct fast_session *session,
				struct ldb_request *req);

#endif
