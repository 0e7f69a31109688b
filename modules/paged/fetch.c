/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/paged/fetch.h"

#include "ldb-fast/inject/wrong.h"
#include "ldb-fast/request/carrier.h"
#include "ldb-fast/request/replies.h"
#include "ldb-fast/request/forward.h"

/* Small enough that a batch's messages stay in the processor's cache. */
#define BATCH_MAX 250
#define FAILED_BATCHES_MAX 2

struct fetch {
	struct fast_session *session;
	struct fast_cursor *cursor;
	struct ldb_request *req;
	bool *refused;

	/* For batches, which are not sorted again. */
	struct ldb_module *under;
	struct ldb_control **controls;
	const char *const *attrs;
	const char *sort_key; /* if Samba's sort module would remove it */
};

/* In a view, an entry whose GUID is hidden counts, but is never found again. */
static bool list_entry(struct fast_cursor *cursor,
		       const struct ldb_message *msg)
{
	static const uint8_t none[FAST_GUID_SIZE];
	const struct ldb_val *guid =
		cursor->is_view
			? ldb_msg_find_ldb_val(msg, "objectGUID")
			: ldb_dn_get_extended_component(msg->dn, "GUID");

	if (guid == NULL || guid->length != FAST_GUID_SIZE) {
		return cursor->is_view &&
		       fast_guids_add(&cursor->guids, none, 0);
	}
	return fast_guids_add(&cursor->guids, guid->data, 0);
}

static int on_listed(struct ldb_request *down, struct ldb_reply *ares)
{
	struct fast_paging *p = down->context;

	if (ares == NULL || ares->error != LDB_SUCCESS ||
	    (ares->type == LDB_REPLY_ENTRY && p->listing.sent)) {
		return fast_forward_reply(p->req, ares);
	}
	if (ares->type == LDB_REPLY_DONE && p->incomplete) {
		fast_give_up(p->session, FAST_FALLBACK_MEMORY);
		return fast_forward_reply(p->req, NULL);
	}
	if (ares->type == LDB_REPLY_DONE) {
		p->cursor->response = talloc_move(p->cursor, &ares->controls);
		return p->send(p, ares->response);
	}
	/* If we failed now, the partition module would complete it twice. */
	p->incomplete |=
		ares->type == LDB_REPLY_REFERRAL
			? !fast_cursor_add_referral(p->cursor, ares->referral)
			: !list_entry(p->cursor, ares->message);
	talloc_free(ares);
	return LDB_SUCCESS;
}

struct ldb_request *fast_paging_list(struct fast_paging *p)
{
	struct ldb_request *down = fast_copy_search(
		p, p->session->ldb, p->req, p->req->controls, p, on_listed);

	return down != NULL && (p->cursor->is_view || fast_copy_filter(down)) &&
			       ldb_save_controls(p->control, down, NULL)
		       ? down
		       : NULL;
}

bool fast_paging_offer(struct fast_paging *p, struct ldb_request *down,
		       bool ours_only)
{
	struct fast_carrier *carrier = NULL;

	p->listing.found = &p->cursor->guids;
	p->listing.is_sorted =
		ldb_request_get_control(down, LDB_CONTROL_SERVER_SORT_OID) !=
		NULL;
	/* With a sort, it is `sorted` that vets the other controls. */
	if (p->listing.is_sorted ? !ours_only
				 : fast_controls_are_plain(down->controls)) {
		carrier =
			fast_carrier_new(down, down, down->controls, ours_only);
	}
	if (carrier != NULL) {
		carrier->pb.page = &p->listing;
		down->controls = carrier->controls;
	}
	return carrier != NULL;
}

static const struct fast_listed *next_entry(const struct fetch *f)
{
	return &f->cursor->guids.items[f->cursor->position];
}

static bool set_filter(const struct fetch *f, struct ldb_request *req)
{
	if (!f->cursor->is_view) {
		return fast_copy_filter(req);
	}
	req->op.search.tree = ldb_parse_tree(req, NULL);
	return req->op.search.tree != NULL;
}

