/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The controls that ldb-fast knows, and the sets that its modules admit. */
#ifndef LDB_FAST_REQUEST_CONTROLS_H
#define LDB_FAST_REQUEST_CONTROLS_H

#include "ldb-fast/samba/oids.h"
#include "ldb-fast/util/bytes.h"

/* The most frequent come first. */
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
	FAST_CONTROL_REVEAL_INTERNALS,
	FAST_CONTROL_PAGED,
	FAST_CONTROL_SORT,
	FAST_CONTROL_VLV,
	FAST_CONTROL_ASQ,
	FAST_CONTROL_DIRSYNC,
	FAST_CONTROL_DIRSYNC_EX,
	FAST_CONTROL_NOTIFICATION,
	FAST_CONTROL_KINDS,

	/* Search options that ask for every partition. */
	FAST_CONTROL_PHANTOM_ROOT = FAST_CONTROL_KINDS,
	/* One that is unknown or repeated, or has data that is not valid. */
	FAST_CONTROL_OTHER
};

/* The set that holds one kind. */
#define FAST_CONTROL(kind) (1U << FAST_CONTROL_##kind)

/*
 * These only shape the answer. They keep no state between requests, and leave
 * access and the choice of partition alone.
 */
#define FAST_CONTROLS_PLAIN                                            \
	(FAST_CONTROL(EXTENDED_DN) | FAST_CONTROL(NO_GLOBAL_CATALOG) | \
	 FAST_CONTROL(SHOW_RECYCLED) | FAST_CONTROL(SHOW_DELETED) |    \
	 FAST_CONTROL(DOMAIN_SCOPE) | FAST_CONTROL(SEARCH_OPTIONS) |   \
	 FAST_CONTROL(SHOW_DEACTIVATED_LINK) | FAST_CONTROL(SD_FLAGS))

/* Those, and what Samba's own code adds. The direct path takes them. */
#define FAST_CONTROLS_DIRECT                                              \
	(FAST_CONTROLS_PLAIN | FAST_CONTROL(AS_SYSTEM) |                  \
	 FAST_CONTROL(STORAGE_FORMAT) | FAST_CONTROL(CURRENT_PARTITION) | \
	 FAST_CONTROL(ACL_READ) | FAST_CONTROL(REVEAL_INTERNALS) |        \
	 FAST_CONTROL(PHANTOM_ROOT))

/* These open or move a cursor. */
#define FAST_CONTROLS_CURSOR (FAST_CONTROL(PAGED) | FAST_CONTROL(VLV))

/* These follow changes. Their modules edit the request, or never end it. */
#define FAST_CONTROLS_FOLLOWING                             \
	(FAST_CONTROL(DIRSYNC) | FAST_CONTROL(DIRSYNC_EX) | \
	 FAST_CONTROL(NOTIFICATION))

struct fast_controls {
	unsigned present;			    /* a set of kinds */
	struct ldb_control *of[FAST_CONTROL_KINDS]; /* the first, or NULL */
};

/* list may be NULL. A carrier is left out. */
void fast_controls_read(struct ldb_control *const *list,
			struct fast_controls *controls);

static inline bool fast_controls_within(const struct fast_controls *controls,
					unsigned set)
{
	return (controls->present & ~set) == 0;
}

/* Whether the list has none but FAST_CONTROLS_PLAIN. */
bool fast_controls_are_plain(struct ldb_control *const *list);

/* Only Samba's module knows what show_deleted reveals without show_recycled. */
static inline bool
fast_controls_show_deleted_alone(const struct fast_controls *controls)
{
	return controls->of[FAST_CONTROL_SHOW_DELETED] != NULL &&
	       controls->of[FAST_CONTROL_SHOW_RECYCLED] == NULL;
}

/* The one key of a sort control, which may be NULL. NULL if it has more. */
const struct ldb_server_sort_control *
fast_sort_key(const struct ldb_control *control);

#endif
