/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Says which attributes the caller's messages need, and builds each message in
 * one pool. The filter and the access check read theirs in place, so nothing
 * else is ever allocated. Without this module, whole entries are copied.
 */
#include "modules/modules.h"

#include "ldb-fast/request/carrier.h"
#include "ldb-fast/request/search.h"
#include "ldb-fast/snapshot/message.h"

/*
 * A message's first allocations share a pool, which lives until the last of
 * them is freed. So one stolen value pins this much at most. The LDAP server
 * keeps none, so a client's whole entry may have one pool.
 */
#define POOL_MAX 4096U
#define CLIENT_POOL_MAX 32768U
#define TALLOC_HEADER 96U
/* An attribute is an element, a name, an array of values and a value. */
#define ATTRIBUTE_BYTES (3 * TALLOC_HEADER + 96U)
#define MESSAGE_BYTES (3 * TALLOC_HEADER + 80U)

static struct ldb_message *build(TALLOC_CTX *mem_ctx, struct fast_entry *entry,
				 const struct fast_builder *builder)
{
	struct ldb_message *msg = NULL;
	struct fast_contents contents;
	size_t pool = 0;

	if (!fast_message_prepare(entry, &builder->wanted, builder->lent,
				  &contents)) {
		return NULL;
	}
	pool = MESSAGE_BYTES + entry->row.dn.length +
	       (size_t)(contents.count + contents.with_dn) * ATTRIBUTE_BYTES;
	msg = talloc_pooled_object(mem_ctx, struct ldb_message, 0,
				   FAST_MIN(pool, builder->pool_max));
	if (msg == NULL) {
		return NULL;
	}
	*msg = (struct ldb_message){0};
	if (!fast_message_fill(msg, entry, &contents)) {
		TALLOC_FREE(msg);
	}
	return msg;
}

static void prune(struct fast_search *search)
{
	struct fast_builder *builder =
		fast_search_alloc(search, sizeof(*builder));

	if (builder == NULL) {
		return;
	}
	builder->build = build;
	builder->pool_max = ldb_req_is_untrusted(search->pb.req)
				    ? CLIENT_POOL_MAX
				    : POOL_MAX;
	FAST_INHERIT(builder->lent, search->pb, lent);
	FAST_INHERIT(builder->wanted.except, search->pb, dropped);
	if (!fast_attrs_add_list(&search->arena, &builder->wanted,
				 search->pb.req->op.search.attrs)) {
		fast_search_refuse(search, FAST_FALLBACK_MEMORY, NULL);
	}
	search->pb.builder = builder;
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_search *search =
		fast_search_of(ldb_module_get_private(module), req);

	if (fast_search_is_ours(search)) {
		prune(search);
	}
	return ldb_next_request(module, req);
}

const struct ldb_module_ops fast_attr_prune_ops = {
	.name = "fast_attr_prune",
	.search = on_search,
};
