/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/request/carrier.h"

static int destroy(struct fast_carrier *carrier)
{
	fast_arena_free(&carrier->arena);
	return 0;
}

const struct fast_carrier *fast_carrier_of(const struct ldb_request *req)
{
	for (struct ldb_control **at = req->controls; at != NULL && *at != NULL;
	     at++) {
		if (fast_carrier_in(*at) != NULL) {
			return fast_carrier_in(*at);
		}
	}
	return NULL;
}

struct fast_request *fast_request_carried(const struct ldb_request *req)
{
	const struct fast_carrier *carrier = fast_carrier_of(req);
	struct fast_request *request = NULL;

	for (const struct fast_pblock *pb = carrier == NULL ? NULL
							    : &carrier->pb;
	     pb != NULL && request == NULL; pb = pb->upper) {
		request = pb->request;
	}
	return request;
}

struct fast_carrier *fast_carrier_new(TALLOC_CTX *mem_ctx,
				      struct ldb_request *req,
				      struct ldb_control **controls,
				      bool ours_only)
{
	struct fast_carrier *carrier = NULL;
	size_t count = 0;
	size_t kept = 0;

	while (controls != NULL && controls[count] != NULL) {
		count++;
	}
	carrier = talloc_zero_size(
		mem_ctx, sizeof(*carrier) + (count + 2) * sizeof(*controls));
	if (carrier == NULL) {
		return NULL;
	}
	carrier->pb.req = req;
	talloc_set_destructor(carrier, destroy);
	for (size_t i = 0; i < count; i++) {
		struct fast_carrier *outer = fast_carrier_in(controls[i]);

		if (outer == NULL) {
			carrier->controls[kept++] = controls[i];
		} else {
			carrier->pb.upper = &outer->pb;
			ours_only |= controls[i]->critical != 0;
		}
	}
	carrier->control = (struct ldb_control){
		.oid = ours_only ? "ldb_fast.pblock" : NULL,
		.critical = ours_only,
		.data = carrier,
	};
	carrier->controls[kept] = &carrier->control;
	return carrier;
}

const struct fast_row *fast_carrier_row(const struct fast_carrier *carrier,
					const struct ldb_message *msg)
{
	return carrier->pb.sent_message == msg ? carrier->pb.sent_row : NULL;
}
