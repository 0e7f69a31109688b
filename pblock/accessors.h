/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Makes the accessors that pblock.h describes. Include that file instead. */
#ifndef LDB_FAST_PBLOCK_ACCESSORS_H
#define LDB_FAST_PBLOCK_ACCESSORS_H

#include <string.h>

#include "ldb-fast/memory/magazine.h"
#include "pblock/profile.h"

#define FAST_PBLOCK_HEAD_ACCESSORS(part, name, type)                      \
	static inline type fast_pblock_get_##name(                        \
		const struct fast_pblock *pb)                             \
	{                                                                 \
		FAST_PBLOCK_COUNT(pb, name, false);                       \
		return pb == NULL ? NULL : pb->name;                      \
	}                                                                 \
                                                                          \
	static inline bool fast_pblock_set_##name(struct fast_pblock *pb, \
						  type value)             \
	{                                                                 \
		FAST_PBLOCK_COUNT(pb, name, true);                        \
		pb->name = value;                                         \
		return true;                                              \
	}

#define FAST_PBLOCK_PART_ACCESSORS(part, name, type)                           \
	static inline type fast_pblock_get_##name(                             \
		const struct fast_pblock *pb)                                  \
	{                                                                      \
		FAST_PBLOCK_COUNT(pb, name, false);                            \
		return pb == NULL || pb->part == NULL ? NULL : pb->part->name; \
	}                                                                      \
                                                                               \
	static inline bool fast_pblock_set_##name(struct fast_pblock *pb,      \
						  type value)                  \
	{                                                                      \
		if (pb->part == NULL) {                                        \
			if (value == NULL) {                                   \
				return true;                                   \
			}                                                      \
			pb->part = fast_magazine_get(sizeof(*pb->part));       \
			if (pb->part == NULL) {                                \
				return false;                                  \
			}                                                      \
			memset(pb->part, 0, sizeof(*pb->part));                \
		}                                                              \
		FAST_PBLOCK_COUNT(pb, name, true);                             \
		pb->part->name = value;                                        \
		return true;                                                   \
	}

FAST_PBLOCK_HEAD_FIELDS(FAST_PBLOCK_HEAD_ACCESSORS)
FAST_PBLOCK_PART_FIELDS(FAST_PBLOCK_PART_ACCESSORS)

#endif