/* A base search at the cursor's next entry. NULL when out of memory. */
static struct ldb_request *request(const struct fetch *f,
				   struct fast_replies *replies,
				   struct ldb_control **controls)
{
	struct ldb_val guid = fast_val(next_entry(f)->guid, FAST_GUID_SIZE);
	struct ldb_dn *dn = ldb_dn_new(replies, f->session->ldb, "");
	struct ldb_request *req =
		fast_copy_search(replies, f->session->ldb, f->req, controls,
				 replies, fast_replies_callback);

	if (req == NULL || dn == NULL || !set_filter(f, req) ||
	    ldb_dn_set_extended_component(dn, "GUID", &guid) != LDB_SUCCESS) {
		return NULL;
	}
	req->op.search.base = dn;
	req->op.search.scope = LDB_SCOPE_BASE;
	return req;
}

static int send_entries(const struct fetch *f, struct fast_replies *replies,
			const char *without)
{
	for (size_t i = 0; i < replies->count; i++) {
		struct ldb_message *msg = replies->items[i]->message;
		int ret = LDB_SUCCESS;

		if (replies->items[i]->type != LDB_REPLY_ENTRY) {
			continue;
		}
		if (without != NULL) {
			ldb_msg_remove_attr(msg, without);
		}
		f->cursor->sent++;
		ret = ldb_module_send_entry(f->req, msg, NULL);
		if (ret != LDB_SUCCESS) {
			*f->refused = true;
			return ret;
		}
	}
	talloc_free(replies);
	return LDB_SUCCESS;
}

/* As stock does it, from the top of the stack. replies may be NULL. */
static int search_one(const struct fetch *f, struct fast_replies *replies,
		      const char *const *attrs)
{
	struct ldb_request *req =
		replies == NULL ? NULL
				: request(f, replies, f->cursor->controls);
	int ret = LDB_SUCCESS;

	if (req == NULL) {
		return fast_give_up(f->session, FAST_FALLBACK_MEMORY);
	}
	req->op.search.attrs = attrs;
	ret = ldb_request(f->session->ldb, req);
	if (ret == LDB_SUCCESS) {
		ret = ldb_wait(req->handle, LDB_WAIT_ALL);
	}
	return replies->incomplete
		       ? fast_give_up(f->session, FAST_FALLBACK_MEMORY)
		       : ret;
}

static int fetch_one(const struct fetch *f)
{
	struct fast_replies *replies = talloc_zero(f->req, struct fast_replies);
	int ret = search_one(f, replies, f->req->op.search.attrs);

	f->cursor->position++;
	if (ret == LDB_SUCCESS) {
		return send_entries(f, replies, NULL);
	}
	talloc_free(replies);
	return ret == LDB_ERR_NO_SUCH_OBJECT ? LDB_SUCCESS : ret;
}

static void inject_wrong_batch(struct fast_replies *replies)
{
	if (replies->count < 2) {
		return;
	}
	if (fast_inject_wrong("page")) {
		replies->count--;
	} else if (fast_inject_wrong("order")) {
		struct ldb_reply *first = replies->items[0];

		replies->items[0] = replies->items[1];
		replies->items[1] = first;
	}
}

/* Sets *taken to how many of the next entries it read. NULL if none. */
static struct fast_replies *read_batch(const struct fetch *f, size_t count,
				       size_t *taken)
{
	struct fast_page page = {.entries = next_entry(f), .count = count};
	struct fast_replies *replies = talloc_zero(f->req, struct fast_replies);
	struct fast_carrier *carrier =
		replies == NULL
			? NULL
			: fast_carrier_new(replies, f->req, f->controls, true);
	struct ldb_request *req = NULL;

	if (carrier != NULL) {
		carrier->pb.page = &page;
		req = request(f, replies, carrier->controls);
	}
	if (req != NULL) {
		req->op.search.attrs = f->attrs;
	}
	if (req == NULL ||
	    fast_replies_wait(replies, f->under, req) != LDB_SUCCESS ||
	    page.taken == 0) {
		ldb_reset_err_string(f->session->ldb);
		TALLOC_FREE(replies);
	}
	*taken = page.taken;
	return replies;
}

