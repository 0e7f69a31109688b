/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Sends a plain search straight to its partition's file, and does what Samba's
 * extended_dn_out, show_deleted and partition would have done, in one request.
 * The file gets the search that they would have sent, so stock can answer it.
 */
#include "modules/modules.h"

#include "ldb-fast/request/carrier.h"
#include "ldb-fast/request/controls.h"
#include "ldb-fast/request/forward.h"
#include "ldb-fast/value/dn.h"
#include "modules/route/dns_out.h"
#include "modules/route/referrals.h"

#define FOLD_BUFFER 256

/* (&(!(isDeleted=TRUE))(the caller's filter)) */
struct live_filter {
	struct ldb_parse_tree both;
	struct ldb_parse_tree not_deleted;
	struct ldb_parse_tree deleted;
	struct ldb_parse_tree *terms[2];
};

struct route {
	struct ldb_module *module;
	bool in_transaction;
	struct fast_session *session;
	struct ldb_request *req;
	const struct fast_stock_partition *partition;
	/* If each reply is to name the partition: the last one's control. */
	struct ldb_reply *last;
	char **referrals; /* a talloc array */
	struct fast_dns_out dns;
	struct live_filter filter;
};

static int send_referrals(const struct route *r)
{
	const size_t count = talloc_array_length(r->referrals);
	int ret = LDB_SUCCESS;

	for (size_t i = 0; i < count && ret == LDB_SUCCESS; i++) {
		ret = ldb_module_send_referral(
			r->req, talloc_steal(r->req, r->referrals[i]));
	}
	return ret;
}

static int name_partition(const struct route *r, struct ldb_reply *ares)
{
	return ldb_reply_add_control(ares, FAST_OID_CURRENT_PARTITION, false,
				     r->partition->control);
}

static int drop_reply(struct ldb_request *down, struct ldb_reply *ares)
{
	talloc_free(ares);
	return LDB_SUCCESS;
}

static int on_reply(struct ldb_request *down, struct ldb_reply *ares)
{
	struct route *r = down->context;
	int ret = LDB_SUCCESS;

	if (r->last != NULL && !fast_reply_is_last(ares)) {
		ret = name_partition(r, ares);
	} else if (r->last != NULL && ares != NULL) {
		ares->controls = talloc_move(ares, &r->last->controls);
	}
	if (ret == LDB_SUCCESS && ares != NULL && ares->error == LDB_SUCCESS) {
		if (ares->type == LDB_REPLY_ENTRY) {
			ret = fast_dns_out(&r->dns, ares->message);
		} else if (ares->type == LDB_REPLY_DONE) {
			ret = send_referrals(r);
		}
	}
	/*
	 * No gate stands above a transaction's searches, and a failure would
	 * fail the write. Only base searches are taken there, so nothing has
	 * been sent, and Samba's modules can start over.
	 */
	if (ret != LDB_SUCCESS && r->in_transaction) {
		down->callback = drop_reply;
		return ldb_next_request(r->module, r->req);
	}
	/* A fault that lies in the entry has another result or its own reason.
	 */
	if (ret == LDB_ERR_OPERATIONS_ERROR && !fast_has_given_up(r->session)) {
		fast_give_up(r->session, FAST_FALLBACK_MEMORY);
	}
	if (ret != LDB_SUCCESS) {
		return ldb_module_done(r->req, NULL, NULL, ret);
	}
	return fast_forward_reply(r->req, ares);
}

static struct ldb_parse_tree *without_deleted(struct live_filter *f,
					      struct ldb_parse_tree *tree)
{
	f->deleted.operation = LDB_OP_EQUALITY;
	f->deleted.u.equality.attr = "isDeleted";
	f->deleted.u.equality.value = fast_text("TRUE");
	f->not_deleted.operation = LDB_OP_NOT;
	f->not_deleted.u.isnot.child = &f->deleted;
	f->terms[0] = &f->not_deleted;
	f->terms[1] = tree;
	f->both.operation = LDB_OP_AND;
	f->both.u.list.num_elements = FAST_ARRAY_SIZE(f->terms);
	f->both.u.list.elements = f->terms;
	return &f->both;
}

static unsigned search_options(const struct fast_controls *controls)
{
	const struct ldb_control *control =
		controls->of[FAST_CONTROL_SEARCH_OPTIONS];
	const struct ldb_search_options_control *options =
		control == NULL
			? NULL
			: talloc_get_type(control->data,
					  struct ldb_search_options_control);

	return options == NULL ? 0 : options->search_options;
}

/* Only extended_dn_out knows what it reveals of removed links. */
static bool are_usual(const struct fast_controls *controls)
{
	const struct ldb_control *partition =
		controls->of[FAST_CONTROL_CURRENT_PARTITION];

	return fast_controls_within(
		       controls, FAST_CONTROLS_DIRECT &
					 ~(FAST_CONTROL(PHANTOM_ROOT) |
					   FAST_CONTROL(REVEAL_INTERNALS))) &&
	       !fast_controls_show_deleted_alone(controls) &&
	       (partition == NULL ||
		(partition->data == NULL && !partition->critical));
}

