/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The attributes that we construct in place of Samba's operational module. */
#ifndef LDB_FAST_MODULES_OPERATIONAL_CONSTRUCT_H
#define LDB_FAST_MODULES_OPERATIONAL_CONSTRUCT_H

#include "modules/operational/account.h"
#include "ldb-fast/samba/attributes.h"

struct fast_subject {
	struct fast_session *session;
	const struct fast_policy *policy; /* for a logon's attributes */
	struct ldb_message *msg;
	const struct fast_row *row; /* NULL if stock sent the entry */
};

/* Adds the attribute. False, with the message unchanged, if Samba must be
 * asked. */
bool fast_construct(const struct fast_recipe *attribute,
		    const struct fast_subject *subject);

/* Moves an attribute that was appended to msg to where Samba would put it. */
void fast_constructed_place(const struct fast_recipe *attribute,
			    struct ldb_message *msg);

#endif
