/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/gate/classify.h"

#include "ldb-fast/request/carrier.h"
#include "ldb-fast/request/controls.h"
#include "ldb-fast/request/forward.h"

/*
 * Whether the caller does nothing between two replies but keep them. That is
 * true of ldb's own callback and of the LDAP server's. It is also true of that
 * of dsdb_find_nc_root(), the one caller to ask for the partition.
 */
static bool caller_only_collects(struct ldb_request *req,
				 const struct fast_controls *controls)
{
	return fast_original_of(req) != NULL &&
	       (fast_uses_default_callback(req) || ldb_req_is_untrusted(req) ||
		(controls->of[FAST_CONTROL_CURRENT_PARTITION] != NULL &&
		 req->op.search.scope == LDB_SCOPE_BASE));
}

/* Our module keeps a new cursor only once its try is sure to stand. */
static bool opens_our_cursor(const struct fast_session *session,
			     const struct ldb_control *paging)
{
	const struct ldb_paged_control *paged =
		talloc_get_type(paging->data, struct ldb_paged_control);

	return fast_can(session, FAST_CAN_PAGE) && paged != NULL &&
	       paged->cookie_len == 0;
}

static bool may_go_unlocked(const struct fast_session *session,
			    struct ldb_request *req,
			    const struct fast_controls *controls)
{
	const struct ldb_control *paging = controls->of[FAST_CONTROL_PAGED];

	return fast_lock_state(session->lock) == FAST_LOCK_DEFERRED &&
	       fast_controls_within(controls, FAST_CONTROLS_DIRECT |
						      FAST_CONTROL(PAGED)) &&
	       (paging == NULL || opens_our_cursor(session, paging)) &&
	       caller_only_collects(req, controls);
}

static enum fast_try first_try(const struct fast_session *session,
			       struct ldb_request *req,
			       const struct fast_controls *controls,
			       const struct fast_checking *checking)
{
	if (checking != NULL && checking->is_copy) {
		return checking->on_stock ? FAST_TRY_STOCK : FAST_TRY_LOCKED;
	}
	if (session->mode == FAST_MODE_SHADOW) {
		return FAST_TRY_STOCK;
	}
	return may_go_unlocked(session, req, controls) ? FAST_TRY_UNLOCKED
						       : FAST_TRY_LOCKED;
}

struct fast_checking *fast_checking_of(const struct ldb_request *req)
{
	const struct fast_carrier *carrier = fast_carrier_of(req);

	return carrier == NULL ? NULL : carrier->pb.checking;
}

struct fast_class fast_classify(const struct fast_session *session,
				struct ldb_request *req)
{
	const struct ldb_control *options = NULL;
	struct fast_controls controls;
	struct fast_class class = {.checking = fast_checking_of(req)};

	fast_controls_read(req->controls, &controls);
	options = controls.of[FAST_CONTROL_SEARCH_OPTIONS];
	if (options != NULL) {
		class.options = talloc_get_type(
			options->data, struct ldb_search_options_control);
	}
	class.has_parts = controls.of[FAST_CONTROL_ASQ] != NULL ||
			  (class.options != NULL &&
			   (class.options->search_options &
			    LDB_SEARCH_OPTION_PHANTOM_ROOT) != 0);
	class.first_try = first_try(session, req, &controls, class.checking);
	class.is_carried = (controls.present & FAST_CONTROLS_FOLLOWING) == 0;
	class.is_repeatable = class.is_carried &&
			      (controls.present & FAST_CONTROLS_CURSOR) == 0;
	return class;
}
