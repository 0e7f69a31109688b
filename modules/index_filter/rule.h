/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Plans a term with a matching rule. */
#ifndef LDB_FAST_MODULES_INDEX_FILTER_RULE_H
#define LDB_FAST_MODULES_INDEX_FILTER_RULE_H

#include "modules/index_filter/leaf.h"

bool fast_plan_rule(struct fast_term *t);

/*
 * The rule by which Samba finds removed links that have expired. It fails for
 * any entry with the attribute or for none, so one made-up entry tells which.
 */
bool fast_plan_expunge(const struct fast_term *t);

#endif
