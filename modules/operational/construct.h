/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The attributes that we construct in place of Samba's operational module. */
#ifndef LDB_FAST_MODULES_OPERATIONAL_CONSTRUCT_H
#define LDB_FAST_MODULES_OPERATIONAL_CONSTRUCT_H

#include "ldb-fast/db/db.h"

struct fast_subject {
	struct fast_context *ctx;
	struct ldb_message *msg;
	const struct fast_row *row; /* NULL if stock sent the entry */
};

struct fast_constructed {
	const char *name;
	const char *source; /* read in its place; may be NULL */
	const char *extra;  /* read as well; may be NULL */
	bool base_only;

	/* False, with the message unchanged, if Samba must be asked. */
	bool (*make)(const struct fast_constructed *attribute,
		     const struct fast_subject *subject);
};

/* NULL for any other attribute. */
const struct fast_constructed *fast_constructed_find(const char *name);

/* Moves an attribute that was appended to msg to where make() would put it. */
void fast_constructed_place(const struct fast_constructed *attribute,
			    struct ldb_message *msg);

#endif
