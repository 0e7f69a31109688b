/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/attach/front.h"

#include <tevent.h>

#include "ldb-fast/request/controls.h"
#include "ldb-fast/samba/context.h"
#include "modules/attach/pool.h"

struct front {
	struct ldb_context *ldb;
	struct ldb_module **head;
	struct fast_pooled *pooled; /* NULL once the lease has ended */
	bool has_started;
	bool may_use_lease;

	/* The context's opaques. */
	struct fast_noted_opaques *own;	     /* before it connected */
	struct fast_noted_opaques *borrowed; /* just after */
	struct fast_noted_opaques *passed;   /* as the leased one has them */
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

static int end_lease(struct front *front)
{
	if (front->pooled != NULL) {
		fast_pool_give_back(front->pooled);
		front->pooled = NULL;
	}
	return 0;
}

/* Gives the leased context what the server has set since the last request. */
static bool pass_opaques(struct front *front)
{
	struct fast_noted_opaques *now = fast_opaques_note(front, front->ldb);

	if (now == NULL || !fast_opaques_copy_changes(front->passed, now,
						      front->pooled->ldb)) {
		return false;
	}
	talloc_free(front->passed);
	front->passed = now;
	return true;
}

/*
 * Ends the lease, and opens a stack in this module's place. As on stock, that
 * finds the context bare, and what the server has set on it comes afterwards.
 */
static int connect_by_itself(struct ldb_module *module)
{
	struct front *front = ldb_module_get_private(module);
	struct ldb_context *ldb = front->ldb;
	const char *url = ldb_get_opaque(ldb, "ldb_url");
	struct fast_noted_opaques *now =
		front->pooled == NULL ? NULL : fast_opaques_note(front, ldb);
	int ret = LDB_SUCCESS;

	if (now == NULL) {
		return ldb_error(ldb, LDB_ERR_OPERATIONS_ERROR,
				 "the database could not be opened");
	}
	fast_opaques_clear_new(front->own);
	end_lease(front);
	/* Newer libldb refuses to connect a context that has a URL. */
	ldb_set_opaque(ldb, "ldb_url", NULL);
	ret = ldb_connect(ldb, url, ldb_get_flags(ldb), NULL);
	if (ret == LDB_SUCCESS &&
	    !fast_opaques_copy_changes(front->borrowed, now, ldb)) {
		ret = ldb_oom(ldb);
	}
	/* Half a stack may lack access control. This refuses every request. */
	if (ret != LDB_SUCCESS) {
		*front->head = module;
	}
	return ret;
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

/* It waits here, as the server would have done at once. */
static int run_on_lease(struct front *front, struct ldb_request *req)
{
	struct fast_pooled *pooled = front->pooled;
	int ret = LDB_SUCCESS;

	if (!pass_opaques(front)) {
		return ldb_oom(front->ldb);
	}
	pooled->is_spent |= !is_plain_search(req);
	fast_context_move_request(req, front->ldb, pooled->ldb);
	ret = ldb_request(pooled->ldb, req);
	if (ret == LDB_SUCCESS) {
		ret = ldb_wait(req->handle, LDB_WAIT_ALL);
	}
	pooled->is_spent |= ret != LDB_SUCCESS && ret != LDB_ERR_NO_SUCH_OBJECT;
	return with_error_text(front, ret);
}

static int on_request(struct ldb_module *module, struct ldb_request *req)
{
	struct front *front = ldb_module_get_private(module);
	/* The first is libldb's search for @MODULES, which must find none. */
	int ret = LDB_ERR_NO_SUCH_OBJECT;

	if (!front->may_use_lease) {
		ret = connect_by_itself(module);
		if (ret == LDB_SUCCESS) {
			ret = ldb_request(front->ldb, req);
		}
		if (ret == LDB_SUCCESS) {
			return ret;
		}
	} else if (front->has_started) {
		ret = run_on_lease(front, req);
	}
	/* libldb would call the callback again for an error returned here. */
	ldb_request_done(req, ret);
	return LDB_SUCCESS;
}

/* libldb forgets a transaction that failed to start only if there's no text. */
static int on_start(struct ldb_module *module)
{
	struct front *front = ldb_module_get_private(module);

	if (!front->may_use_lease) {
		if (connect_by_itself(module) != LDB_SUCCESS) {
			ldb_reset_err_string(front->ldb);
			return LDB_ERR_OPERATIONS_ERROR;
		}
		ldb_module_set_next(module, *front->head);
		return ldb_next_start_trans(module);
	}
	front->pooled->is_spent = true;
	return pass_opaques(front) ? ldb_transaction_start(front->pooled->ldb)
				   : LDB_ERR_OPERATIONS_ERROR;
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

/*
 * Shows the server what Samba's modules left in the leased context, such as the
 * functional levels. The schema's refresh function and our session work only in
 * the context that they were made for.
 */
static bool borrow_opaques(struct ldb_context *ldb, struct ldb_context *leased)
{
	for (const struct fast_opaque *o = fast_opaques_of(leased); o != NULL;
	     o = o->next) {
		if (o->value != NULL &&
		    !fast_starts_with(o->name, "dsdb_schema") &&
		    !fast_starts_with(o->name, "ldb_fast") &&
		    ldb_get_opaque(ldb, o->name) == NULL &&
		    ldb_set_opaque(ldb, o->name, o->value) != LDB_SUCCESS) {
			return false;
		}
	}
	return true;
}

static void end_set_up(struct tevent_context *ev, struct tevent_immediate *im,
		       void *data)
{
	struct front *front = data;

	front->may_use_lease = false;
}

/* The main loop runs an immediate event before it reads from any socket. */
static bool use_only_for_set_up(struct front *front)
{
	struct tevent_immediate *im = tevent_create_immediate(front);

	if (im != NULL) {
		tevent_schedule_immediate(im, ldb_get_event_context(front->ldb),
					  end_set_up, front);
	}
	return im != NULL;
}

static bool start_lease(struct front *front)
{
	front->own = fast_opaques_note(front, front->ldb);
	if (front->own == NULL ||
	    !borrow_opaques(front->ldb, front->pooled->ldb)) {
		return false;
	}
	front->borrowed = fast_opaques_note(front, front->ldb);
	front->passed = fast_opaques_note(front, front->ldb);
	/* As a backend does: a wait must not run the server's main loop. */
	ldb_set_require_private_event_context(front->ldb);
	return front->borrowed != NULL && front->passed != NULL &&
	       (front->pooled->serves_clients || use_only_for_set_up(front));
}

int fast_front_connect(struct ldb_context *ldb, const char *path,
		       const char *const *options, struct ldb_module **head)
{
	struct ldb_module *module = NULL;
	struct front *front = NULL;

	/* A trace would show each request twice. */
	if (options != NULL || *head != NULL ||
	    (ldb_get_flags(ldb) & LDB_FLG_ENABLE_TRACING) != 0 ||
	    !(fast_context_is_ldap_connection(ldb) ||
	      fast_context_is_rpc_clients(ldb))) {
		return LDB_ERR_UNAVAILABLE;
	}
	module = ldb_module_new(ldb, ldb, "fast_front", &front_ops);
	front = module == NULL ? NULL : talloc(module, struct front);
	if (front != NULL) {
		*front = (struct front){
			.ldb = ldb,
			.head = head,
			.pooled = fast_pool_lease(ldb, path, head),
			.may_use_lease = true,
		};
	}
	if (front == NULL || front->pooled == NULL) {
		talloc_free(module);
		return LDB_ERR_UNAVAILABLE;
	}
	talloc_set_destructor(front, end_lease);
	if (!start_lease(front)) {
		return ldb_oom(ldb);
	}
	ldb_module_set_private(module, front);
	*head = module;
	return LDB_SUCCESS;
}