/* Stock's backend refuses a control that no module has dealt with. */
static void mark_as_done(const struct fast_controls *controls)
{
	static const enum fast_control_kind kinds[] = {
		FAST_CONTROL_EXTENDED_DN,    FAST_CONTROL_STORAGE_FORMAT,
		FAST_CONTROL_SHOW_DELETED,   FAST_CONTROL_SHOW_RECYCLED,
		FAST_CONTROL_SEARCH_OPTIONS,
	};

	for (size_t i = 0; i < FAST_ARRAY_SIZE(kinds); i++) {
		if (controls->of[kinds[i]] != NULL) {
			controls->of[kinds[i]]->critical = 0;
		}
	}
}

static bool find_partition(struct route *r,
			   const struct fast_controls *controls)
{
	const struct ldb_search *search = &r->req->op.search;
	const struct fast_partitions *all = fast_partitions_of(r->session);
	const struct fast_partition *partition = NULL;
	uint8_t buffer[FOLD_BUFFER];
	const struct ldb_val fold = fast_dn_fold(
		&r->session->syntaxes, search->base, buffer, sizeof(buffer));

	if (all != NULL && fold.data != NULL) {
		partition = fast_partition_holding(
			all, fast_text(ldb_dn_get_linearized(search->base)),
			fold);
	}
	if (partition == NULL || partition->stock->is_partial_replica) {
		return false;
	}
	r->partition = partition->stock;
	if (search->scope == LDB_SCOPE_BASE ||
	    controls->of[FAST_CONTROL_DOMAIN_SCOPE] != NULL ||
	    (search_options(controls) & LDB_SEARCH_OPTION_DOMAIN_SCOPE) != 0) {
		return true;
	}
	return fast_referrals_list(r, r->session->ldb, all, fold, search->scope,
				   &r->referrals);
}

/* A group's members are copied once, and only those in the range. */
static void borrow_members(struct route *r, struct ldb_request *down)
{
	const char *const *attrs = r->req->op.search.attrs;
	struct fast_carrier *carrier = NULL;
	struct fast_dn_syntax syntax;

	if ((attrs == NULL || ldb_attr_in_list(attrs, FAST_LARGE_ATTRIBUTE) ||
	     ldb_attr_in_list(attrs, "*")) &&
	    fast_dn_syntax_of(r->dns.schema, FAST_LARGE_ATTRIBUTE, &syntax)) {
		carrier = fast_carrier_new(r, r->req, down->controls, false);
	}
	if (carrier != NULL) {
		carrier->pb.lent = FAST_LARGE_ATTRIBUTE;
		FAST_INHERIT(r->dns.links.range, carrier->pb, range);
		down->controls = carrier->controls;
	}
}

static struct ldb_request *prepare(struct route *r,
				   const struct fast_controls *controls)
{
	struct ldb_request *req = r->req;
	struct ldb_request *down = NULL;

	if (!find_partition(r, controls) ||
	    !fast_dns_out_prepare(r, &r->dns, r->session, req, controls)) {
		return NULL;
	}
	down = fast_copy_search(r, r->session->ldb, req, req->controls, r,
				on_reply);
	if (down == NULL) {
		return NULL;
	}
	down->op.search.attrs = r->dns.attrs;
	if (controls->of[FAST_CONTROL_SHOW_RECYCLED] == NULL) {
		down->op.search.tree =
			without_deleted(&r->filter, req->op.search.tree);
	}
	if (controls->of[FAST_CONTROL_CURRENT_PARTITION] != NULL) {
		r->last = talloc_zero(r, struct ldb_reply);
		if (r->last == NULL ||
		    name_partition(r, r->last) != LDB_SUCCESS) {
			return NULL;
		}
	}
	borrow_members(r, down);
	mark_as_done(controls);
	return down;
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_session *session = ldb_module_get_private(module);
	const bool writing = fast_session_is_writing(session);
	struct ldb_dn *base = req->op.search.base;
	struct ldb_request *down = NULL;
	struct fast_controls controls;
	struct route *r = NULL;

	fast_controls_read(req->controls, &controls);
	if (base != NULL && !ldb_dn_is_special(base) &&
	    req->op.search.tree != NULL && fast_may_skip_modules(session) &&
	    (!writing || req->op.search.scope == LDB_SCOPE_BASE) &&
	    are_usual(&controls)) {
		r = talloc_zero(req, struct route);
	}
	if (r != NULL) {
		r->module = module;
		r->in_transaction = writing;
		r->session = session;
		r->req = req;
		down = prepare(r, &controls);
	}
	if (down == NULL) {
		talloc_free(r);
		return ldb_next_request(module, req);
	}
	fast_count(session, FAST_ROUTED_SEARCHES, 1);
	return ldb_next_request(r->partition->above, down);
}

const struct ldb_module_ops fast_route_ops = {
	.name = "fast_route",
	.search = on_search,
};
