/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Remembers what Samba's modules answered to a server's own small searches.
 *
 * A logon expands the same groups as the last, and reads the same policy and
 * sites. The second time that a context makes a search, its replies are kept
 * with all that was read for them. They are sent again for as long as those
 * reads find the same. No code of Samba's is imitated, so it runs on any build.
 *
 * Why that is safe. The modules' answer follows from these, and each is the
 * same when it is sent again:
 *
 * 1. The search. Its key holds all of it, and is compared byte for byte. A
 *    control, a matching rule or a kind of base that we don't know has no key.
 *
 * 2. The caller. It is system, whom no module checks, and the request is
 *    trusted. An LDAP client's search never comes here, even if the client is
 *    system: see is_own_lookup(). That client's compare may, since the server
 *    makes a lookup of its own for it.
 *
 * 3. The files. Every read of one passes our backend or a snapshot, and is
 *    noted so that a changed, new, moved or removed entry shows: see
 *    pin/reads.h. They are tested under the search's own read lock, and never
 *    in a transaction. So a commit by any process applies to the next search.
 *
 * 4. What the context holds. Answers are never shared between contexts, so its
 *    smb.conf and what its modules read at opening are the same. Another schema
 *    voids every answer, and so does a change to a file that modules keep parts
 *    of. Of the opaques that servers change, the client's address matters only
 *    to the root DSE, the KDC's time only to constructed attributes, and the
 *    scheme of referrals is set only by the LDAP server.
 *
 * 5. Not the clock. Each attribute is named, and the schema says that it is
 *    stored. So none is constructed, whether we have heard of it or not. None
 *    is secret or confidential either.
 *
 * 6. No failure. Some modules take a failed lookup to mean that an entry is not
 *    there. But libldb then leaves an error text, and we keep no success that
 *    has one. Nor do we keep an answer that ldb-fast gave up on.
 *
 * A caller gets copies, which it may steal and edit. One thread uses a context
 * at a time, and a forked child's copy is tested like its parent's. The gate is
 * above, so these searches are timed, counted, tried again and checked against
 * stock like any other.
 */
#include "modules/modules.h"

#include "ldb-fast/pin/reads.h"
#include "ldb-fast/request/carrier.h"
#include "ldb-fast/request/forward.h"
#include "ldb-fast/request/replies.h"
#include "ldb-fast/samba/token.h"
#include "modules/recall/key.h"

/* In bytes. A context that would pass either of the last two starts afresh. */
#define ANSWER_MAX (1U << 20)
#define CONTEXT_MAX (8U << 20)
#define PROCESS_MAX (64U << 20)
#define TALLOC_HEADER 96U

#define SIGHTINGS 4096

/* An entry, or if it has no message, a referral. */
struct reply {
	struct reply *next;
	struct ldb_message *msg; /* without its DN */
	const char *text;	 /* the DN, or the referral */
};

struct answer {
	struct fast_reads *reads;
	struct reply *replies;
	int result;
	const char *error_text;
	size_t size;
};

/* One context's. It is a talloc child of the session. */
struct fast_recall {
	struct fast_history history;
	struct fast_table answers; /* by key: a struct answer *, or NULL */
	size_t size;
	uint32_t sightings[SIGHTINGS]; /* hashes of keys that came once */
};

/* A search whose replies are being kept. */
struct recording {
	struct ldb_request *req;
	struct answer *answer;
	struct reply **end; /* NULL once the answer is not to be kept */
	struct ldb_reply *last;
	bool was_refused;
};

static _Atomic size_t process_size;

static void resize(struct fast_recall *recall, size_t size)
{
	process_size += size - recall->size;
	recall->size = size;
}

static int forget_all(struct fast_recall *recall)
{
	talloc_free_children(recall);
	fast_table_free(&recall->answers);
	resize(recall, 0);
	return 0;
}

static size_t size_of(const void *ptr)
{
	return talloc_total_size(ptr) +
	       talloc_total_blocks(ptr) * TALLOC_HEADER;
}

static void keep(struct fast_recall *recall, const struct fast_search_key *key,
		 struct answer *answer)
{
	const size_t key_size = key->len + TALLOC_HEADER;
	struct answer **place = NULL;

	answer->size = size_of(answer);
	if (recall->size + answer->size + key_size > CONTEXT_MAX ||
	    process_size + answer->size + key_size > PROCESS_MAX) {
		forget_all(recall);
	}
	place = fast_table_find(&recall->answers, key->bytes, key->len);
	if (place == NULL) {
		place = fast_table_add(&recall->answers, key->bytes, key->len,
				       sizeof(struct answer *));
		resize(recall, recall->size + key_size);
	}
	if (place != NULL) {
		*place = talloc_steal(recall, answer);
		resize(recall, recall->size + answer->size);
	}
}

