/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Decides once for each request what to construct and remove, and takes it past
 * Samba's operational module. A request that needs neither gets no callback.
 */
#include "modules/modules.h"

#include "ldb-fast/snapshot/message.h"
#include "ldb-fast/request/carrier.h"
#include "ldb-fast/request/forward.h"
#include "modules/operational/construct.h"

#define FOR_LOGON (~0U << FAST_KEY_VERSION_NUMBER)

struct plan {
	struct ldb_module *module;
	struct ldb_request *req;
	struct fast_carrier *carrier;
	struct fast_attrs unasked; /* what "*" must not bring */
	struct fast_attrs inputs;  /* read only to construct from */
	const struct fast_recipe **steps;
	size_t count;
	struct fast_policy policy;
};

static bool copy_values(struct ldb_message *to, const struct ldb_message *from,
			const char *name)
{
	const struct ldb_message_element *el = ldb_msg_find_element(from, name);

	for (unsigned i = 0; el != NULL && i < el->num_values; i++) {
		struct ldb_val value = ldb_val_dup(to, &el->values[i]);

		if (value.data == NULL ||
		    ldb_msg_add_steal_value(to, name, &value) != LDB_SUCCESS) {
			return false;
		}
	}
	return true;
}

static int search_entry(const struct plan *plan, struct ldb_dn *dn,
			const char *name, struct ldb_result *result)
{
	struct ldb_context *ldb = ldb_module_get_ctx(plan->module);
	const char *const attrs[] = {name, NULL};
	struct ldb_request *req = NULL;
	int ret = ldb_build_search_req(&req, ldb, result, dn, LDB_SCOPE_BASE,
				       NULL, attrs, NULL, result,
				       ldb_search_default_callback, plan->req);

	if (ret != LDB_SUCCESS) {
		return ret;
	}
	ret = ldb_request_add_control(req, LDB_CONTROL_SHOW_RECYCLED_OID, false,
				      NULL);
	if (ret != LDB_SUCCESS) {
		return ret;
	}
	ret = ldb_next_request(plan->module, req);
	if (ret != LDB_SUCCESS) {
		return ret;
	}
	return ldb_wait(req->handle, LDB_WAIT_ALL);
}

static bool ask_samba(const struct plan *plan, struct ldb_message *msg,
		      const char *name)
{
	struct ldb_result *result = talloc_zero(plan, struct ldb_result);
	bool ok = false;

	if (result == NULL) {
		return false;
	}
	if (search_entry(plan, msg->dn, name, result) == LDB_SUCCESS &&
	    result->count == 1) {
		ok = copy_values(msg, result->msgs[0], name);
	}
	talloc_free(result);
	return ok;
}

static bool complete(const struct plan *plan, struct ldb_message *msg)
{
	const struct fast_subject subject = {
		.session = ldb_module_get_private(plan->module),
		.policy = &plan->policy,
		.msg = msg,
		.row = fast_carrier_row(plan->carrier, msg),
	};

	fast_message_drop(msg, &plan->unasked);
	for (size_t i = 0; i < plan->count; i++) {
		const struct fast_recipe *step = plan->steps[i];

		if (fast_construct(step, &subject)) {
			continue;
		}
		if (!ask_samba(plan, msg, step->name)) {
			fast_give_up(subject.session, FAST_FALLBACK_ENTRY);
			return false;
		}
		fast_constructed_place(step, msg);
	}
	fast_message_drop(msg, &plan->inputs);
	return true;
}

static int on_reply(struct ldb_request *down, struct ldb_reply *ares)
{
	const struct plan *plan = down->context;

	if (!fast_reply_is_last(ares) && ares->type == LDB_REPLY_ENTRY &&
	    !complete(plan, ares->message)) {
		ares = NULL;
	}
	return fast_forward_reply(plan->req, ares);
}

static bool add_unless_asked(struct plan *plan, struct fast_attrs *set,
			     const char *name)
{
	return name == NULL ||
	       ldb_attr_in_list(plan->req->op.search.attrs, name) ||
	       fast_attrs_add(&plan->carrier->arena, set, name);
}

static bool withhold(void *data, const char *name)
{
	struct plan *plan = data;

	return add_unless_asked(plan, &plan->unasked, name);
}

static bool plan_removals(struct plan *plan)
{
	struct ldb_context *ldb = ldb_module_get_ctx(plan->module);

	for (size_t i = 0; fast_never_returned[i] != NULL; i++) {
		if (!fast_attrs_add(&plan->carrier->arena, &plan->unasked,
				    fast_never_returned[i])) {
			return false;
		}
	}
	if (!ldb_request_get_control(plan->req, LDB_CONTROL_SD_FLAGS_OID) &&
	    !withhold(plan, "nTSecurityDescriptor")) {
		return false;
	}
	plan->carrier->pb.dropped = &plan->unasked;
	return fast_withheld_each(ldb, withhold, plan);
}

/* From the end, so that all of a list's calls take linear time: recipes are
 * few. */
static bool has_step(const struct plan *plan, const struct fast_recipe *step)
{
	for (size_t i = plan->count; i > 0; i--) {
		if (plan->steps[i - 1] == step) {
			return true;
		}
	}
	return false;
}

static bool note_inputs(struct plan *plan, const struct fast_recipe *step)
{
	return add_unless_asked(plan, &plan->inputs, step->source) &&
	       add_unless_asked(plan, &plan->inputs, step->extras[0]) &&
	       add_unless_asked(plan, &plan->inputs, step->extras[1]);
}

