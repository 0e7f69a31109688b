/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Nothing stored can change during a check, but Samba constructs some values
 * from the time of day. So a value that differs is read again.
 *
 * If stock then disagrees with itself, the value proves nothing. That covers
 * whatever a later Samba takes from the clock or from chance. A value may also
 * have changed just once, between our first answer and stock's. That is
 * believed only of those that are known to, and only if we now agree.
 */
#include "modules/check/steps.h"

static bool is_known_to_move(const char *name)
{
	/* It counts down to a gMSA's next password. */
	return strcasecmp(name, "msDS-ManagedPassword") == 0 ||
	       /* A lockout ends, or a password expires. */
	       strcasecmp(name, "msDS-User-Account-Control-Computed") == 0;
}

/* NULL if it is missing, or the check is out of time or memory. */
static const struct ldb_message_element *read_again(struct fast_check *check,
						    struct ldb_dn *dn,
						    const char *name,
						    enum fast_side side)
{
	const struct ldb_search search = {
		.base = fast_check_base(check, dn),
		.tree = ldb_parse_tree(check, NULL),
		.attrs = check->search.attrs,
	};
	const struct ldb_message *msg = NULL;

	fast_check_ask_entry(check, &search, side, FAST_ONE_ENTRY, &msg);
	return msg == NULL ? NULL : ldb_msg_find_element(msg, name);
}

bool fast_check_value_moves(struct fast_check *check, struct ldb_dn *dn,
			    const struct ldb_message_element *el)
{
	const bool is_known = is_known_to_move(el->name);
	const struct ldb_message_element *ours = NULL;
	const struct ldb_message_element *stock = NULL;

	if (check->moving != NULL && strcmp(check->moving, el->name) == 0) {
		return true;
	}
	if (is_known) {
		ours = read_again(check, dn, el->name, FAST_OUR_WAY);
	}
	stock = read_again(check, dn, el->name, FAST_ON_STOCK);
	if (stock == NULL) {
		return is_known;
	}
	if (!fast_same_values(el, stock)) {
		check->moving = el->name;
		return true;
	}
	return is_known && (ours == NULL || fast_same_values(ours, stock));
}