/* NULL unless there is one that still holds. One that does not is freed. */
static const struct answer *find(struct fast_recall *recall,
				 const struct fast_search_key *key)
{
	struct answer **place =
		fast_table_find(&recall->answers, key->bytes, key->len);

	if (place == NULL || *place == NULL) {
		return NULL;
	}
	if (!fast_reads_hold((*place)->reads, &recall->history)) {
		resize(recall, recall->size - (*place)->size);
		TALLOC_FREE(*place);
	}
	return *place;
}

/* Most searches come only once, and are not worth the copying. */
static bool is_second_sighting(struct fast_recall *recall,
			       const struct fast_search_key *key)
{
	const uint64_t hash = fast_hash(key->bytes, key->len, 0);
	uint32_t *sighting = &recall->sightings[(hash >> 32) % SIGHTINGS];
	const bool was_seen = *sighting == (uint32_t)hash;

	*sighting = was_seen ? 0 : (uint32_t)hash;
	return was_seen;
}

/* libldb takes a DN's text to start after the last ">;". */
static bool copy_entry(struct reply *reply, const struct ldb_message *msg)
{
	const char *plain = ldb_dn_get_linearized(msg->dn);
	struct ldb_message bare = *msg;

	bare.dn = NULL;
	reply->msg = ldb_msg_copy(reply, &bare);
	reply->text = ldb_dn_get_extended_linearized(reply, msg->dn, 0);
	return reply->msg != NULL && plain != NULL &&
	       strstr(plain, ">;") == NULL;
}

static bool copy_reply(struct recording *r, const struct ldb_reply *ares)
{
	struct reply *reply = talloc_zero(r->answer, struct reply);

	if (reply == NULL || ares->controls != NULL) {
		return false;
	}
	if (ares->type == LDB_REPLY_REFERRAL) {
		reply->text = talloc_strdup(reply, ares->referral);
	} else if (!copy_entry(reply, ares->message)) {
		return false;
	}
	*r->end = reply;
	r->end = &reply->next;
	r->answer->size += size_of(reply);
	return reply->text != NULL && r->answer->size <= ANSWER_MAX;
}

static bool copy_result(struct answer *answer, struct ldb_context *ldb,
			const struct ldb_reply *ares)
{
	const char *text = ldb_errstring(ldb);

	if (ares == NULL || ares->controls != NULL || ares->response != NULL) {
		return false;
	}
	answer->result = ares->error;
	if (ares->error == LDB_SUCCESS) {
		return text == NULL;
	}
	answer->error_text = talloc_strdup(answer, text);
	return ares->error == LDB_ERR_NO_SUCH_OBJECT &&
	       (text == NULL || answer->error_text != NULL);
}

/* The last reply ends the lock, so it waits until the answer has been kept. */
static int on_reply(struct ldb_request *down, struct ldb_reply *ares)
{
	struct recording *r = down->context;
	int ret = LDB_SUCCESS;

	/* Some of Samba's modules complete a request that has failed, again. */
	if (ldb_request_get_status(down) != LDB_SUCCESS) {
		return ldb_request_get_status(down);
	}
	if (fast_reply_is_last(ares)) {
		r->last = ares;
		return ldb_request_done(down, ares == NULL
						      ? LDB_ERR_OPERATIONS_ERROR
						      : ares->error);
	}
	if (r->end != NULL && !copy_reply(r, ares)) {
		r->end = NULL;
	}
	ret = r->req->callback(r->req, talloc_steal(r->req, ares));
	r->was_refused = ret != LDB_SUCCESS;
	return ret == LDB_SUCCESS ? ret : ldb_request_done(down, ret);
}

/* It waits here, so that nothing else is read or written meanwhile. */
static int record(struct ldb_module *module, struct ldb_request *req,
		  const struct fast_search_key *key)
{
	struct fast_session *session = ldb_module_get_private(module);
	struct recording *r = talloc_zero(req, struct recording);
	struct ldb_request *down = NULL;
	int ret = LDB_SUCCESS;

	if (r != NULL) {
		r->answer = talloc_zero(r, struct answer);
		down = fast_copy_search(r, session->ldb, req, req->controls, r,
					on_reply);
	}
	if (down == NULL || r->answer == NULL ||
	    fast_reads_begin(r->answer, session, &session->recall->history) ==
		    NULL) {
		return ldb_next_request(module, req);
	}
	r->req = req;
	r->end = &r->answer->replies;
	r->answer->reads = session->reads;
	ret = ldb_next_request(module, down);
	if (ret == LDB_SUCCESS) {
		ret = ldb_wait(down->handle, LDB_WAIT_ALL);
	}
	if (fast_reads_end(session) && r->end != NULL &&
	    fast_session_serves(session) &&
	    copy_result(r->answer, session->ldb, r->last)) {
		keep(session->recall, key, r->answer);
	}
	if (r->last != NULL) {
		fast_forward_reply(req, r->last);
	} else if (!r->was_refused) {
		ldb_module_done(req, NULL, NULL, ret);
	}
	return LDB_SUCCESS;
}

