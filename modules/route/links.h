/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Turns an attribute's stored DNs into those that a caller sees. */
#ifndef LDB_FAST_MODULES_ROUTE_LINKS_H
#define LDB_FAST_MODULES_ROUTE_LINKS_H

#include "ldb-fast/request/range.h"
#include "ldb-fast/samba/dn_syntax.h"
#include "ldb-fast/session/session.h"

struct fast_links {
	struct fast_session *session;
	struct ldb_request *req;
	const struct fast_range *range; /* of member; may be NULL */
	int form;			/* as for fast_dsdb_dn_text() */
};

/*
 * Drops removed links, and one-way links to what is gone, and gives the rest
 * their form. el is one of msg's, and gets values of its own. Returns stock's
 * error.
 */
int fast_links_rewrite(const struct fast_links *links, struct ldb_message *msg,
		       struct ldb_message_element *el,
		       const struct fast_dn_syntax *syntax);

#endif
