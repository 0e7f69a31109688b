/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/answer/order.h"

#include <endian.h>
#include <stdlib.h>

#include "ldb-fast/inject/wrong.h"
#include "ldb-fast/samba/indexing.h"

static const char guid_key[] = "GUID=";
#define GUID_KEY_HEAD (sizeof(guid_key) - 1)

/* More items than this in a bucket are left to qsort(). */
#define FEW 8

struct item {
	uint64_t prefix;
	struct fast_hit *hit;
};

static bool is_keyed_by_guid(const struct fast_row *row)
{
	return row->key.length == GUID_KEY_HEAD + FAST_GUID_SIZE &&
	       memcmp(row->key.data, guid_key, GUID_KEY_HEAD) == 0;
}

static uint64_t none_if_indexed(const void *data,
				const struct ldb_parse_tree *term)
{
	const struct fast_search *search = data;
	const struct fast_attr *attr = NULL;
	bool is_indexed = false;

	if (term->operation != LDB_OP_EQUALITY) {
		return FAST_STOCK_SCANS;
	}
	attr = fast_catalogue_find(search->snapshot->catalogue,
				   fast_name(term->u.equality.attr));
	/* `no index` can take an attribute of stock's out of the catalogue. */
	is_indexed = attr != NULL ? (attr->flags & FAST_ATTR_STOCK_INDEXED) != 0
				  : search->session->settings->no_index != NULL;
	return is_indexed ? 0 : FAST_STOCK_SCANS;
}

bool fast_order_is_historical(const struct fast_plan *plan,
			      const struct fast_row *any)
{
	return !is_keyed_by_guid(any) &&
	       (plan->scope->kind == LDB_SCOPE_ONELEVEL ||
		fast_stock_candidates(plan->filter.tree, none_if_indexed,
				      plan->search) == 0);
}

uint64_t fast_order_prefix(const struct fast_row *row)
{
	return is_keyed_by_guid(row)
		       ? be64toh(fast_load64(row->key.data + GUID_KEY_HEAD))
		       : 0;
}

static int compare(const void *left, const void *right)
{
	const struct item *a = left;
	const struct item *b = right;

	if (a->prefix != b->prefix) {
		return a->prefix < b->prefix ? -1 : 1;
	}
	return fast_compare(a->hit->row.key.data, a->hit->row.key.length,
			    b->hit->row.key.data, b->hit->row.key.length);
}

static void sort_bucket(struct item *items, size_t count)
{
	if (count > FEW) {
		qsort(items, count, sizeof(*items), compare);
		return;
	}
	for (size_t i = 1; i < count; i++) {
		const struct item item = items[i];
		size_t at = i;

		for (; at > 0 && compare(&items[at - 1], &item) > 0; at--) {
			items[at] = items[at - 1];
		}
		items[at] = item;
	}
}

/* GUIDs are random, so their first bits leave about one hit in each bucket. */
bool fast_plan_order(struct fast_plan *plan)
{
	const uint32_t count = plan->hit_count;
	struct fast_hit **end = &plan->hits;
	struct item *items = NULL;
	uint32_t *starts = NULL;
	size_t buckets = 0;
	unsigned shift = 0;

	if (count < 2) {
		return true;
	}
	shift = (unsigned)__builtin_clzll(count) + 1;
	buckets = (size_t)1 << (64 - shift);
	items = fast_search_alloc(plan->search, count * sizeof(*items));
	starts = fast_search_alloc(plan->search,
				   (buckets + 1) * sizeof(*starts));
	if (items == NULL || starts == NULL) {
		return false;
	}
	for (struct fast_hit *hit = plan->hits; hit != NULL; hit = hit->next) {
		starts[hit->key_prefix >> shift]++;
	}
	for (size_t i = 1; i <= buckets; i++) {
		starts[i] += starts[i - 1];
	}
	/* Each bucket is filled from its end, which leaves its start. */
	for (struct fast_hit *hit = plan->hits; hit != NULL; hit = hit->next) {
		items[--starts[hit->key_prefix >> shift]] =
			(struct item){hit->key_prefix, hit};
	}
	for (size_t i = 0; i < buckets; i++) {
		sort_bucket(items + starts[i], starts[i + 1] - starts[i]);
	}
	if (fast_inject_wrong("keys")) {
		struct fast_hit *first = items[0].hit;

		items[0].hit = items[1].hit;
		items[1].hit = first;
	}
	for (uint32_t i = 0; i < count; i++) {
		*end = items[i].hit;
		end = &(*end)->next;
	}
	*end = NULL;
	return true;
}
