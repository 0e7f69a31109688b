/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Makes the canonical values that syntax.h describes. */
#ifndef LDB_FAST_VALUE_CANONICAL_H
#define LDB_FAST_VALUE_CANONICAL_H

#include "ldb-fast/value/syntax.h"

/*
 * The canonical value of a stored value, or of a filter's. Stored values are
 * held to their canonical spelling, since some rules read the raw text.
 * Whatever the canonical value needs is allocated on mem_ctx.
 */
enum fast_value_state
fast_canonicalise(TALLOC_CTX *mem_ctx, struct fast_syntaxes *syntaxes,
		  const struct ldb_schema_attribute *attribute,
		  struct ldb_val value, bool stored,
		  struct fast_canonical *canonical);

/* Whether a value is malformed, or is text with a NUL in it. */
bool fast_has_odd_value(TALLOC_CTX *mem_ctx, struct fast_syntaxes *syntaxes,
			const struct ldb_message_element *el);

/* The bits of the integer that an INT64 or INT32 canonical value holds. */
static inline uint64_t fast_canonical_integer(const uint8_t *canonical)
{
	return be64toh(fast_load64(canonical)) ^ (UINT64_C(1) << 63);
}

#endif
