/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/attach/pool.h"

#include <limits.h>
#include <stdio.h>
#include <tevent.h>

#include "ldb-fast/samba/context.h"
#include "ldb-fast/samba/schema.h"
#include "ldb-fast/samba/token.h"
#include "ldb-fast/folder/connect.h"
#include "ldb-fast/process/marker.h"
#include "ldb-fast/session/request.h"

#define IDLE_MAX 8
#define LEASES_MAX 1000
#define LIFE_SECONDS 60

#define UNKNOWN_STATE 0

static struct {
	struct fast_pooled *idle; /* the one used last comes first */
	unsigned idle_count;
	uint64_t state; /* the last that any context read */
	bool is_unfit;	/* this Samba's contexts can't be used again */
} pool;

/* Of a file that may be missing. */
static uint64_t hash_file(const char *path, uint64_t hash)
{
	struct stat st = {0};
	uint64_t facts[4] = {0};

	if (stat(path, &st) == 0) {
		facts[0] = st.st_dev;
		facts[1] = st.st_ino;
		facts[2] = (uint64_t)st.st_ctim.tv_sec;
		facts[3] = (uint64_t)st.st_ctim.tv_nsec;
	}
	return fast_hash(facts, sizeof(facts), hash);
}

static uint64_t hash_side_files(const char *database)
{
	const int folder = (int)(strrchr(database, '/') - database);
	char path[PATH_MAX + sizeof("/encrypted_secrets.key")];
	uint64_t hash = 0;

	(void)snprintf(path, sizeof(path), "%s" FAST_MARKER_SUFFIX, database);
	hash = hash_file(path, hash);
	(void)snprintf(path, sizeof(path), "%.*s/encrypted_secrets.key", folder,
		       database);
	return hash_file(path, hash);
}

static uint64_t hash_entry(const struct ldb_message *msg)
{
	uint64_t hash = 0;

	for (unsigned i = 0; i < msg->num_elements; i++) {
		const struct ldb_message_element *el = &msg->elements[i];

		hash = fast_hash(el->name, strlen(el->name), hash);
		for (unsigned j = 0; j < el->num_values; j++) {
			hash = fast_hash(el->values[j].data,
					 el->values[j].length, hash);
		}
	}
	return hash;
}

/* False unless this file holds the domain's head. Takes its lock alone. */
static bool read_domain_head(struct fast_pooled *pooled,
			     const struct fast_file *file)
{
	const struct fast_backend *backend = &file->backend;
	struct ldb_dn *dn = ldb_get_default_basedn(pooled->ldb);
	struct ldb_message *msg = NULL;
	bool found = false;

	if (dn == NULL || !fast_backend_lock(backend)) {
		return false;
	}
	found = fast_stock.load_options(backend->module) == 0 &&
		fast_backend_read_dn(NULL, backend, dn, &msg) == LDB_SUCCESS;
	if (found) {
		pooled->domain = file;
		pooled->domain_count = fast_backend_change_count(backend);
		pooled->domain_head = hash_entry(msg);
	}
	talloc_free(msg);
	fast_backend_unlock(backend);
	return found;
}

/* Each Kerberos logon changes the domain's file, so its count won't do. */
static bool update_domain_head(struct fast_pooled *pooled,
			       const struct fast_session *session)
{
	const struct fast_file *file = pooled->domain;

	if (file != NULL) {
		return fast_backend_change_count(&file->backend) ==
			       pooled->domain_count ||
		       read_domain_head(pooled, file);
	}
	file = session->files;
	while (file != NULL && !read_domain_head(pooled, file)) {
		file = file->next;
	}
	return file != NULL;
}

static bool is_still_there(const struct fast_backend *backend)
{
	struct stat st;

	return stat(backend->path, &st) == 0 && st.st_dev == backend->device &&
	       st.st_ino == backend->inode;
}

/*
 * Names the present state of all that a context reads at opening. It is made of
 * counters and times, so a state that has passed does not come back.
 */
