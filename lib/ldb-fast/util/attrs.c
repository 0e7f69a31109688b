/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/util/attrs.h"

static bool is_named(const struct fast_attrs *set, struct fast_name name)
{
	if (((set->hash_bits >> (name.hash % 64)) & 1) == 0) {
		return false;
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

bool fast_attrs_add(struct fast_arena *arena, struct fast_attrs *set,
		    const char *name)
{
	struct fast_name added = fast_name(name);

	if (is_named(set, added)) {
		return true;
	}
	if (set->count == set->room) {
		uint32_t room = set->room == 0 ? 8 : set->room * 4;
		struct fast_name *names =
			fast_arena_alloc(arena, room * sizeof(*names));

		if (names == NULL) {
			return false;
		}
		fast_put((uint8_t *)names, set->names,
			 set->count * sizeof(*names));
		set->names = names;
		set->room = room;
	}
	set->names[set->count++] = added;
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
