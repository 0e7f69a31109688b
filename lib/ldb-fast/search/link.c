/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/search/link.h"

static const char oid[] = FAST_OID_LINK;

static int destroy(struct fast_link *link)
{
	fast_pblock_free(link->pb);
	fast_arena_free(&link->arena);
	return 0;
}

const struct fast_link *fast_link_in(const struct ldb_control *control)
{
	return control->oid == oid
		       ? talloc_get_type(control->data, struct fast_link)
		       : NULL;
}

struct fast_link *fast_link_new(TALLOC_CTX *mem_ctx, struct ldb_request *req,
				struct ldb_control **controls, bool ours_only)
{
	struct fast_link *link = NULL;
	size_t count = 0;
	size_t kept = 0;

	while (controls != NULL && controls[count] != NULL) {
		count++;
	}
	link = talloc_zero_size(
		mem_ctx, sizeof(*link) + (count + 2) * sizeof(*controls));
	if (link == NULL) {
		return NULL;
	}
	talloc_set_type(link, struct fast_link);
	link->pb = fast_pblock_new(req);
	if (link->pb == NULL) {
		talloc_free(link);
		return NULL;
	}
	talloc_set_destructor(link, destroy);
	for (size_t i = 0; i < count; i++) {
		const struct fast_link *outer = fast_link_in(controls[i]);

		if (outer == NULL) {
			link->controls[kept++] = controls[i];
		} else {
			link->pb->upper = outer->pb;
			ours_only |= controls[i]->critical != 0;
		}
	}
	link->control = (struct ldb_control){
		.oid = oid, .critical = ours_only, .data = link};
	link->controls[kept] = &link->control;
	return link;
}

const struct fast_row *fast_link_row(const struct fast_link *link,
				     const struct ldb_message *msg)
{
	return fast_pblock_get_sent_message(link->pb) == msg
		       ? fast_pblock_get_sent_row(link->pb)
		       : NULL;
}