static uint64_t read_state(struct fast_pooled *pooled)
{
	const struct fast_session *session = fast_session_of(pooled->ldb);
	uint64_t state = hash_side_files(session->path);

	for (const struct fast_file *file = session->files; file != NULL;
	     file = file->next) {
		const int64_t count = fast_backend_change_count(&file->backend);

		if (count == FAST_NO_CHANGE_COUNT ||
		    !is_still_there(&file->backend)) {
			return UNKNOWN_STATE;
		}
		if (file == session->files || file == session->config_file ||
		    file == session->schema_file) {
			state = fast_hash(&count, sizeof(count), state);
			state = hash_file(file->backend.path, state);
		}
	}
	if (!update_domain_head(pooled, session)) {
		return UNKNOWN_STATE;
	}
	pool.state = fast_hash(&pooled->domain_head, sizeof(uint64_t), state);
	return pool.state;
}

static bool is_as_new(struct fast_pooled *pooled)
{
	struct fast_session *session = fast_session_of(pooled->ldb);

	if (session->fork_generation != fast_fork_generation()) {
		return false;
	}
	fast_registry_check();
	fast_session_follow_enable(session);
	/* A context has the handlers of the schema that it refers to. */
	return fast_session_serves(session) &&
	       ldb_get_opaque(pooled->ldb, "dsdb_schema") ==
		       fast_dsdb_schema(pooled->ldb) &&
	       read_state(pooled) == pooled->state;
}

/* Whether Samba has prepared both alike, apart from the session. */
static bool is_prepared_like(struct ldb_context *ldb, struct ldb_context *front)
{
	static const char *const apart[] = {FAST_SESSION_INFO_OPAQUE, "ldb_url",
					    "dsdb_schema", "ldb_fast", NULL};

	for (const struct fast_opaque *o = fast_opaques_of(front); o != NULL;
	     o = o->next) {
		if (ldb_get_opaque(ldb, o->name) != o->value &&
		    !ldb_attr_in_list(apart, o->name)) {
			return false;
		}
	}
	return ldb_get_event_context(ldb) == ldb_get_event_context(front);
}

/* On any build, the LDAP server may set up a connection with a lease. */
static bool may_lease(const struct fast_session *session,
		      struct ldb_context *front)
{
	return fast_session_accepts_build(session) ||
	       (fast_context_is_ldap_connection(front) &&
		fast_stock_is_anonymous(front));
}

/* A connection to the global catalog has other flags. */
static bool suits(const struct fast_pooled *pooled, struct ldb_context *front)
{
	return ldb_get_flags(pooled->ldb) == ldb_get_flags(front) &&
	       strcmp(ldb_get_opaque(pooled->ldb, "ldb_url"),
		      ldb_get_opaque(front, "ldb_url")) == 0 &&
	       may_lease(fast_session_of(pooled->ldb), front) &&
	       is_prepared_like(pooled->ldb, front);
}

/* front may be NULL. Both opaques exist since the opening, so it can't fail. */
static void work_for(struct fast_pooled *pooled, struct ldb_context *front)
{
	struct fast_session *session = fast_session_of(pooled->ldb);

	ldb_set_opaque(pooled->ldb, FAST_FRONT_OPAQUE, front);
	ldb_set_opaque(
		pooled->ldb, FAST_SESSION_INFO_OPAQUE,
		front == NULL
			? NULL
			: ldb_get_opaque(front, FAST_SESSION_INFO_OPAQUE));
	if (session != NULL) {
		session->who_is_known = false;
	}
}

static void remove_idle(struct fast_pooled *pooled)
{
	struct fast_pooled **at = &pool.idle;

	while (*at != pooled) {
		at = &(*at)->next_idle;
	}
	*at = pooled->next_idle;
	pooled->is_idle = false;
	pool.idle_count--;
}

/* An idle one that is as good as new, or NULL. */
static struct fast_pooled *take(struct ldb_context *front)
{
	struct fast_pooled *next = NULL;

	for (struct fast_pooled *at = pool.idle; at != NULL; at = next) {
		next = at->next_idle;
		if (!suits(at, front)) {
			continue;
		}
		remove_idle(at);
		if (is_as_new(at)) {
			at->is_spent = ++at->leases == LEASES_MAX;
			work_for(at, front);
			fast_count(fast_session_of(at->ldb),
				   FAST_REUSED_CONTEXTS, 1);
			return at;
		}
		talloc_free(at);
	}
	return NULL;
}

