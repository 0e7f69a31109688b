/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/gate/mark.h"

#include "ldb-fast/inject/inject.h"
#include "ldb-fast/folder/folder.h"
#include "ldb-fast/stats/shape.h"

static uint64_t add_name(uint64_t hash, const char *name)
{
	return name == NULL ? hash : fast_hash(name, strlen(name), hash);
}

static uint32_t kind_of(struct ldb_request *req)
{
	uint32_t class = FAST_KIND_OF_WRITE;
	uint64_t hash = req->operation;

	if (req->operation == LDB_SEARCH) {
		class = FAST_KIND_OF_SEARCH;
		hash = fast_shape_hash(req->op.search.tree,
				       req->op.search.scope);
	} else if (req->operation == LDB_MODIFY &&
		   req->op.mod.message->num_elements > 0) {
		hash = add_name(hash, req->op.mod.message->elements[0].name);
	}
	class |= ldb_req_is_untrusted(req) ? FAST_KIND_OF_CLIENT : 0;
	for (size_t i = 0; req->controls != NULL && req->controls[i]; i++) {
		hash = add_name(hash, req->controls[i]->oid);
	}
	return (uint32_t)hash * (FAST_KIND_CLASS + 1) | class;
}

void fast_mark_begin(struct fast_session *session)
{
	struct fast_folder *folder = &session->folder;

	if (folder->mark.kind == 0 && fast_session_is_on(session)) {
		folder->mark = (struct fast_mark){.kind = FAST_ANY_KIND};
		fast_watch_mark(&folder->map->watch, 0, FAST_ANY_KIND);
	}
}

void fast_mark_name(struct fast_session *session, struct ldb_request *req)
{
	struct fast_mark *mark = &session->folder.mark;

	if (mark->kind == FAST_ANY_KIND) {
		struct fast_watch *watch = &session->folder.map->watch;

		mark->kind = kind_of(req);
		mark->for_stock = watch->is_server &&
				  fast_suspects_try_on_stock(
					  &watch->table->suspects, mark->kind);
		fast_watch_mark(watch, FAST_ANY_KIND,
				mark->for_stock ? 0 : mark->kind);
	}
	fast_inject_request(ldb_req_is_untrusted(req),
			    mark->kind != 0 && fast_session_is_on(session));
}

int fast_mark_end(struct fast_session *session, int ret)
{
	struct fast_mark *mark = &session->folder.mark;

	if (mark->kind != 0 && fast_lock_depth(session->lock) == 0 &&
	    !fast_session_is_writing(session)) {
		struct fast_watch *watch = &session->folder.map->watch;

		if (watch->is_server &&
		    (mark->for_stock || !mark->lacked_store)) {
			fast_suspects_survived(&watch->table->suspects,
					       mark->kind, mark->for_stock);
		}
		fast_folder_unmark(session);
	}
	return ret;
}
