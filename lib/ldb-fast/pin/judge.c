/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/pin/judge.h"

#include "ldb-fast/samba/schema.h"
#include "ldb-fast/session/request.h"
#include "ldb-fast/session/schema.h"

/*
 * Old files copied back and written again can repeat a stamp, but not the
 * file's time. A file can't be swapped under a context that has it open, so
 * each context checks this once.
 */
static enum fast_state judge_time(struct fast_file *file,
				  const struct fast_meta *meta,
				  uint64_t modified)
{
	if (file->time_checked) {
		return FAST_STATE_CURRENT;
	}
	if (modified == 0) {
		modified = fast_backend_modified(&file->backend);
	}
	if (modified == 0) {
		return FAST_STATE_UNKNOWN;
	}
	file->time_checked = modified == meta->modified;
	return file->time_checked ? FAST_STATE_CURRENT : FAST_STATE_STALE;
}

/*
 * A DC's handlers change only when it loads a schema. Each LDAP bind makes a
 * context, and those of one process share their schema, so the last match of
 * kinds is remembered for them all.
 */
static bool handlers_fit(struct fast_file *file, const struct fast_stamp *stamp)
{
	static _Atomic uint64_t last_matched;
	const struct fast_catalogue *catalogue = file->store.catalogue;
	struct fast_session *session = file->session;
	const struct fast_schema_tag *schema =
		session->stack.is_dc ? fast_session_schema(session) : NULL;
	const uint64_t names[] = {
		(uintptr_t)fast_session_handler(session, "cn"),
		schema != NULL ? schema->serial : 0,
		fast_hash(session->stack.is_dc ? &session->schema_file->stamp
					       : stamp,
			  sizeof(*stamp), 0),
		catalogue->hash,
	};
	uint64_t name = fast_hash(names, sizeof(names), 0);

	if (file->fitted == name) {
		return true;
	}
	if (session->stack.is_dc && last_matched == name
		    ? catalogue->fingerprints.folding !=
			      fast_syntaxes_probe(&session->syntaxes)
		    : !fast_catalogue_fits(catalogue, &session->syntaxes)) {
		return false;
	}
	if (session->stack.is_dc && !file->backend.writing) {
		last_matched = name;
	}
	file->fitted = name;
	return true;
}

static enum fast_state judge_schema(struct fast_file *file)
{
	struct fast_session *session = file->session;
	const struct fast_stamp *stamp = NULL;
	uint64_t built_for = file->store.catalogue->fingerprints.schema;
	struct fast_slot *slot = fast_file_slot(file);
	uint64_t vetted = 0;
	uint64_t fingerprint = 0;

	/* The schema's writer need not read all of it: its readers will. */
	if (file == session->schema_file && file->sync != NULL) {
		return FAST_STATE_CURRENT;
	}
	stamp = fast_file_stamp(session->schema_file);
	if (stamp == NULL || slot == NULL) {
		return FAST_STATE_UNKNOWN;
	}
	vetted = fast_hash(stamp, sizeof(*stamp), built_for);
	if (slot->vetted == vetted) {
		return FAST_STATE_CURRENT;
	}
	if (!fast_lock_acquire(session->lock) ||
	    !fast_schema_fingerprint(session, stamp, &fingerprint)) {
		return FAST_STATE_UNKNOWN;
	}
	if (fingerprint != built_for) {
		return FAST_STATE_OTHER_SCHEMA;
	}
	if (session->schema_file->sync == NULL) {
		slot->vetted = vetted;
	}
	return FAST_STATE_CURRENT;
}

enum fast_state fast_judge_store(struct fast_file *file,
				 const struct fast_meta *meta,
				 const struct fast_stamp *stamp,
				 uint64_t modified)
{
	bool is_dc = file->session->stack.is_dc;
	enum fast_state state = FAST_STATE_CURRENT;

	if (meta->epoch != file->store.epoch) {
		return FAST_STATE_DAMAGED;
	}
	if (memcmp(&meta->stamp, stamp, sizeof(*stamp)) != 0) {
		return FAST_STATE_STALE;
	}
	state = judge_time(file, meta, modified);
	if (state != FAST_STATE_CURRENT) {
		return state;
	}
	if (is_dc) {
		state = judge_schema(file);
	}
	if (state != FAST_STATE_CURRENT) {
		return state;
	}
	if (!handlers_fit(file, stamp)) {
		return FAST_STATE_FOREIGN;
	}
	return meta->complete ? FAST_STATE_CURRENT : FAST_STATE_BUILDING;
}
