/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* A DC's partitions as Samba's module orders them, each with our file. */
#ifndef LDB_FAST_SESSION_PARTITIONS_H
#define LDB_FAST_SESSION_PARTITIONS_H

#include "ldb-fast/samba/partition.h"
#include "ldb-fast/session/file.h"

struct fast_partition {
	const struct fast_stock_partition *stock;
	struct fast_file *file;
	struct ldb_val text; /* of its DN */
	struct ldb_val fold;
};

struct fast_partitions {
	size_t count;
	struct fast_partition items[];
};

/* Lasts until a lock or transaction next begins. NULL on failure. */
const struct fast_partitions *fast_partitions_of(struct fast_session *session);

/*
 * The partition that a DN is in. NULL if there is none, or if Samba could
 * decide otherwise, since it also compares DNs as text: see value/dn.h.
 */
const struct fast_partition *
fast_partition_holding(const struct fast_partitions *partitions,
		       struct ldb_val text, struct ldb_val fold);

#endif
