/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/request/page.h"

bool fast_guids_add(struct fast_guids *list, const uint8_t *guid)
{
	size_t used = list->count * FAST_GUID_SIZE;

	if (used == talloc_get_size(list->bytes)) {
		uint8_t *grown = talloc_realloc_size(list->owner, list->bytes,
						     FAST_MAX(used * 2, 256));

		if (grown == NULL) {
			return false;
		}
		list->bytes = grown;
	}
	memcpy(list->bytes + used, guid, FAST_GUID_SIZE);
	list->count++;
	return true;
}
