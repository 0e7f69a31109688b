/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Takes a restricted caller's search past aclread, and applies aclread's
 * remembered verdicts in its place: see access/access.h.
 *
 * The backend drops invisible entries and hides the filter's attributes, and
 * this module removes unreadable attributes from what comes up. Only our
 * backend can take the request. If it won't, the gate's next try goes through
 * aclread.
 */
#include "modules/modules.h"

#include "ldb-fast/access/access.h"
#include "ldb-fast/access/probe.h"
#include "ldb-fast/request/carrier.h"
#include "ldb-fast/request/forward.h"
#include "ldb-fast/request/idle.h"

struct bypass {
	struct ldb_request *req;
	struct fast_carrier *carrier;
	struct fast_access *access;
};

/* Marks those of the elements from first on, up to 64, that can't be read. */
static unsigned mark_unreadable(struct fast_access *access,
				const struct fast_row *row,
				struct ldb_message *msg, unsigned first)
{
	struct ldb_message_element *asked[FAST_QUESTION_MAX];
	struct fast_question question;
	uint64_t unreadable = 0;
	unsigned count = 0;
	unsigned next = first;

	question.count = 0;
	for (; next < msg->num_elements && count < FAST_QUESTION_MAX; next++) {
		struct ldb_message_element *el = &msg->elements[next];

		if (!fast_is_inaccessible(el) &&
		    (el->flags & LDB_FLAG_INTERNAL_ACCESS_CHECKED) == 0) {
			asked[count++] = el;
			fast_question_add(access, &question, el->name);
		}
	}
	if (count > 0) {
		unreadable = fast_access_unreadable(
			access, fast_access_profile(access, row), row,
			&question);
	}
	for (unsigned i = 0; i < count; i++) {
		if ((unreadable >> i & 1) != 0) {
			fast_mark_inaccessible(asked[i]);
		}
	}
	return next;
}

static bool redact(struct bypass *b, struct ldb_message *msg)
{
	const struct fast_row *row = fast_carrier_row(b->carrier, msg);
	unsigned kept = 0;

	if (row == NULL) {
		return false;
	}
	for (unsigned i = 0; i < msg->num_elements;) {
		i = mark_unreadable(b->access, row, msg, i);
	}
	for (unsigned i = 0; i < msg->num_elements; i++) {
		if (!fast_is_inaccessible(&msg->elements[i])) {
			msg->elements[kept++] = msg->elements[i];
		}
	}
	msg->num_elements = kept;
	return !b->access->failed;
}

static int on_reply(struct ldb_request *down, struct ldb_reply *ares)
{
	struct bypass *b = down->context;
	struct fast_session *session = b->access->session;

	if (ares != NULL && ares->error == LDB_SUCCESS) {
		if (ares->type == LDB_REPLY_ENTRY &&
		    !redact(b, ares->message)) {
			fast_give_up(session, FAST_FALLBACK_ACCESS);
			return fast_forward_reply(b->req, NULL);
		}
		if (ares->type == LDB_REPLY_DONE) {
			fast_count(session, FAST_ACL_MEMO_SEARCHES, 1);
		}
	}
	return fast_forward_reply(b->req, ares);
}

static bool is_usual(struct ldb_request *req)
{
	struct ldb_dn *base = req->op.search.base;

	/* aclread's own additions to the list can reach these constructors. */
	return ldb_req_is_untrusted(req) && !ldb_dn_is_special(base) &&
	       !ldb_dn_is_null(base) &&
	       fast_controls_are_plain(req->controls) &&
	       !fast_asks_samba_to_construct(req->op.search.attrs);
}

static struct ldb_request *prepare(struct bypass *b,
				   struct fast_session *session)
{
	struct ldb_request *req = b->req;

	b->access = fast_access_new(
		b, session, req,
		ldb_request_get_control(req, LDB_CONTROL_SD_FLAGS_OID));
	if (b->access == NULL || !b->access->restricted) {
		return NULL;
	}
	b->carrier = fast_carrier_new(b, req, req->controls, true);
	if (b->carrier == NULL) {
		return NULL;
	}
	b->carrier->pb.access = b->access;
	return fast_copy_search(b, session->ldb, req, b->carrier->controls, b,
				on_reply);
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_session *session = ldb_module_get_private(module);
	struct ldb_request *down = NULL;
	struct bypass *b = NULL;

	if (is_usual(req) && fast_may_bypass(session, req)) {
		b = talloc_zero(req, struct bypass);
	}
	if (b != NULL) {
		b->req = req;
		down = prepare(b, session);
	}
	if (down == NULL) {
		talloc_free(b);
		return ldb_next_request(module, req);
	}
	return fast_bypass(fast_idle_below_aclread(session, down), down);
}

const struct ldb_module_ops fast_acl_memo_ops = {
	.name = "fast_acl_memo",
	.search = on_search,
};

static int on_tapped(struct ldb_module *module, struct ldb_request *req)
{
	const struct fast_request *request =
		fast_request_of(ldb_module_get_private(module));

	if (request != NULL && request->probe != NULL &&
	    fast_probe_catch(request->probe, req)) {
		return LDB_SUCCESS;
	}
	return ldb_next_request(module, req);
}

const struct ldb_module_ops fast_acl_tap_ops = {
	.name = "fast_acl_tap",
	.search = on_tapped,
};
