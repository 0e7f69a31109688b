/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/session/lock.h"

#include "ldb-fast/inject/inject.h"
#include "ldb-fast/util/assert.h"

/* Locking one file costs about a seventh of locking them all. */
#define SINGLE_READS_MAX 4

struct locked_file {
	const struct fast_backend *backend;
	int64_t count; /* of its changes, as of the last real lock */
};

struct fast_lock {
	struct ldb_module *module;
	enum fast_lock_state state;
	unsigned depth;
	unsigned single_reads; /* under this deferred lock */
	struct locked_file *files;
	unsigned file_count;
};

struct fast_lock *fast_lock_new(TALLOC_CTX *mem_ctx, struct ldb_module *module)
{
	struct fast_lock *lock = talloc_zero(mem_ctx, struct fast_lock);

	if (lock != NULL) {
		lock->module = module;
	}
	return lock;
}

bool fast_lock_add_file(struct fast_lock *lock,
			const struct fast_backend *backend)
{
	struct locked_file *files = talloc_realloc(
		lock, lock->files, struct locked_file, lock->file_count + 1);

	if (files == NULL) {
		return false;
	}
	lock->files = files;
	files[lock->file_count++] =
		(struct locked_file){backend, FAST_NO_CHANGE_COUNT};
	return true;
}

void fast_lock_remove_file(struct fast_lock *lock,
			   const struct fast_backend *backend)
{
	for (unsigned i = 0; i < lock->file_count; i++) {
		if (lock->files[i].backend == backend) {
			lock->files[i] = lock->files[--lock->file_count];
			return;
		}
	}
}

void fast_lock_forget_counts(struct fast_lock *lock)
{
	for (unsigned i = 0; i < lock->file_count; i++) {
		lock->files[i].count = FAST_NO_CHANGE_COUNT;
	}
}

static bool is_unchanged(const struct fast_lock *lock)
{
	for (unsigned i = 0; i < lock->file_count; i++) {
		const struct locked_file *file = &lock->files[i];

		if (file->count == FAST_NO_CHANGE_COUNT ||
		    file->count != fast_backend_change_count(file->backend)) {
			return false;
		}
	}
	return true;
}

/* Returns the state of a lock that stock has just granted. */
static enum fast_lock_state note_counts(struct fast_lock *lock)
{
	enum fast_lock_state state = FAST_LOCK_HELD;

	for (unsigned i = 0; i < lock->file_count; i++) {
		struct locked_file *file = &lock->files[i];

		file->count = fast_backend_change_count(file->backend);
		if (fast_backend_in_transaction(file->backend)) {
			state = FAST_LOCK_IN_TRANSACTION;
		}
	}
	return state;
}

void fast_lock_recount(struct fast_lock *lock)
{
	note_counts(lock);
}

int64_t fast_lock_change_count(const struct fast_lock *lock,
			       const struct fast_backend *backend)
{
	if (lock->state != FAST_LOCK_DEFERRED) {
		return fast_backend_change_count(backend);
	}
	for (unsigned i = 0; i < lock->file_count; i++) {
		if (lock->files[i].backend == backend) {
			return lock->files[i].count;
		}
	}
	return FAST_NO_CHANGE_COUNT;
}

void fast_lock_allow_deferral(struct fast_lock *lock)
{
	if (lock->state == FAST_LOCK_FREE) {
		lock->state = FAST_LOCK_DEFERRABLE;
	}
}

int fast_lock_take(struct fast_lock *lock)
{
	int ret = LDB_SUCCESS;

	if (lock->depth > 0) {
		lock->depth++;
		return LDB_SUCCESS;
	}
	if (lock->state == FAST_LOCK_DEFERRABLE && is_unchanged(lock)) {
		lock->state = FAST_LOCK_DEFERRED;
		lock->depth = 1;
		lock->single_reads = 0;
		return LDB_SUCCESS;
	}
	lock->state = FAST_LOCK_FREE;
	ret = ldb_next_read_lock(lock->module);
	if (ret != LDB_SUCCESS) {
		fast_lock_forget_counts(lock);
		return ret;
	}
	lock->state = note_counts(lock);
	lock->depth = 1;
	return LDB_SUCCESS;
}

int fast_lock_release(struct fast_lock *lock)
{
	const enum fast_lock_state state = lock->state;

	if (lock->depth > 1) {
		lock->depth--;
		return LDB_SUCCESS;
	}
	lock->depth = 0;
	lock->state = FAST_LOCK_FREE;
	if (state == FAST_LOCK_HELD || state == FAST_LOCK_IN_TRANSACTION ||
	    state == FAST_LOCK_INVALIDATED) {
		return ldb_next_read_unlock(lock->module);
	}
	return LDB_SUCCESS;
}

bool fast_lock_acquire(struct fast_lock *lock)
{
	int ret = LDB_SUCCESS;

	if (lock->state != FAST_LOCK_DEFERRED) {
		return fast_lock_is_valid(lock);
	}
	fast_inject(FAST_INJECT_STALL);
	/* Stock may search while it locks, and must not come back here. */
	lock->state = FAST_LOCK_HELD;
	ret = ldb_next_read_lock(lock->module);
	if (ret != LDB_SUCCESS) {
		lock->state = FAST_LOCK_FAILED;
		fast_lock_forget_counts(lock);
	} else if (!is_unchanged(lock)) {
		lock->state = FAST_LOCK_INVALIDATED;
		note_counts(lock);
	}
	return lock->state == FAST_LOCK_HELD;
}

int fast_lock_read(struct fast_lock *lock, TALLOC_CTX *mem_ctx,
		   const struct fast_backend *backend, struct ldb_val key,
		   struct ldb_message **msg)
{
	if (lock->state == FAST_LOCK_DEFERRED &&
	    lock->single_reads++ < SINGLE_READS_MAX) {
		int ret = LDB_ERR_BUSY;

		fast_inject(FAST_INJECT_STALL);
		if (fast_backend_lock(backend)) {
			if (fast_backend_change_count(backend) ==
			    fast_lock_change_count(lock, backend)) {
				ret = fast_backend_read_key(mem_ctx, backend,
							    key, msg);
			}
			fast_backend_unlock(backend);
		}
		if (ret != LDB_ERR_BUSY) {
			return ret;
		}
	}
	return fast_lock_acquire(lock)
		       ? fast_backend_read_key(mem_ctx, backend, key, msg)
		       : LDB_ERR_BUSY;
}

bool fast_lock_is_valid(const struct fast_lock *lock)
{
	return lock->state != FAST_LOCK_INVALIDATED &&
	       lock->state != FAST_LOCK_FAILED;
}

int fast_lock_renew(struct fast_lock *lock, struct ldb_module *top)
{
	int ret = LDB_SUCCESS;

	if (fast_lock_acquire(lock) || lock->depth != 1) {
		return LDB_SUCCESS;
	}
	ldb_next_read_unlock(top);
	ret = ldb_next_read_lock(top);
	if (ret != LDB_SUCCESS) {
		FAST_ASSERT(lock->depth == 0);
		lock->state = FAST_LOCK_LOST;
	}
	return ret;
}

enum fast_lock_state fast_lock_state(const struct fast_lock *lock)
{
	return lock->state;
}

unsigned fast_lock_depth(const struct fast_lock *lock)
{
	return lock->depth;
}
