/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The layout of the list that Samba's partition module keeps. */
#ifndef LDB_FAST_SAMBA_PARTITION_H
#define LDB_FAST_SAMBA_PARTITION_H

#include <ldb_module.h>

/* The data of a current partition control. */
struct fast_current_partition {
	uint32_t version;
	struct ldb_dn *dn;
};

/* struct dsdb_partition. It lasts as long as the context. */
struct fast_stock_partition {
	struct ldb_module *above; /* its next is the first of the file's own */
	struct fast_current_partition *control;
	const char *url;
	struct ldb_val record;
	bool is_partial_replica;
};

/*
 * Each partition comes before those above it, and NULL ends the list, which can
 * grow whenever a lock is taken. NULL if it is not laid out as expected.
 */
struct fast_stock_partition *const *
fast_stock_partitions(struct ldb_module *partition_module);

#endif
