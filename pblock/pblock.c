/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "pblock/pblock.h"

#include "ldb-fast/memory/magazine.h"

#ifndef LDB_FAST_PBLOCK_PROFILE
_Static_assert(sizeof(struct fast_pblock) <= 64, "the head is one cache line");
#endif

struct fast_pblock *fast_pblock_new(struct ldb_request *req)
{
	struct fast_pblock *pb = fast_magazine_get(sizeof(*pb));

	if (pb == NULL) {
		return NULL;
	}
	*pb = (struct fast_pblock){.req = req};
#ifdef LDB_FAST_PBLOCK_PROFILE
	pb->profile = fast_pblock_profile_begin();
#endif
	return pb;
}

/* Most parts are absent, and the test is cheaper than the call. */
static inline void free_part(void *part, size_t size)
{
	if (part != NULL) {
		fast_magazine_put(part, size);
	}
}

void fast_pblock_free(struct fast_pblock *pb)
{
	if (pb == NULL) {
		return;
	}
#ifdef LDB_FAST_PBLOCK_PROFILE
	fast_pblock_profile_end(pb->profile,
				fast_pblock_bytes(pb) - sizeof(void *));
#endif
	free_part(pb->check, sizeof(*pb->check));
	free_part(pb->links, sizeof(*pb->links));
	free_part(pb->backend, sizeof(*pb->backend));
	free_part(pb->caller, sizeof(*pb->caller));
	fast_magazine_put(pb, sizeof(*pb));
}

size_t fast_pblock_bytes(const struct fast_pblock *pb)
{
	return sizeof(*pb) + (pb->backend != NULL ? sizeof(*pb->backend) : 0) +
	       (pb->caller != NULL ? sizeof(*pb->caller) : 0) +
	       (pb->links != NULL ? sizeof(*pb->links) : 0) +
	       (pb->check != NULL ? sizeof(*pb->check) : 0);
}
