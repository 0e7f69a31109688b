/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * What a store indexes and hides, and what its keys were made with. It is
 * fixed when the store is built.
 *
 *   0   struct fast_fingerprints (24)
 *   24  for each attribute: kind (1), flags (1), name, NUL
 *
 * An attribute's slot is its place in that list.
 */
#ifndef LDB_FAST_STORE_CATALOGUE_H
#define LDB_FAST_STORE_CATALOGUE_H

#include "ldb-fast/value/syntax.h"
#include "ldb-fast/util/attrs.h"

#define FAST_ATTR_INDEXED 1U
#define FAST_ATTR_GRAMS 2U
#define FAST_ATTR_SECRET 4U  /* or confidential: in no derived file */
#define FAST_ATTR_TWO_WAY 8U /* a link whose text follows renames */
#define FAST_ATTR_STOCK_INDEXED 16U

#define FAST_CATALOGUE_MAX 16384

struct fast_fingerprints {
	uint64_t schema;
	uint64_t settings;
	uint64_t folding;
};

struct fast_attr {
	struct fast_name name;
	uint16_t slot;
	uint8_t kind;
	uint8_t flags;
};

struct fast_catalogue {
	struct fast_fingerprints fingerprints;
	uint64_t hash; /* of all its bytes */
	struct fast_attr *attrs;
	size_t count;
	uint16_t *places; /* slot + 1, by the name's hash */
	size_t mask;
	struct fast_attrs secrets; /* those with FAST_ATTR_SECRET */
};

/* Copies what it needs. NULL for bad bytes, or when out of memory. */
struct fast_catalogue *fast_catalogue_parse(TALLOC_CTX *mem_ctx,
					    struct ldb_val payload);

/* The payload's data is NULL when out of memory. */
struct ldb_val
fast_catalogue_format(TALLOC_CTX *mem_ctx,
		      const struct fast_fingerprints *fingerprints,
		      const struct fast_attr *attrs, size_t count);

/* NULL for an attribute that is neither indexed nor secret. */
const struct fast_attr *fast_catalogue_find(const struct fast_catalogue *c,
					    struct fast_name name);

/* Whether this context would make the keys that the store holds. */
bool fast_catalogue_fits(const struct fast_catalogue *c,
			 struct fast_syntaxes *syntaxes);

#endif
