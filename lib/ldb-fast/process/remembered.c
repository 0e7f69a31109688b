/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/process/remembered.h"

#include <pthread.h>

#define FILES_MAX 16
#define RECORDS_MAX 8

struct record {
	const char *name;
	const char *dn;
	struct ldb_message *msg; /* with no DN, which is a context's own */
};

struct state {
	uint64_t device;
	uint64_t inode;
	uint64_t modified;
	int64_t count;

	bool has_stamp;
	struct fast_stamp stamp;
	unsigned record_count;
	struct record records[RECORDS_MAX];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct state *states[FILES_MAX];

static struct state **place_of(const struct fast_backend *backend)
{
	static unsigned turn;

	for (size_t i = 0; i < FILES_MAX; i++) {
		if (states[i] == NULL ||
		    (states[i]->inode == backend->inode &&
		     states[i]->device == backend->device)) {
			return &states[i];
		}
	}
	return &states[turn++ % FILES_MAX];
}

static bool is_of(const struct state *state, const struct fast_backend *backend,
		  int64_t count)
{
	return state != NULL && state->count == count &&
	       state->inode == backend->inode &&
	       state->device == backend->device &&
	       state->modified == backend->modified_when_opened;
}

static const struct state *find(const struct fast_backend *backend,
				int64_t count)
{
	const struct state *state = *place_of(backend);

	return is_of(state, backend, count) ? state : NULL;
}

static struct state *find_or_replace(const struct fast_backend *backend,
				     int64_t count)
{
	struct state **place = place_of(backend);

	if (count == FAST_NO_CHANGE_COUNT) {
		return NULL;
	}
	if (!is_of(*place, backend, count)) {
		struct state *state = talloc(NULL, struct state);

		if (state == NULL) {
			return NULL;
		}
		*state = (struct state){
			.device = backend->device,
			.inode = backend->inode,
			.modified = backend->modified_when_opened,
			.count = count,
		};
		talloc_free(*place);
		*place = state;
	}
	return *place;
}

bool fast_recall_stamp(const struct fast_backend *backend, int64_t count,
		       struct fast_stamp *stamp)
{
	const struct state *state = NULL;
	bool known = false;

	pthread_mutex_lock(&mutex);
	state = find(backend, count);
	known = state != NULL && state->has_stamp;
	if (known) {
		*stamp = state->stamp;
	}
	pthread_mutex_unlock(&mutex);
	return known;
}

void fast_remember_stamp(const struct fast_backend *backend, int64_t count,
			 const struct fast_stamp *stamp)
{
	struct state *state = NULL;

	pthread_mutex_lock(&mutex);
	state = find_or_replace(backend, count);
	if (state != NULL) {
		state->stamp = *stamp;
		state->has_stamp = true;
	}
	pthread_mutex_unlock(&mutex);
}

static struct ldb_message *copy(TALLOC_CTX *mem_ctx, struct ldb_context *ldb,
				const struct record *record,
				const char *const *attrs)
{
	const struct ldb_message *whole = record->msg;
	struct ldb_message_element wanted[FAST_RECORD_ATTRS_MAX];
	struct ldb_message part = {.elements = wanted};
	struct ldb_message *msg = NULL;

	for (unsigned i = 0; i < whole->num_elements; i++) {
		if (ldb_attr_in_list(attrs, whole->elements[i].name)) {
			wanted[part.num_elements++] = whole->elements[i];
		}
	}
	msg = ldb_msg_copy(mem_ctx, &part);
	if (msg != NULL) {
		msg->dn = ldb_dn_new(msg, ldb, record->dn);
	}
	if (msg != NULL && msg->dn == NULL) {
		TALLOC_FREE(msg);
	}
	return msg;
}

struct ldb_message *fast_recall_record(TALLOC_CTX *mem_ctx,
				       const struct fast_backend *backend,
				       int64_t count, const char *name,
				       const char *const *attrs)
{
	const struct state *state = NULL;
	struct ldb_message *msg = NULL;

	pthread_mutex_lock(&mutex);
	state = find(backend, count);
	for (unsigned i = 0; state != NULL && i < state->record_count; i++) {
		if (strcmp(state->records[i].name, name) == 0) {
			msg = copy(mem_ctx, backend->ldb, &state->records[i],
				   attrs);
			break;
		}
	}
	pthread_mutex_unlock(&mutex);
	return msg;
}

void fast_remember_record(const struct fast_backend *backend, int64_t count,
			  const char *name, const struct ldb_message *msg)
{
	struct ldb_message bare = *msg;
	struct state *state = NULL;

	bare.dn = NULL;
	pthread_mutex_lock(&mutex);
	state = find_or_replace(backend, count);
	if (state != NULL && state->record_count < RECORDS_MAX &&
	    msg->num_elements <= FAST_RECORD_ATTRS_MAX) {
		struct record *record = &state->records[state->record_count];

		record->name = talloc_strdup(state, name);
		record->dn =
			talloc_strdup(state, ldb_dn_get_linearized(msg->dn));
		record->msg = ldb_msg_copy(state, &bare);
		state->record_count += record->name != NULL &&
				       record->dn != NULL &&
				       record->msg != NULL;
	}
	pthread_mutex_unlock(&mutex);
}
