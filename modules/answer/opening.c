/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/answer/opening.h"

#include <tevent.h>

#include "ldb-fast/process/remembered.h"
#include "ldb-fast/session/request.h"

static const char *const records[] = {"@ROOTDSE",   "@SAMBA_DSDB", "@INDEXLIST",
				      "@PARTITION", "@KLUDGEACL",  "@MODULES",
				      NULL};

struct delivery {
	struct ldb_request *req;
	struct ldb_message *msg;
	bool *freed;
};

static bool tests_presence(const struct ldb_parse_tree *tree, const char *name)
{
	return tree->operation == LDB_OP_PRESENT &&
	       strcmp(tree->u.present.attr, name) == 0;
}

/* What libldb makes of no filter at all. */
static bool matches_anything(const struct ldb_parse_tree *tree)
{
	return tree->operation == LDB_OP_OR && tree->u.list.num_elements == 2 &&
	       tree->u.list.elements[0]->operation == LDB_OP_PRESENT &&
	       tests_presence(tree->u.list.elements[1], "distinguishedName");
}

static bool is_plain(struct ldb_request *req)
{
	const struct ldb_search *search = &req->op.search;

	for (size_t i = 0; req->controls != NULL && req->controls[i]; i++) {
		if (req->controls[i]->critical) {
			return false;
		}
	}
	return search->scope == LDB_SCOPE_BASE && search->tree != NULL &&
	       search->attrs != NULL && !ldb_req_is_untrusted(req) &&
	       !ldb_attr_in_list(search->attrs, "*") &&
	       !ldb_attr_in_list(search->attrs, "distinguishedName");
}

static bool is_for_opening(struct fast_file *file, struct ldb_request *req,
			   const char *name)
{
	const struct ldb_search *search = &req->op.search;

	if (file != file->session->files) {
		return !file->session->stack.is_dc && name[0] != '@' &&
		       !ldb_dn_has_extended(search->base) && is_plain(req) &&
		       search->attrs[0] == NULL &&
		       matches_anything(search->tree);
	}
	return ldb_attr_in_list(records, name) && is_plain(req) &&
	       (matches_anything(search->tree) ||
		(search->attrs[0] != NULL &&
		 tests_presence(search->tree, search->attrs[0])));
}

/* Under that file's lock alone. Of an entry, only the DN is kept. */
static void read_record(struct fast_file *file, struct ldb_dn *dn,
			const char *name)
{
	const struct fast_backend *backend = &file->backend;
	struct ldb_message *msg = NULL;

	if (!fast_backend_lock(backend)) {
		return;
	}
	if (fast_stock.load_options(backend->module) == 0 &&
	    fast_backend_read_dn(NULL, backend, dn, &msg) == LDB_SUCCESS) {
		if (!ldb_dn_is_special(dn)) {
			msg->num_elements = 0;
		}
		fast_remember_record(
			backend, fast_backend_change_count(backend), name, msg);
	}
	talloc_free(msg);
	fast_backend_unlock(backend);
}

static int note_freed(struct delivery *d)
{
	if (d->freed != NULL) {
		*d->freed = true;
	}
	return 0;
}

static void deliver(struct tevent_context *ev, struct tevent_timer *timer,
		    struct timeval now, void *data)
{
	struct delivery *d = data;
	struct ldb_request *req = d->req;
	bool freed = false;
	int ret = LDB_SUCCESS;

	d->freed = &freed;
	talloc_set_destructor(d, note_freed);
	ldb_request_set_state(req, LDB_ASYNC_PENDING);
	ret = ldb_module_send_entry(req, d->msg, NULL);
	if (freed) {
		return;
	}
	talloc_free(d);
	if (ret == LDB_SUCCESS) {
		ldb_module_done(req, NULL, NULL, LDB_SUCCESS);
	}
}

static struct ldb_message *find(TALLOC_CTX *mem_ctx, struct fast_file *file,
				struct ldb_request *req, const char *name)
{
	const struct ldb_search *search = &req->op.search;
	const int64_t count =
		fast_lock_change_count(file->session->lock, &file->backend);
	struct ldb_message *msg = NULL;

	if (count == FAST_NO_CHANGE_COUNT) {
		return NULL;
	}
	msg = fast_recall_record(mem_ctx, &file->backend, count, name,
				 search->attrs);
	if (msg == NULL) {
		read_record(file, search->base, name);
		msg = fast_recall_record(mem_ctx, &file->backend, count, name,
					 search->attrs);
	}
	if (msg != NULL && search->tree->operation == LDB_OP_PRESENT &&
	    ldb_msg_find_element(msg, search->attrs[0]) == NULL) {
		return NULL;
	}
	return msg;
}

bool fast_answer_opening(struct fast_file *file, struct ldb_request *req)
{
	struct fast_session *session = file->session;
	struct ldb_dn *base = req->op.search.base;
	const char *name = base == NULL ? NULL : ldb_dn_get_linearized(base);
	struct delivery *d = NULL;

	if (name == NULL || !fast_session_serves(session) ||
	    (session->settings->skipped & FAST_DIRECT) != 0 ||
	    !is_for_opening(file, req, name)) {
		return false;
	}
	d = talloc_zero(req, struct delivery);
	if (d == NULL) {
		return false;
	}
	d->req = req;
	d->msg = find(d, file, req, name);
	if (d->msg == NULL ||
	    tevent_add_timer(ldb_handle_get_event_context(req->handle), d,
			     (struct timeval){0}, deliver, d) == NULL) {
		talloc_free(d);
		return false;
	}
	fast_count(session, FAST_REMEMBERED_SEARCHES, 1);
	return true;
}
