/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/pin/pin.h"

#include "ldb-fast/pin/judge.h"
#include "ldb-fast/session/request.h"
#include "ldb-fast/folder/stores.h"
#include "ldb-fast/util/assert.h"

static enum fast_state pin(struct fast_file *file)
{
	struct fast_snapshot *snapshot = &file->snapshot;
	enum fast_state state = fast_store_open(file);
	const struct fast_stamp *stamp = NULL;
	int ret = 0;

	if (state != FAST_STATE_CURRENT) {
		return state;
	}
	stamp = fast_file_stamp(file);
	if (stamp == NULL) {
		return FAST_STATE_UNKNOWN;
	}
	ret = fast_snapshot_begin(snapshot, &file->store);
	if (ret == 0) {
		state = fast_judge_store(file, &snapshot->meta, stamp, 0);
	}
	if (ret == 0 && state == FAST_STATE_CURRENT) {
		ret = fast_snapshot_load_oddities(snapshot);
	}
	if (ret != 0) {
		file->error = ret;
		state = fast_state_of_error(ret);
	}
	if (state != FAST_STATE_CURRENT) {
		fast_snapshot_end(snapshot);
		file->stamped_count = FAST_NO_CHANGE_COUNT;
	}
	return state;
}

enum fast_state fast_pin_afresh(struct fast_file *file)
{
	struct fast_lock *lock = file->session->lock;
	const bool was_deferred = fast_lock_state(lock) == FAST_LOCK_DEFERRED;
	enum fast_state state = FAST_STATE_UNKNOWN;

	FAST_ASSERT(file->snapshot.txn == NULL && fast_lock_depth(lock) > 0);
	state = pin(file);
	/* Without the real lock, a commit may have come between. */
	if (state != FAST_STATE_CURRENT && was_deferred) {
		state = fast_lock_acquire(lock) ? pin(file)
						: FAST_STATE_UNKNOWN;
	}
	file->state = state;
	return state;
}

enum fast_fallback fast_pin_obstacle(const struct fast_file *file)
{
	struct fast_session *session = file->session;
	const enum fast_lock_state lock = fast_lock_state(session->lock);

	if (!fast_lock_is_valid(session->lock)) {
		return FAST_NOT_OURS;
	}
	if (file->left_to_stock) {
		return FAST_FALLBACK_BIND;
	}
	if (lock == FAST_LOCK_IN_TRANSACTION ||
	    fast_backend_in_transaction(&file->backend)) {
		return FAST_FALLBACK_TRANSACTION;
	}
	if (file->state != FAST_STATE_UNKNOWN) {
		return FAST_ANSWERED;
	}
	if (!fast_file_has_store(file) || !fast_session_is_ready(session)) {
		return FAST_NOT_OURS;
	}
	if (lock == FAST_LOCK_DEFERRED ||
	    (lock == FAST_LOCK_HELD && file->read_locks > 0)) {
		return FAST_ANSWERED;
	}
	return FAST_FALLBACK_UNLOCKED;
}

enum fast_fallback fast_pin(struct fast_file *file)
{
	const struct fast_request *request = fast_request_of(file->session);
	enum fast_fallback obstacle = FAST_ANSWERED;

	file->unnoted_reads++;
	/* Only the gate can throw away what was read without the lock. */
	if (!file->left_to_stock &&
	    (request == NULL || request->try != FAST_TRY_UNLOCKED)) {
		fast_lock_acquire(file->session->lock);
	}
	obstacle = fast_pin_obstacle(file);
	if (obstacle != FAST_ANSWERED) {
		return obstacle;
	}
	if (file->state == FAST_STATE_UNKNOWN) {
		fast_pin_afresh(file);
	}
	return fast_pin_check(file);
}

enum fast_fallback fast_pin_check(const struct fast_file *file)
{
	if (!fast_lock_is_valid(file->session->lock)) {
		return FAST_NOT_OURS;
	}
	if (file->state == FAST_STATE_FOREIGN) {
		return FAST_FALLBACK_HANDLERS;
	}
	return fast_snapshot_check(&file->snapshot);
}
