/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Sets of attribute names, compared without regard to case. */
#ifndef LDB_FAST_UTIL_ATTRS_H
#define LDB_FAST_UTIL_ATTRS_H

#include <strings.h>

#include "ldb-fast/memory/arena.h"
#include "ldb-fast/util/bytes.h"

/* The text is borrowed. */
struct fast_name {
	const char *text;
	uint32_t hash;
};

/* Valid, and empty, when zeroed. */
struct fast_attrs {
	bool all; /* every name but those in except */
	const struct fast_attrs *except;
	struct fast_name *names;
	uint32_t *places; /* of a long list: each name's number + 1, by hash */
	uint32_t count;
	uint32_t room;
	uint64_t hash_bits; /* bit (hash % 64) of each name */
};

static inline struct fast_name fast_name(const char *text)
{
	uint32_t hash = 2166136261U;

	for (const char *p = text; *p != '\0'; p++) {
		hash = (hash ^ ((uint8_t)*p | 0x20U)) * 16777619U;
	}
	return (struct fast_name){.text = text, .hash = hash ^ (hash >> 15)};
}

/*
 * A place among 2^bits for a name, from its length and its ends. It is quicker
 * than fast_name(), and only for tables in which a collision does no harm.
 */
static inline size_t fast_name_place(const char *text, unsigned bits)
{
	const uint8_t *bytes = (const uint8_t *)text;
	const size_t len = strlen(text);
	uint64_t word = len;

	if (len >= 8) {
		word += fast_load64(bytes) * 31 + fast_load64(bytes + len - 8);
	} else if (len > 0) {
		word += (uint64_t)bytes[0] << 8 |
			(uint64_t)bytes[len / 2] << 16 |
			(uint64_t)bytes[len - 1] << 24;
	}
	return (word * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - bits);
}

static inline bool fast_name_is(struct fast_name a, struct fast_name b)
{
	return a.hash == b.hash && strcasecmp(a.text, b.text) == 0;
}

/* False means that no name with this hash is in the set. */
static inline bool fast_attrs_may_have(const struct fast_attrs *set,
				       uint32_t hash)
{
	return set->all || ((set->hash_bits >> (hash % 64)) & 1) != 0;
}

bool fast_attrs_has(const struct fast_attrs *set, struct fast_name name);

/* These return false when the arena has no more memory. */
bool fast_attrs_add(struct fast_arena *arena, struct fast_attrs *set,
		    const char *name);

/* Adds a request's attribute list, in which NULL and "*" mean all. */
bool fast_attrs_add_list(struct fast_arena *arena, struct fast_attrs *set,
			 const char *const *list);

/* The attribute that a term tests. NULL for AND, OR and NOT. */
const char *fast_tree_attribute(const struct ldb_parse_tree *tree);

#endif
