/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/check/compare.h"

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

static const char *entries_difference(TALLOC_CTX *mem_ctx,
				      const struct fast_replies *stock,
				      const struct fast_replies *ours)
{
	const struct named *expected = sorted(mem_ctx, stock);
	const struct named *got = sorted(mem_ctx, ours);

	for (size_t i = 0; expected && got && i < stock->count; i++) {
		const struct named *match = bsearch(
			&expected[i], got, ours->count, sizeof(*got), by_name);
		const char *attribute = NULL;

		if (match == NULL) {
			return "an entry or referral of stock's is missing";
		}
		if (match->msg != NULL && expected[i].msg != NULL) {
			attribute = fast_message_difference(expected[i].msg,
							    match->msg);
		}
		if (attribute != NULL) {
			return or_vaguely(talloc_asprintf(
				mem_ctx, "an entry differs at %.64s",
				attribute));
		}
	}
	return NULL;
}

static bool same_controls(const struct ldb_reply *a, const struct ldb_reply *b)
{
	static struct ldb_control *const none[] = {NULL};
	struct ldb_control *const *x = a && a->controls ? a->controls : none;
	struct ldb_control *const *y = b && b->controls ? b->controls : none;

	while (*x != NULL && *y != NULL && strcmp((*x)->oid, (*y)->oid) == 0) {
		x++;
		y++;
	}
	return *x == NULL && *y == NULL;
}

const char *fast_replies_difference(TALLOC_CTX *mem_ctx,
				    const struct fast_replies *stock,
				    const struct fast_replies *ours,
				    bool walked_chain)
{
	if (stock->error == LDB_ERR_TIME_LIMIT_EXCEEDED ||
	    ours->error == LDB_ERR_TIME_LIMIT_EXCEEDED ||
	    (walked_chain && stock->error != LDB_SUCCESS)) {
		return NULL;
	}
	if (stock->error != ours->error) {
		return or_vaguely(
			talloc_asprintf(mem_ctx, "result %d, but stock's is %d",
					ours->error, stock->error));
	}
	if (stock->error != LDB_SUCCESS) {
		return NULL;
	}
	if (stock->count != ours->count && !walked_chain) {
		return or_vaguely(talloc_asprintf(
			mem_ctx, "%zu replies, but stock has %zu", ours->count,
			stock->count));
	}
	if (!same_controls(stock->last, ours->last)) {
		return "the response controls differ";
	}
	return entries_difference(mem_ctx, stock, ours);
}