static void expire(struct tevent_context *ev, struct tevent_timer *timer,
		   struct timeval now, void *data)
{
	struct fast_pooled *pooled = data;

	pooled->is_spent = true;
	if (pooled->is_idle) {
		remove_idle(pooled);
		talloc_free(pooled);
	}
}

static bool connect_for(struct fast_pooled *pooled, struct ldb_context *front)
{
	pooled->ldb = fast_context_like(pooled, front);
	return pooled->ldb != NULL &&
	       ldb_set_opaque(pooled->ldb, FAST_FRONT_OPAQUE, front) ==
		       LDB_SUCCESS &&
	       ldb_connect(pooled->ldb, ldb_get_opaque(front, "ldb_url"),
			   ldb_get_flags(front), NULL) == LDB_SUCCESS;
}

/*
 * A context that has just been opened has read the present state only if that
 * was also the state before. So the first to see a change is not kept.
 */
static bool prepare_for_reuse(struct fast_pooled *pooled)
{
	const struct fast_session *session = fast_session_of(pooled->ldb);
	const uint64_t before = pool.state;

	if (session->stack.incomplete || session->config_file == NULL ||
	    session->schema_file == NULL) {
		return false;
	}
	pooled->state = read_state(pooled);
	pooled->opaques = fast_opaques_note(pooled, pooled->ldb);
	return pooled->state != UNKNOWN_STATE && pooled->state == before &&
	       pooled->opaques != NULL &&
	       tevent_add_timer(ldb_get_event_context(pooled->ldb), pooled,
				tevent_timeval_current_ofs(LIFE_SECONDS, 0),
				expire, pooled) != NULL;
}

/* Reads the marker and the settings, as an opening would. */
static bool is_on(struct ldb_context *front, const char *path,
		  struct ldb_module **head)
{
	struct fast_session *session =
		fast_session_new(front, path, NULL, head);
	bool on = false;

	if (session != NULL) {
		session->stack.build = fast_code_of_build(NULL, NULL);
		on = (session->settings->skipped & FAST_POOL) == 0 &&
		     fast_session_start(session, path) &&
		     fast_session_serves(session) && may_lease(session, front);
		fast_session_drop(session);
	}
	return on;
}

static struct fast_pooled *open_for(struct ldb_context *front)
{
	struct fast_pooled *pooled = talloc_zero(NULL, struct fast_pooled);
	const struct fast_session *session = NULL;

	if (pooled != NULL && connect_for(pooled, front)) {
		session = fast_session_of(pooled->ldb);
	}
	pool.is_unfit =
		session != NULL && (!session->stack.is_known ||
				    !is_prepared_like(pooled->ldb, front));
	if (session == NULL || pool.is_unfit) {
		talloc_free(pooled);
		return NULL;
	}
	pooled->serves_clients = fast_session_accepts_build(session);
	work_for(pooled, NULL);
	pooled->is_spent = !prepare_for_reuse(pooled);
	work_for(pooled, front);
	return pooled;
}

struct fast_pooled *fast_pool_lease(struct ldb_context *front, const char *path,
				    struct ldb_module **head)
{
	struct fast_pooled *pooled = take(front);

	if (pooled == NULL && !pool.is_unfit && is_on(front, path, head) &&
	    fast_opaques_prove(front)) {
		pooled = open_for(front);
	}
	return pooled;
}

static bool is_at_rest(const struct fast_session *session)
{
	return fast_lock_state(session->lock) == FAST_LOCK_FREE &&
	       fast_request_of(session) == NULL;
}

void fast_pool_give_back(struct fast_pooled *pooled)
{
	work_for(pooled, NULL);
	if (pooled->is_spent || pool.idle_count == IDLE_MAX ||
	    !is_at_rest(fast_session_of(pooled->ldb)) ||
	    !fast_opaques_clear_new(pooled->opaques)) {
		talloc_free(pooled);
		return;
	}
	pooled->is_idle = true;
	pooled->next_idle = pool.idle;
	pool.idle = pooled;
	pool.idle_count++;
}
