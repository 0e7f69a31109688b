/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/partition.h"

static bool is_known(const struct fast_stock_partition *partition)
{
	return talloc_check_name(partition, "struct dsdb_partition") != NULL &&
	       talloc_get_size(partition) == sizeof(*partition) &&
	       talloc_get_size(partition->control) ==
		       sizeof(*partition->control);
}

struct fast_stock_partition *const *
fast_stock_partitions(struct ldb_module *partition_module)
{
	struct fast_stock_partition ***data =
		talloc_check_name(ldb_module_get_private(partition_module),
				  "struct partition_private_data");
	struct fast_stock_partition **list =
		data == NULL
			? NULL
			: talloc_check_name(*data, "struct dsdb_partition *");

	return list != NULL && is_known(list[0]) ? list : NULL;
}
