/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/check/compare.h"

#include <stdlib.h>

struct named {
	const char *name; /* a DN as the caller gets it, or a referral */
	const struct ldb_message *msg;
};

static bool same_values(const struct ldb_message_element *a,
			const struct ldb_message_element *b)
{
	if (a->num_values != b->num_values) {
		return false;
	}
	for (unsigned i = 0; i < a->num_values; i++) {
		if (!fast_same(a->values[i], b->values[i])) {
			return false;
		}
	}
	return true;
}

const char *fast_message_difference(const struct ldb_message *a,
				    const struct ldb_message *b)
{
	unsigned common = FAST_MIN(a->num_elements, b->num_elements);

	for (unsigned i = 0; i < common; i++) {
		if (strcmp(a->elements[i].name, b->elements[i].name) != 0 ||
		    !same_values(&a->elements[i], &b->elements[i])) {
			return a->elements[i].name;
		}
	}
	if (a->num_elements == b->num_elements) {
		return NULL;
	}
	return (a->num_elements > common ? a : b)->elements[common].name;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct named *)a)->name,
		      ((const struct named *)b)->name);
}

static struct named *sorted(TALLOC_CTX *mem_ctx,
			    const struct fast_replies *replies)
{
	struct named *all = talloc_array(mem_ctx, struct named,
					 (unsigned)replies->count + 1);

	for (size_t i = 0; all != NULL && i < replies->count; i++) {
		const struct ldb_reply *reply = replies->items[i];

		all[i] = (struct named){.name = reply->referral};
		if (reply->type == LDB_REPLY_ENTRY) {
			all[i].msg = reply->message;
			all[i].name = ldb_dn_get_extended_linearized(
				all, reply->message->dn, 1);
		}
		if (all[i].name == NULL) {
			return NULL;
		}
	}
	if (all != NULL) {
		qsort(all, replies->count, sizeof(*all), by_name);
	}
	return all;
}

/* Having no memory to describe a difference must not hide it. */
static const char *or_vaguely(const char *description)
{
	return description != NULL ? description : "the answers differ";
}

const char *fast_entry_difference(TALLOC_CTX *mem_ctx,
				  const struct ldb_message *stock,
				  const struct ldb_message *ours)
{
	const char *expected =
		ldb_dn_get_extended_linearized(mem_ctx, stock->dn, 1);
	const char *got = ldb_dn_get_extended_linearized(mem_ctx, ours->dn, 1);
	const char *attribute = fast_message_difference(stock, ours);

	if (expected != NULL && got != NULL && strcmp(expected, got) != 0) {
		attribute = "its DN";
	}
	if (attribute == NULL) {
		return NULL;
	}
	return or_vaguely(talloc_asprintf(mem_ctx, "an entry differs at %.64s",
					  attribute));
}

static const struct named *find(const struct named *wanted,
				const struct named *all, size_t count)
{
	return bsearch(wanted, all, count, sizeof(*all), by_name);
}

static const char *entries_difference(TALLOC_CTX *mem_ctx,
				      const struct fast_replies *stock,
				      const struct fast_replies *ours,
				      fast_extra_fn judge, void *data)
{
	const struct named *expected = sorted(mem_ctx, stock);
	const struct named *got = sorted(mem_ctx, ours);
	const char *difference = NULL;

	if (expected == NULL || got == NULL) {
		return NULL;
	}
	for (size_t i = 0; i < stock->count; i++) {
		if (find(&expected[i], got, ours->count) == NULL) {
			return "an entry or referral of stock's is missing";
		}
	}
	for (size_t i = 0; i < ours->count && difference == NULL; i++) {
		const struct named *match =
			find(&got[i], expected, stock->count);

		/* ASQ repeats an entry that two values name. */
		if (i > 0 && by_name(&got[i - 1], &got[i]) == 0 &&
		    ours->count > stock->count) {
			difference = "an entry or referral is repeated";
		} else if (got[i].msg == NULL) {
			difference =
				match == NULL ? "a referral is extra" : NULL;
		} else if (match == NULL || match->msg == NULL) {
			difference = judge(data, got[i].msg);
		} else {
			difference = fast_entry_difference(mem_ctx, match->msg,
							   got[i].msg);
		}
	}
	return difference;
}

