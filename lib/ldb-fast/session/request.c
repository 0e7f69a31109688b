/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/session/request.h"

#include "ldb-fast/samba/dn_syntax.h"
#include "ldb-fast/util/assert.h"

void fast_request_begin(struct fast_request *request,
			struct fast_session *session)
{
	FAST_ASSERT(session->request == NULL);
	session->request = request;
	request->session = session;
}

static void release_schema(struct fast_request *request)
{
	if (request->schema != NULL) {
		talloc_unlink(request->session, request->schema->schema);
		request->schema = NULL;
	}
}

/* A context gets other handlers only with a new schema, and so a new serial. */
static void compare_handlers(struct fast_session *session,
			     struct fast_schema_tag *tag)
{
	if (session->handlers_serial != tag->serial &&
	    fast_dn_syntaxes_are_known(tag) &&
	    ldb_schema_attribute_by_name(session->ldb, "cn") ==
		    fast_dsdb_handler(tag, "cn")) {
		session->handlers_serial = tag->serial;
	}
}

void fast_request_hold_schema(struct fast_request *request)
{
	struct fast_session *session = request->session;
	struct fast_schema_tag *tag = NULL;

	release_schema(request);
	if (fast_can(session, FAST_CAN_HOLD_SCHEMA)) {
		tag = fast_session_schema(session);
	}
	if (tag != NULL && talloc_reference(session, tag->schema) != NULL) {
		request->schema = tag;
		compare_handlers(session, tag);
	}
}

const struct ldb_schema_attribute *
fast_session_handler(const struct fast_session *session, const char *name)
{
	const struct fast_request *request = fast_request_of(session);
	const struct ldb_schema_attribute *handler = NULL;

	if (request != NULL && request->schema != NULL &&
	    request->schema->serial == session->handlers_serial) {
		handler = fast_dsdb_handler(request->schema, name);
	}
	return handler != NULL
		       ? handler
		       : ldb_schema_attribute_by_name(session->ldb, name);
}

struct fast_schema_tag *fast_session_schema(const struct fast_session *session)
{
	const struct fast_request *request = fast_request_of(session);

	if (request != NULL && request->schema != NULL) {
		return request->schema;
	}
	return fast_dsdb_schema_tag(fast_dsdb_schema(session->ldb));
}

void fast_request_end(struct fast_request *request)
{
	struct fast_session *session = request->session;

	if (session == NULL) {
		return;
	}
	FAST_ASSERT(session->request == request);
	if (request->copy != NULL) {
		request->copy->has_run = true;
		request->copy->outcome = request->outcome;
		request->copy->tally = request->tally;
	}
	release_schema(request);
	session->request = NULL;
	request->session = NULL;
}

bool fast_session_serves(const struct fast_session *session)
{
	const struct fast_request *request = fast_request_of(session);

	if (!fast_session_is_on(session)) {
		return false;
	}
	if (request == NULL) {
		return session->mode != FAST_MODE_SHADOW;
	}
	return request->try != FAST_TRY_STOCK &&
	       request->outcome == FAST_ANSWERED;
}

int fast_give_up(const struct fast_session *session, enum fast_fallback reason)
{
	struct fast_request *request = fast_request_of(session);

	if (request != NULL) {
		request->outcome = reason;
	}
	return LDB_ERR_OPERATIONS_ERROR;
}

bool fast_request_is_late(const struct fast_request *request)
{
	return request != NULL && request->copy != NULL &&
	       fast_deadline_has_passed(request->copy->deadline);
}
