/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/access/probe.h"

#include "ldb-fast/access/stub.h"
#include "ldb-fast/session/request.h"

struct fast_probe {
	struct fast_session *session;
	struct ldb_request *above;
	struct ldb_request *below; /* the same, if aclread stood aside */
	struct ldb_control *controls[2];
	struct ldb_parse_tree tree;
	struct ldb_dn *no_dn;

	struct ldb_dn *subject;
	bool subject_read;
	bool came_through; /* the entry last offered */
	bool failed;
};

static int on_reply(struct ldb_request *req, struct ldb_reply *ares)
{
	struct fast_probe *probe = req->context;

	if (ares == NULL || ares->type != LDB_REPLY_ENTRY ||
	    ares->error != LDB_SUCCESS) {
		probe->failed = true;
	} else {
		probe->came_through = true;
		talloc_steal(probe, ares->message);
	}
	talloc_free(ares);
	return LDB_SUCCESS;
}

bool fast_probe_catch(struct fast_probe *probe, struct ldb_request *req)
{
	if (probe->below == NULL && req->op.search.tree == &probe->tree) {
		probe->below = req;
		return true;
	}
	if (probe->subject != NULL &&
	    ldb_dn_compare(probe->subject, req->op.search.base) == 0) {
		probe->subject_read = true;
	}
	return false;
}

static bool start(struct fast_probe *probe, struct ldb_request *req)
{
	/* Naming the descriptor keeps aclread from taking it for its own. */
	static const char *const attrs[] = {"*", "nTSecurityDescriptor", NULL};
	struct fast_session *session = probe->session;
	struct ldb_module *aclread = session->stack.aclread;
	struct fast_request *request = fast_request_of(session);
	struct fast_probe *outer = NULL;
	int ret = ldb_build_search_req_ex(&probe->above, session->ldb, probe,
					  probe->no_dn, LDB_SCOPE_SUBTREE,
					  &probe->tree, attrs, probe->controls,
					  probe, on_reply, req);

	if (ret != LDB_SUCCESS || request == NULL) {
		return false;
	}
	ldb_req_mark_untrusted(probe->above);
	outer = request->probe;
	request->probe = probe;
	ret = ldb_module_get_ops(aclread)->search(aclread, probe->above);
	request->probe = outer;
	return ret == LDB_SUCCESS && probe->below != NULL && !probe->failed;
}

struct fast_probe *fast_probe_new(TALLOC_CTX *mem_ctx,
				  struct fast_session *session,
				  struct ldb_request *req,
				  struct ldb_control *sd_flags)
{
	struct fast_probe *probe = talloc_zero(mem_ctx, struct fast_probe);

	if (probe == NULL) {
		return NULL;
	}
	probe->session = session;
	probe->controls[0] = sd_flags;
	probe->tree.operation = LDB_OP_PRESENT;
	probe->tree.u.present.attr = "objectClass";
	probe->no_dn = ldb_dn_new(probe, session->ldb, NULL);
	if (probe->no_dn == NULL || !start(probe, req)) {
		TALLOC_FREE(probe);
	}
	return probe;
}

bool fast_probe_is_restricted(const struct fast_probe *probe)
{
	return probe->below != probe->above;
}

/* Sends msg up. aclread removes from it what can't be read. */
static bool offer(struct fast_probe *probe, struct ldb_message *msg)
{
	struct ldb_reply *ares = talloc_zero(probe, struct ldb_reply);
	struct fast_request *request = fast_request_of(probe->session);
	int ret = LDB_ERR_OPERATIONS_ERROR;

	probe->came_through = false;
	if (ares != NULL && request != NULL && !probe->failed &&
	    fast_probe_is_restricted(probe)) {
		struct fast_probe *outer = request->probe;

		ares->type = LDB_REPLY_ENTRY;
		ares->message = msg;
		request->probe = probe;
		ret = probe->below->callback(probe->below, ares);
		request->probe = outer;
	}
	talloc_free(ares);
	return ret == LDB_SUCCESS && !probe->failed;
}

bool fast_probe_attributes(struct fast_probe *probe, const struct fast_row *row,
			   const char *const *names, uint64_t asked,
			   uint64_t *unreadable)
{
	struct ldb_message *msg = fast_stub_new(
		probe, row, (unsigned)__builtin_popcountll(asked));
	unsigned next = 0;
	bool ok = false;

	if (msg == NULL) {
		return false;
	}
	/* aclread takes an entry with an empty DN to be visible. */
	msg->dn = probe->no_dn;
	next = msg->num_elements;
	for (uint64_t rest = asked; rest != 0; rest &= rest - 1) {
		fast_stub_add(msg, names[__builtin_ctzll(rest)]);
	}
	ok = offer(probe, msg) && probe->came_through;

	/* What is left has kept its order. */
	*unreadable = asked;
	for (uint64_t rest = asked; ok && rest != 0; rest &= rest - 1) {
		const int i = __builtin_ctzll(rest);

		if (next < msg->num_elements &&
		    msg->elements[next].name == names[i]) {
			*unreadable &= ~(UINT64_C(1) << i);
			next++;
		}
	}
	talloc_free(msg);
	return ok;
}

bool fast_probe_visible(struct fast_probe *probe, const struct fast_row *row,
			bool *visible, bool *own)
{
	bool head = (row->flags & FAST_ROW_NC_HEAD) != 0;
	struct ldb_message *msg = ldb_msg_new(probe);
	bool ok = false;

	if (msg != NULL) {
		msg->dn =
			ldb_dn_from_ldb_val(msg, probe->session->ldb, &row->dn);
	}
	if (msg == NULL || msg->dn == NULL ||
	    ldb_msg_add_string(msg, "instanceType", head ? "1" : "0") != 0) {
		talloc_free(msg);
		return false;
	}
	msg->elements[0].flags = LDB_FLAG_INTERNAL_ACCESS_CHECKED;
	probe->subject = msg->dn;
	probe->subject_read = false;
	ok = offer(probe, msg);
	probe->subject = NULL;
	*visible = ok && probe->came_through;
	*own = probe->subject_read;
	talloc_free(msg);
	return ok;
}