/* The next OID but that of paging, or "" after the last. */
static const char *next_oid(const struct ldb_reply *reply, size_t *at)
{
	while (reply != NULL && reply->controls != NULL &&
	       reply->controls[*at] != NULL) {
		const char *oid = reply->controls[(*at)++]->oid;

		if (oid != NULL &&
		    strcmp(oid, LDB_CONTROL_PAGED_RESULTS_OID) != 0) {
			return oid;
		}
	}
	return "";
}

static bool same_controls(const struct ldb_reply *a, const struct ldb_reply *b)
{
	const char *oid = NULL;
	size_t in_a = 0;
	size_t in_b = 0;

	do {
		oid = next_oid(a, &in_a);
		if (strcmp(oid, next_oid(b, &in_b)) != 0) {
			return false;
		}
	} while (oid[0] != '\0');
	return true;
}

static const struct ldb_vlv_resp_control *window_of(struct ldb_reply *last)
{
	const struct ldb_control *control =
		last == NULL
			? NULL
			: ldb_reply_get_control(last, LDB_CONTROL_VLV_RESP_OID);

	return control == NULL ? NULL : control->data;
}

/* Both have the same controls. */
static bool same_window(struct ldb_reply *a, struct ldb_reply *b)
{
	const struct ldb_vlv_resp_control *x = window_of(a);
	const struct ldb_vlv_resp_control *y = window_of(b);

	return x == NULL || y == NULL ||
	       (x->targetPosition == y->targetPosition &&
		x->contentCount == y->contentCount);
}

const char *fast_replies_difference(TALLOC_CTX *mem_ctx,
				    const struct fast_replies *stock,
				    const struct fast_replies *ours,
				    fast_extra_fn judge, void *data)
{
	if (stock->error != ours->error) {
		return or_vaguely(
			talloc_asprintf(mem_ctx, "result %d, but stock's is %d",
					ours->error, stock->error));
	}
	if (stock->error != LDB_SUCCESS) {
		return NULL;
	}
	if (!same_controls(stock->last, ours->last)) {
		return "the response controls differ";
	}
	if (!same_window(stock->last, ours->last)) {
		return "the view's size or position differs";
	}
	return entries_difference(mem_ctx, stock, ours, judge, data);
}

/* An entry without the key sorts last, in either direction. */
static bool must_follow(TALLOC_CTX *mem_ctx, struct ldb_context *ldb,
			const struct ldb_server_sort_control *key,
			const struct ldb_message *a,
			const struct ldb_message *b)
{
	const char *name = key->attributeName;
	const ldb_attr_comparison_t compare =
		ldb_schema_attribute_by_name(ldb, name)->syntax->comparison_fn;
	const struct ldb_val *x = ldb_msg_find_ldb_val(a, name);
	const struct ldb_val *y = ldb_msg_find_ldb_val(b, name);
	const struct ldb_val *low = key->reverse ? x : y;
	const struct ldb_val *high = key->reverse ? y : x;

	if (x == NULL || y == NULL) {
		return y != NULL;
	}
	/* Some of Samba's handlers call each of two values the greater. */
	return compare(ldb, mem_ctx, high, low) > 0 &&
	       compare(ldb, mem_ctx, low, high) < 0;
}

const char *fast_order_difference(TALLOC_CTX *mem_ctx, struct ldb_context *ldb,
				  const struct fast_replies *ours,
				  const struct ldb_server_sort_control *key)
{
	const struct ldb_message *last = NULL;

	for (size_t i = 0; i < ours->count; i++) {
		const struct ldb_message *msg = ours->items[i]->message;

		if (ours->items[i]->type != LDB_REPLY_ENTRY) {
			continue;
		}
		if (last != NULL && must_follow(mem_ctx, ldb, key, last, msg)) {
			return "the entries are out of order";
		}
		last = msg;
	}
	return NULL;
}
