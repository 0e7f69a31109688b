/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Plans a term with wildcards: by prefix, by n-grams or by a scan of keys. */
#ifndef LDB_FAST_MODULES_INDEX_FILTER_SUBSTRING_H
#define LDB_FAST_MODULES_INDEX_FILTER_SUBSTRING_H

#include "modules/index_filter/leaf.h"

bool fast_plan_substring(struct fast_term *t);

#endif
