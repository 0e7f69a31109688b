/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Takes a sorted search past Samba's server_sort, which would hold every entry
 * until the last had come, and has the backend send them in order. Only our
 * backend can take the request. If it won't, the gate's next try goes through
 * server_sort.
 */
#include "modules/modules.h"

#include "ldb-fast/request/carrier.h"
#include "ldb-fast/request/forward.h"
#include "ldb-fast/request/order.h"
#include "ldb-fast/samba/dn_syntax.h"

struct sorting {
	struct fast_session *session;
	struct ldb_request *req;
	struct fast_order order;
	const char *removed; /* from each entry; may be NULL */
};

static int on_reply(struct ldb_request *down, struct ldb_reply *ares)
{
	struct sorting *s = down->context;

	if (ares == NULL || ares->error != LDB_SUCCESS) {
		return fast_forward_reply(s->req, ares);
	}
	if (ares->type == LDB_REPLY_ENTRY && s->removed != NULL) {
		ldb_msg_remove_attr(ares->message, s->removed);
	}
	if (ares->type == LDB_REPLY_DONE) {
		fast_count(s->session, FAST_SORTED_SEARCHES, 1);
	}
	return fast_forward_reply(s->req, ares);
}

/* Whether the modules above the backend leave its values as stored. */
static bool is_stored(struct fast_session *session, const char *name)
{
	const char *const list[] = {name, NULL};
	struct fast_schema_tag *schema = fast_session_schema(session);
	struct fast_dn_syntax syntax;

	return schema != NULL && fast_dn_syntaxes_are_known(schema) &&
	       fast_dsdb_handler(schema, name) != NULL &&
	       !fast_dn_syntax_of(schema, name, &syntax) &&
	       fast_recipe_find(name) == NULL &&
	       !fast_only_samba_constructs(name) &&
	       !fast_asks_about_rights(list);
}

/* server_sort removes its key, unless the list has it in the same spelling. */
static const char *key_to_remove(const char *const *attrs, const char *key)
{
	for (size_t i = 0; attrs != NULL && attrs[i] != NULL; i++) {
		if (strcmp(attrs[i], key) == 0) {
			return NULL;
		}
	}
	return attrs == NULL ? NULL : key;
}

static struct ldb_request *prepare(struct sorting *s,
				   struct ldb_control *control)
{
	struct ldb_request *req = s->req;
	struct ldb_request *down = fast_copy_search(s, s->session->ldb, req,
						    req->controls, s, on_reply);
	struct fast_carrier *carrier = NULL;

	if (down != NULL && ldb_save_controls(control, down, NULL) &&
	    fast_controls_are_plain(down->controls)) {
		carrier = fast_carrier_new(s, req, down->controls, true);
	}
	if (carrier == NULL) {
		return NULL;
	}
	carrier->pb.order = &s->order;
	down->controls = carrier->controls;
	return down;
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_session *session = ldb_module_get_private(module);
	struct ldb_control *control =
		ldb_request_get_control(req, LDB_CONTROL_SERVER_SORT_OID);
	const struct ldb_server_sort_control *key = fast_sort_key(control);
	struct ldb_request *down = NULL;
	struct sorting *s = NULL;

	if (key != NULL && req->op.search.scope != LDB_SCOPE_BASE &&
	    !ldb_dn_is_special(req->op.search.base) &&
	    fast_may_bypass(session, req) &&
	    is_stored(session, key->attributeName)) {
		s = talloc_zero(req, struct sorting);
	}
	if (s != NULL) {
		s->session = session;
		s->req = req;
		s->order.attribute = fast_name(key->attributeName);
		s->order.reverse = key->reverse != 0;
		s->removed =
			key_to_remove(req->op.search.attrs, key->attributeName);
		down = prepare(s, control);
	}
	if (down == NULL) {
		talloc_free(s);
		return ldb_next_request(module, req);
	}
	control->critical = 0;
	return fast_bypass(ldb_module_next(module), down);
}

const struct ldb_module_ops fast_sorted_ops = {
	.name = "fast_sorted",
	.search = on_search,
};
