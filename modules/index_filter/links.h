/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A mask is opened only if that costs little beside testing the candidates: see
 * plan/mask.h. But to test one group for a member, stock parses the DN of every
 * member. So a few hundred groups can be worth the mask of the whole file.
 */
#ifndef LDB_FAST_MODULES_INDEX_FILTER_LINKS_H
#define LDB_FAST_MODULES_INDEX_FILTER_LINKS_H

#include "ldb-fast/plan/plan.h"

/*
 * Tries again the lookups of links whose masks were withheld, and takes out the
 * candidates that they rule out. Only links that the caller can read count.
 */
void fast_narrow_by_links(struct fast_plan *plan);

#endif