/* A batch that fails in any way takes no entry, and is no error. */
static int fetch_batch(const struct fetch *f, size_t count)
{
	size_t taken = 0;
	struct fast_replies *replies = read_batch(f, count, &taken);

	if (replies == NULL) {
		return LDB_SUCCESS;
	}
	fast_count(f->session, FAST_PAGED_BATCHES, 1);
	f->cursor->position += taken;
	inject_wrong_batch(replies);
	return send_entries(f, replies, f->sort_key);
}

/* The sort module reads its key too, and removes it unless it was spelt so. */
static bool imitate_sort(struct fetch *f, const struct ldb_control *control)
{
	const struct ldb_server_sort_control *sort = fast_sort_key(control);
	const char *key = sort == NULL ? NULL : sort->attributeName;

	if (key == NULL || f->attrs == NULL) {
		return key != NULL;
	}
	for (size_t i = 0; f->attrs[i] != NULL; i++) {
		if (strcmp(f->attrs[i], key) == 0) {
			return true;
		}
		/* A range is cut from the name before the sort module sees it.
		 */
		if (strchr(f->attrs[i], ';') != NULL) {
			return false;
		}
	}
	f->sort_key = key;
	f->attrs = ldb_attr_list_copy_add(f->req, f->attrs, key);
	return f->attrs != NULL;
}

static bool prepare_batches(struct fetch *f, const char *const *attrs)
{
	const struct fast_stack *stack = &f->session->stack;
	struct ldb_control **all = f->cursor->controls;
	size_t kept = 0;

	if (!fast_store_may_answer(f->session)) {
		return false;
	}
	/* Batches start below the module that we stand in for, or at direct. */
	if (fast_can(f->session, FAST_CAN_SKIP_IDLE)) {
		f->under = stack->rootdse;
	} else {
		f->under =
			f->cursor->is_view ? stack->vlv : stack->paged_results;
	}
	f->attrs = attrs;
	f->controls = talloc_zero_array(f->req, struct ldb_control *,
					(unsigned)talloc_array_length(all));
	for (; f->controls != NULL && *all != NULL; all++) {
		if ((*all)->oid == NULL ||
		    strcmp((*all)->oid, LDB_CONTROL_SERVER_SORT_OID) != 0) {
			f->controls[kept++] = *all;
		} else if (!imitate_sort(f, *all)) {
			return false;
		}
	}
	return f->controls != NULL && fast_controls_are_plain(f->controls);
}

int fast_paging_peek(const struct fast_paging *p, const char *const *attrs,
		     struct ldb_message **msg)
{
	struct fetch f = {
		.session = p->session, .cursor = p->cursor, .req = p->req};
	struct fast_replies *replies = NULL;
	size_t taken = 0;
	int ret = LDB_SUCCESS;

	if (prepare_batches(&f, attrs)) {
		replies = read_batch(&f, 1, &taken);
	}
	if (replies == NULL || replies->count != 1) {
		talloc_free(replies);
		replies = talloc_zero(p->req, struct fast_replies);
		ret = search_one(&f, replies, attrs);
	}
	*msg = NULL;
	if (ret == LDB_SUCCESS && replies->count == 1) {
		*msg = talloc_steal(p->req, replies->items[0]->message);
	}
	talloc_free(replies);
	return ret;
}

int fast_paging_fetch(struct fast_paging *p, size_t count)
{
	struct fast_cursor *cursor = p->cursor;
	struct fetch f = {.session = p->session,
			  .cursor = cursor,
			  .req = p->req,
			  .refused = &p->refused};
	const size_t end = cursor->position + count;
	const bool batches = prepare_batches(&f, p->req->op.search.attrs);
	unsigned failures = 0;
	int ret = LDB_SUCCESS;

	while (ret == LDB_SUCCESS && cursor->position < end) {
		size_t start = cursor->position;

		if (batches && fast_store_may_answer(f.session) &&
		    failures < FAILED_BATCHES_MAX) {
			ret = fetch_batch(&f, FAST_MIN(end - start, BATCH_MAX));
		}
		if (ret == LDB_SUCCESS && cursor->position == start) {
			failures++;
			ret = fetch_one(&f);
		} else {
			failures = 0;
		}
	}
	return ret;
}
