/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The controls of a plain search: those that only shape its answer. */
#ifndef LDB_FAST_REQUEST_CONTROLS_H
#define LDB_FAST_REQUEST_CONTROLS_H

#include "ldb-fast/samba/oids.h"
#include "ldb-fast/util/bytes.h"

enum fast_control_kind {
	FAST_CONTROL_EXTENDED_DN,
	FAST_CONTROL_NO_GLOBAL_CATALOG,
	FAST_CONTROL_AS_SYSTEM,
	FAST_CONTROL_SHOW_RECYCLED,
	FAST_CONTROL_SHOW_DELETED,
	FAST_CONTROL_STORAGE_FORMAT,
	FAST_CONTROL_CURRENT_PARTITION,
	FAST_CONTROL_DOMAIN_SCOPE,
	FAST_CONTROL_SEARCH_OPTIONS,
	FAST_CONTROL_SHOW_DEACTIVATED_LINK,
	FAST_CONTROL_SD_FLAGS,
	FAST_CONTROL_ACL_READ,
	FAST_CONTROL_PAGED, /* not plain, but read along with the rest */
	FAST_CONTROL_KINDS
};

/* Each is NULL unless the request has it. */
struct fast_controls {
	struct ldb_control *of[FAST_CONTROL_KINDS];
};

/* False if there is any other, or one of them twice. A carrier is left out. */
bool fast_controls_read(struct ldb_control *const *list,
			struct fast_controls *controls);

/* Only Samba's module knows what show_deleted reveals without show_recycled. */
static inline bool
fast_controls_show_deleted_alone(const struct fast_controls *controls)
{
	return controls->of[FAST_CONTROL_SHOW_DELETED] != NULL &&
	       controls->of[FAST_CONTROL_SHOW_RECYCLED] == NULL;
}

#endif