static struct ldb_reply *make_reply(TALLOC_CTX *mem_ctx,
				    struct ldb_context *ldb,
				    const struct reply *reply)
{
	struct ldb_reply *ares = talloc_zero(mem_ctx, struct ldb_reply);

	if (ares == NULL) {
		return NULL;
	}
	if (reply->msg == NULL) {
		ares->type = LDB_REPLY_REFERRAL;
		ares->referral = talloc_strdup(ares, reply->text);
		return ares->referral == NULL ? NULL : ares;
	}
	ares->type = LDB_REPLY_ENTRY;
	ares->message = ldb_msg_copy(ares, reply->msg);
	if (ares->message == NULL) {
		return NULL;
	}
	ares->message->dn = ldb_dn_new(ares->message, ldb, reply->text);
	return ares->message->dn == NULL ? NULL : ares;
}

/* False, with nothing sent, when out of memory. */
static bool repeat(struct fast_session *session, struct ldb_request *req,
		   const struct answer *answer)
{
	struct fast_replies *replies = talloc_zero(req, struct fast_replies);
	size_t count = 0;

	for (const struct reply *at = answer->replies; at; at = at->next) {
		count++;
	}
	if (replies != NULL) {
		replies->error = answer->result;
		replies->items = talloc_array(replies, struct ldb_reply *,
					      (unsigned)count);
	}
	if (replies == NULL || replies->items == NULL) {
		return false;
	}
	for (const struct reply *at = answer->replies; at; at = at->next) {
		replies->items[replies->count] =
			make_reply(replies, session->ldb, at);
		if (replies->items[replies->count++] == NULL) {
			talloc_free(replies);
			return false;
		}
	}
	if (answer->error_text != NULL) {
		ldb_set_errstring(session->ldb, answer->error_text);
	}
	fast_count(session, FAST_REMEMBERED_SEARCHES, 1);
	fast_count(session,
		   req->op.search.scope == LDB_SCOPE_BASE
			   ? FAST_BASE_SEARCHES
			   : FAST_SCOPED_SEARCHES,
		   1);
	session->request->tally.answered++;
	fast_replies_finish(replies, req);
	return true;
}

/*
 * Whether a server asks as system, for itself, and does nothing between the
 * replies but keep them. The LDAP server has a callback of its own, and gives
 * its context a scheme for referrals. A tool seldom asks anything twice.
 */
static bool is_own_lookup(struct fast_session *session, struct ldb_request *req)
{
	const struct fast_request *request = fast_request_of(session);

	return request != NULL && !ldb_req_is_untrusted(req) &&
	       fast_store_may_answer(session) &&
	       session->folder.map->watch.is_server &&
	       (fast_request_carried(req) != NULL
			? request->uses_default_callback
			: fast_uses_default_callback(req)) &&
	       ldb_req_get_custom_flags(req) == 0 &&
	       fast_stock_is_system(session->ldb) &&
	       ldb_get_opaque(session->ldb, LDAP_REFERRAL_SCHEME_OPAQUE) ==
		       NULL;
}

static bool is_ready(struct fast_session *session)
{
	if (session->recall == NULL) {
		session->recall = talloc_zero(session, struct fast_recall);
		if (session->recall == NULL) {
			return false;
		}
		talloc_set_destructor(session->recall, forget_all);
	}
	return fast_session_is_ready(session) &&
	       fast_history_update(&session->recall->history, session);
}

static int on_search(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_session *session = ldb_module_get_private(module);
	const struct answer *answer = NULL;
	struct fast_search_key key;

	/* What is read for a search during a recording belongs to that. */
	if (session->reads != NULL || !is_own_lookup(session, req) ||
	    !fast_search_key_make(&key, req) || !is_ready(session)) {
		return ldb_next_request(module, req);
	}
	answer = find(session->recall, &key);
	if (answer != NULL && repeat(session, req, answer)) {
		return LDB_SUCCESS;
	}
	if (answer == NULL && is_second_sighting(session->recall, &key) &&
	    fast_names_only_stored(session, &req->op.search)) {
		return record(module, req, &key);
	}
	return ldb_next_request(module, req);
}

const struct ldb_module_ops fast_recall_ops = {
	.name = "fast_recall",
	.search = on_search,
};
