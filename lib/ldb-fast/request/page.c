/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/request/page.h"

bool fast_guids_add(struct fast_guids *list, const uint8_t *guid, uint32_t id)
{
	if (list->count == talloc_array_length(list->items)) {
		struct fast_listed *grown = talloc_realloc(
			list->owner, list->items, struct fast_listed,
			(unsigned)FAST_MAX(list->count * 2, 16));

		if (grown == NULL) {
			return false;
		}
		list->items = grown;
	}
	memcpy(list->items[list->count].guid, guid, FAST_GUID_SIZE);
	list->items[list->count++].id = id;
	return true;
}
