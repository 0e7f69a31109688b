/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/attach/front.h"

#include "ldb-fast/request/controls.h"
#include "ldb-fast/samba/context.h"
#include "ldb-fast/folder/connect.h"
#include "ldb-fast/session/request.h"
#include "modules/attach/pool.h"

struct front {
	struct ldb_context *ldb;
	struct fast_pooled *pooled;
	struct fast_noted_opaques *opaques; /* as the leased context has them */
	bool has_started;
};

static bool is_plain_search(struct ldb_request *req)
{
	struct fast_controls controls;

	fast_controls_read(req->controls, &controls);
	return req->operation == LDB_SEARCH &&
	       fast_controls_within(&controls,
				    FAST_CONTROLS_PLAIN |
					    FAST_CONTROL(PHANTOM_ROOT));
}

/* Only the leased context gets new handlers when it reloads the schema. */
static void move_dns(const struct front *front, const struct ldb_request *req)
{
	struct ldb_dn *dns[2] = {NULL};

	switch (req->operation) {
	case LDB_SEARCH:
		dns[0] = req->op.search.base;
		break;
	case LDB_ADD:
		dns[0] = req->op.add.message->dn;
		break;
	case LDB_MODIFY:
		dns[0] = req->op.mod.message->dn;
		break;
	case LDB_DELETE:
		dns[0] = req->op.del.dn;
		break;
	case LDB_RENAME:
		dns[0] = req->op.rename.olddn;
		dns[1] = req->op.rename.newdn;
		break;
	default:
		break;
	}
	for (size_t i = 0; i < FAST_ARRAY_SIZE(dns); i++) {
		fast_context_move_dn(dns[i], front->ldb, front->pooled->ldb);
	}
}

/*
 * The copy has the caller's own callback, so replies go straight there. A
 * callback knows its request only by what it is passed.
 */
static struct ldb_request *copy_request(struct ldb_context *ldb,
					struct ldb_request *req)
{
	struct ldb_request *copy = NULL;

	if (ldb_build_extended_req(&copy, ldb, req, NULL, NULL, req->controls,
				   req->context, req->callback,
				   NULL) != LDB_SUCCESS) {
		return NULL;
	}
	copy->operation = req->operation;
	copy->op = req->op;
	ldb_set_timeout_from_prev_req(ldb, req, copy);
	ldb_req_set_custom_flags(copy, ldb_req_get_custom_flags(req));
	/* It is a part of the error text that a client gets. */
	ldb_req_set_location(copy, ldb_req_location(req));
	if (ldb_req_is_untrusted(req)) {
		ldb_req_mark_untrusted(copy);
	}
	return copy;
}

/* The caller's callback may have left a text of its own. */
static int with_error_text(const struct front *front, int ret)
{
	const char *text = ldb_errstring(front->pooled->ldb);

	if (text != NULL && ldb_errstring(front->ldb) == NULL) {
		ldb_set_errstring(front->ldb, text);
	}
	return ret;
}

/* It waits here, as the LDAP server would have done at once. */
static int on_request(struct ldb_module *module, struct ldb_request *req)
{
	struct front *front = ldb_module_get_private(module);
	struct fast_pooled *pooled = front->pooled;
	struct ldb_request *copy = NULL;
	int ret = LDB_SUCCESS;

	/* This is libldb's search for @MODULES, which must find none. */
	if (!front->has_started) {
		ldb_request_done(req, LDB_ERR_NO_SUCH_OBJECT);
		return LDB_SUCCESS;
	}
	copy = copy_request(pooled->ldb, req);
	if (copy == NULL ||
	    !fast_opaques_pass_changes(front->opaques, pooled->ldb)) {
		return ldb_oom(front->ldb);
	}
	pooled->is_spent |= !is_plain_search(req);
	move_dns(front, copy);
	ret = ldb_request(pooled->ldb, copy);
	if (ret == LDB_SUCCESS) {
		ret = ldb_wait(copy->handle, LDB_WAIT_ALL);
	}
	pooled->is_spent |= ret != LDB_SUCCESS && ret != LDB_ERR_NO_SUCH_OBJECT;
	ldb_request_done(req, with_error_text(front, ret));
	return LDB_SUCCESS;
}

/* libldb forgets a transaction that failed to start only if there's no text. */
static int on_start(struct ldb_module *module)
{
	struct front *front = ldb_module_get_private(module);

	front->pooled->is_spent = true;
	if (!fast_opaques_pass_changes(front->opaques, front->pooled->ldb)) {
		return LDB_ERR_OPERATIONS_ERROR;
	}
	return ldb_transaction_start(front->pooled->ldb);
}

