/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/util/attrs.h"

/* Up to this many names are compared one by one. */
#define SHORT_LIST 32

/*
 * The place that holds the name, or else the empty one for it. A client could
 * choose names with equal hashes, so this one is seeded with an address.
 */
static uint32_t *place_of(const struct fast_attrs *set, struct fast_name name)
{
	const uint32_t mask = set->room * 2 - 1;
	uint64_t hash = (uintptr_t)set->places;
	uint32_t at = 0;

	for (const char *p = name.text; *p != '\0'; p++) {
		hash ^= fast_upper((uint8_t)*p);
		hash *= UINT64_C(0x9e3779b97f4a7c15);
		hash ^= hash >> 32;
	}
	at = (uint32_t)hash & mask;
	while (set->places[at] != 0 &&
	       !fast_name_is(set->names[set->places[at] - 1], name)) {
		at = (at + 1) & mask;
	}
	return &set->places[at];
}

static bool is_named(const struct fast_attrs *set, struct fast_name name)
{
	if (((set->hash_bits >> (name.hash % 64)) & 1) == 0) {
		return false;
	}
	if (set->places != NULL) {
		return *place_of(set, name) != 0;
	}
	for (uint32_t i = 0; i < set->count; i++) {
		if (fast_name_is(set->names[i], name)) {
			return true;
		}
	}
	return false;
}

bool fast_attrs_has(const struct fast_attrs *set, struct fast_name name)
{
	if (set->all) {
		return set->except == NULL || !is_named(set->except, name);
	}
	return is_named(set, name);
}

static bool grow(struct fast_arena *arena, struct fast_attrs *set)
{
	const uint32_t room = set->room == 0 ? 8 : set->room * 4;
	const size_t places = room > SHORT_LIST ? (size_t)room * 2 : 0;
	struct fast_name *names = fast_arena_alloc(
		arena, room * sizeof(*names) + places * sizeof(*set->places));

	if (names == NULL) {
		return false;
	}
	fast_put((uint8_t *)names, set->names, set->count * sizeof(*names));
	set->names = names;
	set->room = room;
	if (places == 0) {
		return true;
	}
	set->places = (uint32_t *)(names + room);
	memset(set->places, 0, places * sizeof(*set->places));
	for (uint32_t i = 0; i < set->count; i++) {
		*place_of(set, names[i]) = i + 1;
	}
	return true;
}

bool fast_attrs_add(struct fast_arena *arena, struct fast_attrs *set,
		    const char *name)
{
	struct fast_name added = fast_name(name);

	if (is_named(set, added)) {
		return true;
	}
	if (set->count == set->room && !grow(arena, set)) {
		return false;
	}
	set->names[set->count++] = added;
	if (set->places != NULL) {
		*place_of(set, added) = set->count;
	}
	set->hash_bits |= UINT64_C(1) << (added.hash % 64);
	return true;
}

bool fast_attrs_add_list(struct fast_arena *arena, struct fast_attrs *set,
			 const char *const *list)
{
	if (list == NULL) {
		set->all = true;
		return true;
	}
	for (size_t i = 0; list[i] != NULL; i++) {
		if (strcmp(list[i], "*") == 0) {
			set->all = true;
		} else if (!fast_attrs_add(arena, set, list[i])) {
			return false;
		}
	}
	return true;
}

const char *fast_tree_attribute(const struct ldb_parse_tree *tree)
{
	switch (tree->operation) {
	case LDB_OP_EQUALITY:
		return tree->u.equality.attr;
	case LDB_OP_SUBSTRING:
		return tree->u.substring.attr;
	case LDB_OP_GREATER:
	case LDB_OP_LESS:
	case LDB_OP_APPROX:
		return tree->u.comparison.attr;
	case LDB_OP_PRESENT:
		return tree->u.present.attr;
	case LDB_OP_EXTENDED:
		return tree->u.extended.attr;
	default:
		return NULL;
	}
}
