/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Describes backend searches as JSON, for `ldb-fast explain`. */
#ifndef LDB_FAST_MODULES_ANSWER_TRACE_H
#define LDB_FAST_MODULES_ANSWER_TRACE_H

#include "ldb-fast/request/search.h"
#include "ldb-fast/util/json.h"

void fast_trace_add(struct fast_json *json, const struct fast_search *search);

#endif
