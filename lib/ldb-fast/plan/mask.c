/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/plan/mask.h"

struct fast_mask {
	struct fast_hiding hiding;
	const struct fast_snapshot *snapshot;
	uint8_t head[FAST_KEY_ATTRIBUTE_HEAD];
	const struct fast_readable *readable;
	uint64_t worth_trying; /* again, with this many candidates */
};

struct fast_mask *fast_mask_of(struct fast_search *search,
			       const struct fast_snapshot *snapshot,
			       const struct fast_hiding *hiding,
			       struct ldb_val key)
{
	const uint64_t name[] = {(uintptr_t)snapshot, fast_load32(key.data),
				 hiding->index == FAST_VISIBILITY_ALONE};
	struct fast_mask *mask =
		fast_table_find(&search->masks, name, sizeof(name));

	if (mask != NULL) {
		return mask;
	}
	mask = fast_table_add(&search->masks, name, sizeof(name),
			      sizeof(*mask));
	if (mask == NULL) {
		fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
		return NULL;
	}
	mask->hiding = *hiding;
	mask->snapshot = snapshot;
	fast_put(mask->head, key.data, sizeof(mask->head));
	return mask;
}

const struct fast_readable *fast_mask_open(struct fast_search *search,
					   struct fast_mask *mask,
					   uint64_t candidates)
{
	struct fast_access *access = mask->hiding.access;
	const struct fast_hidden *hidden = NULL;

	if (mask->readable != NULL || candidates < mask->worth_trying) {
		return mask->readable;
	}
	mask->worth_trying = candidates + 1;
	hidden = fast_hidden_entries(access, mask->snapshot,
				     mask->hiding.question, mask->hiding.index,
				     candidates);
	if (access->failed) {
		fast_search_refuse(search, FAST_FALLBACK_ACCESS, NULL);
	} else if (hidden != NULL) {
		mask->readable = fast_readable_get(
			access,
			fast_dsdb_schema_tag(
				fast_dsdb_schema(search->session->ldb)),
			mask->snapshot, hidden, mask->head, candidates);
	}
	return mask->readable;
}