static int on_prepare(struct ldb_module *module)
{
	const struct front *front = ldb_module_get_private(module);

	return with_error_text(
		front, ldb_transaction_prepare_commit(front->pooled->ldb));
}

static int on_commit(struct ldb_module *module)
{
	const struct front *front = ldb_module_get_private(module);

	return with_error_text(front,
			       ldb_transaction_commit(front->pooled->ldb));
}

/* A transaction that failed to prepare has been cancelled already. */
static int on_cancel(struct ldb_module *module)
{
	const struct front *front = ldb_module_get_private(module);

	return with_error_text(
		front, ldb_transaction_cancel_noerr(front->pooled->ldb));
}

static int on_init(struct ldb_module *module)
{
	struct front *front = ldb_module_get_private(module);

	front->has_started = true;
	return LDB_SUCCESS;
}

/* With no read_lock, libldb leaves the locking to the leased context. */
static const struct ldb_module_ops front_ops = {
	.name = "fast_front",
	.init_context = on_init,
	.search = on_request,
	.add = on_request,
	.modify = on_request,
	.del = on_request,
	.rename = on_request,
	.extended = on_request,
	.start_transaction = on_start,
	.prepare_commit = on_prepare,
	.end_transaction = on_commit,
	.del_transaction = on_cancel,
};

static bool starts_with(const char *name, const char *start)
{
	return strncmp(name, start, strlen(start)) == 0;
}

/*
 * Shows the server what Samba's modules left in the leased context, such as the
 * functional levels. The schema's refresh function and our session work only in
 * the context that they were made for.
 */
static bool borrow_opaques(struct ldb_context *ldb, struct ldb_context *leased)
{
	for (const struct fast_opaque *o = fast_opaques_of(leased); o != NULL;
	     o = o->next) {
		if (o->value != NULL && !starts_with(o->name, "dsdb_schema") &&
		    !starts_with(o->name, "ldb_fast") &&
		    ldb_get_opaque(ldb, o->name) == NULL &&
		    ldb_set_opaque(ldb, o->name, o->value) != LDB_SUCCESS) {
			return false;
		}
	}
	return true;
}

static int end_lease(struct front *front)
{
	fast_pool_give_back(front->pooled);
	return 0;
}

static bool is_pool_on(struct ldb_context *ldb, const char *path,
		       struct ldb_module **head)
{
	struct fast_session *session = fast_session_new(ldb, path, NULL, head);
	bool on = false;

	if (session != NULL) {
		on = (session->settings->skipped & FAST_POOL) == 0 &&
		     fast_session_start(session, path) &&
		     fast_session_serves(session);
		fast_session_drop(session);
	}
	return on;
}

static bool lease(struct front *front, const char *path,
		  struct ldb_module **head)
{
	front->pooled = fast_pool_take(front->ldb);
	if (front->pooled == NULL && is_pool_on(front->ldb, path, head)) {
		front->pooled = fast_pool_open(front->ldb);
	}
	if (front->pooled == NULL) {
		return false;
	}
	talloc_set_destructor(front, end_lease);
	return true;
}

int fast_front_connect(struct ldb_context *ldb, const char *path,
		       const char *const *options, struct ldb_module **head)
{
	struct ldb_module *module = NULL;
	struct front *front = NULL;

	/* A trace would show each request twice. */
	if (options != NULL || !fast_context_is_ldap_connection(ldb) ||
	    (ldb_get_flags(ldb) & LDB_FLG_ENABLE_TRACING) != 0) {
		return LDB_ERR_UNAVAILABLE;
	}
	module = ldb_module_new(ldb, ldb, "fast_front", &front_ops);
	front = module == NULL ? NULL : talloc_zero(module, struct front);
	if (front != NULL) {
		front->ldb = ldb;
	}
	if (front == NULL || !lease(front, path, head)) {
		talloc_free(module);
		return LDB_ERR_UNAVAILABLE;
	}
	/* It can't connect by itself now: it has another context's opaques. */
	if (borrow_opaques(ldb, front->pooled->ldb)) {
		front->opaques = fast_opaques_note(front, ldb);
	}
	if (front->opaques == NULL) {
		return ldb_oom(ldb);
	}
	ldb_module_set_private(module, front);
	*head = module;
	return LDB_SUCCESS;
}
