/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Tests single entries on stock, by base searches with the caller's filter,
 * attributes and controls. Each costs the same however large the directory is.
 */
#include "modules/check/steps.h"

#include "modules/check/pick.h"

/* Of the hits, and as many of the entries in scope. */
#define PICKS 16

/* ASQ and a cursor choose their entries without regard to the scope. */
static bool has_scope(const struct fast_check *check)
{
	return check->paging != FAST_LATER_PAGE &&
	       check->controls.of[FAST_CONTROL_ASQ] == NULL;
}

static bool is_out_of_scope(const struct fast_check *check, struct ldb_dn *dn)
{
	struct ldb_dn *base = check->search.base;
	int depth = 0;

	if (!has_scope(check) || base == NULL || ldb_dn_is_null(base) ||
	    ldb_dn_has_extended(base)) {
		return false;
	}
	depth = ldb_dn_get_comp_num(dn) - ldb_dn_get_comp_num(base);
	if (check->search.scope == LDB_SCOPE_BASE && depth != 0) {
		return true;
	}
	if (check->search.scope == LDB_SCOPE_ONELEVEL && depth != 1) {
		return true;
	}
	return ldb_dn_compare_base(base, dn) != 0;
}

const char *fast_check_hit(struct fast_check *check,
			   const struct ldb_message *msg)
{
	struct ldb_search search = check->search;
	const struct ldb_message *expected = NULL;
	enum fast_answer answer = FAST_ENTRY_UNDECIDED;

	search.base = fast_check_base(check, msg->dn);
	answer = fast_check_ask_entry(check, &search, FAST_ON_STOCK,
				      FAST_ONE_ENTRY, &expected);
	if (answer == FAST_ENTRY_NOT_FOUND && check->tally.walked_chain) {
		search.tree = fast_check_follow_hops(check, search.base);
		answer = fast_check_ask_entry(check, &search, FAST_ON_STOCK,
					      FAST_ONE_ENTRY, &expected);
	}
	if (answer == FAST_ENTRY_UNDECIDED) {
		return NULL;
	}
	check->tested++;
	if (answer != FAST_ENTRY_MATCHES) {
		return "an entry is one that stock does not match";
	}
	if (is_out_of_scope(check, search.base)) {
		return "an entry is out of scope";
	}
	return fast_check_entry(check, expected, msg);
}

static bool was_returned(const struct fast_replies *ours, const char *name)
{
	for (size_t i = 0; i < ours->count; i++) {
		const struct ldb_reply *reply = ours->items[i];
		const char *own = NULL;

		if (reply->type != LDB_REPLY_ENTRY) {
			continue;
		}
		own = ldb_dn_get_linearized(reply->message->dn);
		if (own == NULL || strcmp(own, name) == 0) {
			return true;
		}
	}
	return false;
}

/* If our run was cut short, it may not have come to this entry. */
static const char *check_miss(struct fast_check *check, struct ldb_dn *dn)
{
	struct ldb_search search = check->search;
	const struct ldb_message *expected = NULL;
	const struct ldb_message *got = NULL;
	enum fast_answer answer = FAST_ENTRY_UNDECIDED;
	const char *name = NULL;

	search.base = dn;
	answer = fast_check_ask_entry(check, &search, FAST_ON_STOCK,
				      FAST_ONE_ENTRY, &expected);
	check->tested += answer != FAST_ENTRY_UNDECIDED;
	if (answer == FAST_ENTRY_MATCHES) {
		name = ldb_dn_get_linearized(expected->dn);
	}
	if (name == NULL || was_returned(check->ours, name)) {
		return NULL;
	}
	answer = FAST_ENTRY_NOT_FOUND;
	if (check->ours->incomplete) {
		answer = fast_check_ask_entry(check, &search, FAST_OUR_WAY,
					      FAST_ONE_ENTRY, &got);
	}
	if (answer == FAST_ENTRY_MATCHES) {
		return fast_check_entry(check, expected, got);
	}
	return answer == FAST_ENTRY_UNDECIDED
		       ? NULL
		       : "an entry that stock matches is missing";
}

static size_t pick_in_scope(struct fast_check *check, uint64_t seed,
			    struct ldb_dn **dns)
{
	struct ldb_search scope = check->search;

	scope.base = fast_check_resolve(check, scope.base);
	if (!has_scope(check) || check->paging == FAST_WINDOW ||
	    (scope.base == NULL && check->search.base != NULL)) {
		return 0;
	}
	return fast_pick_in_scope(check, check->session, &scope, seed, dns,
				  PICKS);
}

static const char *check_nth_hit(struct fast_check *check, size_t n,
				 uint64_t seed)
{
	const struct fast_replies *ours = check->ours;
	const struct ldb_reply *reply = NULL;

	if (n >= ours->count) {
		return NULL;
	}
	reply = ours->items[fast_pick_place(n, PICKS, ours->count, seed)];
	return reply->type == LDB_REPLY_ENTRY
		       ? fast_check_hit(check, reply->message)
		       : NULL;
}

/* Takes turns, so that both kinds are tested even if time runs out. */
const char *fast_check_sample(struct fast_check *check)
{
	const uint64_t turn = check->session->folder.map->control->sampled;
	const uint64_t seed = fast_hash(&turn, sizeof(turn), 0);
	struct ldb_dn *dns[PICKS] = {0};
	const size_t count = pick_in_scope(check, seed, dns);
	const char *difference = NULL;

	for (size_t n = 0; n < (size_t)PICKS * 2 && difference == NULL; n++) {
		if (n % 2 == seed >> 63) {
			difference = check_nth_hit(check, n / 2, seed);
		} else if (n / 2 < count) {
			difference = check_miss(check, dns[n / 2]);
		}
	}
	return difference;
}