/* Returns the list to ask the backend for, or NULL on failure. */
static const char **plan_steps(struct plan *plan, size_t count, bool all)
{
	const char *const *asked = plan->req->op.search.attrs;
	const char **attrs =
		talloc_zero_array(plan, const char *, (unsigned)count * 3 + 1);
	size_t end = count;

	plan->steps =
		talloc_array(plan, const struct fast_recipe *, (unsigned)count);
	if (attrs == NULL || plan->steps == NULL) {
		return NULL;
	}
	for (size_t i = 0; i < count; i++) {
		const struct fast_recipe *step = fast_recipe_find(asked[i]);
		bool repeated = false;

		attrs[i] = step != NULL && step->source != NULL ? step->source
								: asked[i];
		if (step == NULL) {
			continue;
		}
		repeated = has_step(plan, step);
		plan->steps[plan->count++] = step;
		for (size_t n = 0; n < FAST_ARRAY_SIZE(step->extras); n++) {
			attrs[end] = step->extras[n];
			end += step->extras[n] != NULL;
		}
		if (!all && !repeated && !note_inputs(plan, step)) {
			return NULL;
		}
	}
	return attrs;
}

struct survey {
	size_t count; /* of the attributes asked for */
	bool all;
	unsigned constructs; /* a bit for each recipe */
	bool repeats;
	bool renames;
	bool for_samba;
};

static int note_renamed(struct ldb_parse_tree *tree, void *data)
{
	const char *name = fast_tree_attribute(tree);
	struct survey *s = data;

	s->renames |=
		name != NULL && ldb_attr_in_list(fast_renamed_in_filters, name);
	return LDB_SUCCESS;
}

static struct survey survey(struct ldb_request *req)
{
	const struct ldb_search *asked = &req->op.search;
	struct survey s = {.all = asked->attrs == NULL};

	for (; asked->attrs != NULL && asked->attrs[s.count]; s.count++) {
		const struct fast_recipe *step =
			fast_recipe_find(asked->attrs[s.count]);

		s.all |= strcmp(asked->attrs[s.count], "*") == 0;
		if (step != NULL) {
			const unsigned bit = 1U << (step - fast_recipes);

			s.repeats |= (s.constructs & bit) != 0;
			s.constructs |= bit;
			s.for_samba |= step->base_only &&
				       asked->scope != LDB_SCOPE_BASE;
		} else {
			s.for_samba |= fast_only_samba_constructs(
				asked->attrs[s.count]);
		}
	}
	/* aclread's additions to a client's list reach Samba's constructors. */
	s.for_samba |= (s.constructs & FOR_LOGON) != 0 &&
		       (s.all || s.repeats || ldb_req_is_untrusted(req));
	s.for_samba |= ldb_request_get_control(
			       req, LDB_CONTROL_BYPASS_OPERATIONAL_OID) != NULL;
	ldb_parse_tree_walk(asked->tree, note_renamed, &s);
	return s;
}

static bool rename_in_filter(struct ldb_request *down)
{
	const char *const *renamed = fast_renamed_in_filters;
	struct ldb_parse_tree *tree =
		ldb_parse_tree_copy_shallow(down, down->op.search.tree);

	for (size_t i = 0; tree != NULL && renamed[i] != NULL; i++) {
		ldb_parse_tree_attr_replace(
			tree, renamed[i], fast_recipe_find(renamed[i])->source);
	}
	down->op.search.tree = tree;
	return tree != NULL;
}

static struct ldb_request *prepare(struct plan *plan, const struct survey *s)
{
	struct ldb_request *req = plan->req;
	struct ldb_request *down = NULL;

	if ((s->constructs & FOR_LOGON) != 0 &&
	    !fast_policy_read(ldb_module_get_private(plan->module),
			      &plan->policy)) {
		return NULL;
	}
	plan->carrier = fast_carrier_new(plan, req, req->controls, false);
	if (plan->carrier == NULL || (s->all && !plan_removals(plan))) {
		return NULL;
	}
	down = fast_copy_search(plan, ldb_module_get_ctx(plan->module), req,
				plan->carrier->controls, plan, on_reply);
	if (down == NULL || (s->renames && !rename_in_filter(down))) {
		return NULL;
	}
	if (s->constructs) {
		down->op.search.attrs = plan_steps(plan, s->count, s->all);
	}
	return s->constructs && down->op.search.attrs == NULL ? NULL : down;
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_session *session = ldb_module_get_private(module);
	struct ldb_request *down = req;
	struct plan *plan = NULL;
	struct survey s;

	if (!fast_may_skip_modules(session) ||
	    ldb_dn_is_special(req->op.search.base)) {
		return ldb_next_request(module, req);
	}
	s = survey(req);
	/* Constructing reads the store, and its failure would fail a write. */
	s.for_samba |= fast_session_is_writing(session) && s.constructs != 0;
	if (!s.for_samba && (s.all || s.constructs || s.renames)) {
		plan = talloc_zero(req, struct plan);
		down = NULL;
	}
	if (plan != NULL) {
		plan->module = module;
		plan->req = req;
		down = prepare(plan, &s);
	}
	if (s.for_samba || down == NULL) {
		talloc_free(plan);
		return ldb_next_request(module, req);
	}
	fast_count(session, FAST_OPERATIONAL_SEARCHES, 1);
	return ldb_next_request(session->stack.operational, down);
}

const struct ldb_module_ops fast_operational_ops = {
	.name = "fast_operational",
	.search = on_search,
};
