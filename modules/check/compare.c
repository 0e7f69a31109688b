/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Compares our answer to a search with stock's. */
#include "modules/check/steps.h"

#include <stdlib.h>

struct named {
	const char *name; /* a DN as the caller gets it, or a referral */
	const struct ldb_message *msg;
};

bool fast_same_values(const struct ldb_message_element *a,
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

/* The name of an attribute in which two messages differ, or NULL. */
static const char *find_difference(struct fast_check *check,
				   const struct ldb_message *stock,
				   const struct ldb_message *ours)
{
	const unsigned common =
		FAST_MIN(stock->num_elements, ours->num_elements);

	for (unsigned i = 0; i < common; i++) {
		const struct ldb_message_element *el = &stock->elements[i];

		if (strcmp(el->name, ours->elements[i].name) != 0 ||
		    (!fast_same_values(el, &ours->elements[i]) &&
		     !fast_check_value_moves(check, stock->dn, el))) {
			return el->name;
		}
	}
	if (stock->num_elements == ours->num_elements) {
		return NULL;
	}
	return (stock->num_elements > common ? stock : ours)
		->elements[common]
		.name;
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

const char *fast_check_entry(struct fast_check *check,
			     const struct ldb_message *stock,
			     const struct ldb_message *ours)
{
	const char *expected =
		ldb_dn_get_extended_linearized(check, stock->dn, 1);
	const char *got = ldb_dn_get_extended_linearized(check, ours->dn, 1);
	const char *attribute = find_difference(check, stock, ours);

	if (expected != NULL && got != NULL && strcmp(expected, got) != 0) {
		attribute = "its DN";
	}
	if (attribute == NULL) {
		return NULL;
	}
	return or_vaguely(
		talloc_asprintf(check, "an entry differs at %.64s", attribute));
}

static const struct named *find(const struct named *wanted,
				const struct named *all, size_t count)
{
	return bsearch(wanted, all, count, sizeof(*all), by_name);
}

/* The DN of the next entry, or NULL after the last. */
static const char *next_dn(const struct fast_replies *replies, size_t *at)
{
	while (*at < replies->count) {
		const struct ldb_reply *reply = replies->items[(*at)++];

		if (reply->type == LDB_REPLY_ENTRY) {
			return ldb_dn_get_linearized(reply->message->dn);
		}
	}
	return NULL;
}

/* Both have the same entries. */
static bool same_order(const struct fast_replies *a,
		       const struct fast_replies *b)
{
	size_t in_a = 0;
	size_t in_b = 0;

	for (;;) {
		const char *x = next_dn(a, &in_a);
		const char *y = next_dn(b, &in_b);

		if (x == NULL || y == NULL || strcmp(x, y) != 0) {
			return x == NULL || y == NULL;
		}
	}
}

/*
 * Stock was asked without paging. Its sort then sees only a key that is listed
 * or returned by default, while a paged listing always reads the key.
 */
static bool has_stocks_order(const struct fast_check *check)
{
	return !check->in_hash_order &&
	       (check->paging != FAST_FIRST_PAGE ||
		check->search.attrs != NULL ||
		check->controls.of[FAST_CONTROL_SORT] == NULL);
}

static const char *entries_difference(struct fast_check *check,
				      const struct fast_replies *stock)
{
	const struct fast_replies *ours = check->ours;
	const struct named *expected = sorted(check, stock);
	const struct named *got = sorted(check, ours);
	const char *difference = NULL;
	bool order_counts =
		has_stocks_order(check) && stock->count == ours->count;
	/* Which of the tied entries lie in a window depends on their order. */
	const bool may_be_others = check->in_hash_order &&
				   check->paging == FAST_WINDOW &&
				   stock->count == ours->count;

	if (expected == NULL || got == NULL) {
		return NULL;
	}
	for (size_t i = 0; i < stock->count && !may_be_others; i++) {
		if (find(&expected[i], got, ours->count) == NULL) {
			return "an entry or referral of stock's is missing";
		}
	}
	for (size_t i = 0; i < ours->count && difference == NULL; i++) {
		const struct named *match =
			find(&got[i], expected, stock->count);

		order_counts &= match != NULL;
		/* ASQ repeats an entry that two values name. */
		if (i > 0 && by_name(&got[i - 1], &got[i]) == 0 &&
		    ours->count > stock->count) {
			difference = "an entry or referral is repeated";
		} else if (got[i].msg == NULL) {
			difference =
				match == NULL ? "a referral is extra" : NULL;
		} else if (match == NULL || match->msg == NULL) {
			difference = fast_check_hit(check, got[i].msg);
		} else {
			difference =
				fast_check_entry(check, match->msg, got[i].msg);
		}
	}
	if (difference == NULL && order_counts && !same_order(stock, ours)) {
		difference = "the entries are out of order";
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

const char *fast_check_answers(struct fast_check *check,
			       const struct fast_replies *stock)
{
	const struct fast_replies *ours = check->ours;

	if (stock->error != ours->error) {
		return or_vaguely(
			talloc_asprintf(check, "result %d, but stock's is %d",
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
	return entries_difference(check, stock);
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

const char *fast_check_sort(struct fast_check *check,
			    const struct ldb_server_sort_control *key)
{
	const struct fast_replies *ours = check->ours;
	struct ldb_context *ldb = check->session->ldb;
	const struct ldb_message *last = NULL;

	for (size_t i = 0; i < ours->count; i++) {
		const struct ldb_message *msg = ours->items[i]->message;

		if (ours->items[i]->type != LDB_REPLY_ENTRY) {
			continue;
		}
		if (last != NULL && must_follow(check, ldb, key, last, msg)) {
			return "the entries are out of order";
		}
		last = msg;
	}
	return NULL;
}
