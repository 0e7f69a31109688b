/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The schema that Samba's modules use for a context, aclread among them.
 *
 * The contexts of a server process share one schema, but only the context that
 * reloads it is given its attribute handlers. So the handlers of a connection
 * that has outlived a schema change are those of the old schema. Stock's
 * matcher goes by the handlers, and everything else by this schema.
 */
#ifndef LDB_FAST_SAMBA_SCHEMA_H
#define LDB_FAST_SAMBA_SCHEMA_H

#include <ldb_module.h>

/* Of an attribute's searchFlags. */
#define FAST_SEARCH_FLAG_INDEXED 1U
#define FAST_SEARCH_FLAG_ANR 4U
#define FAST_SEARCH_FLAG_CONFIDENTIAL 128U

struct dsdb_schema;

/*
 * Never reloads it, and so takes no lock. It is borrowed, until any context of
 * the process next takes a lock. NULL unless the context is a DC's.
 */
struct dsdb_schema *fast_dsdb_schema(struct ldb_context *ldb);

/*
 * A symbol of the Samba library that holds the schema. NULL if it has no such
 * symbol, or no schema has been seen yet.
 */
void *fast_dsdb_symbol(const char *name);

#define FAST_RECENT_BITS 10

/* Our own data on a schema. It is that schema's talloc child. */
struct fast_schema_tag {
	uint64_t serial; /* that no other schema of this process has had */
	struct fast_verdicts *verdicts; /* the set used last */
	struct fast_readable *readable; /* the same: see access/readable.h */
	struct fast_schema_text *texts; /* see modules/schema_text */
	struct dsdb_schema *schema;

	/* Private. */
	struct fast_schema_tag *next;
	const struct fast_dsdb_attribute *recent[1 << FAST_RECENT_BITS];
};

/* NULL if schema is, or when out of memory. */
struct fast_schema_tag *fast_dsdb_schema_tag(struct dsdb_schema *schema);

/* The handler that this schema gives an attribute, or NULL if it lacks it. */
const struct ldb_schema_attribute *
fast_dsdb_attribute(struct ldb_context *ldb, struct dsdb_schema *schema,
		    const char *name);

#endif
