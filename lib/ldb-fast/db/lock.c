/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/db/lock.h"

#include "ldb-fast/db/view.h"
#include "ldb-fast/fault/inject.h"

static bool is_unchanged(const struct fast_context *ctx)
{
	for (const struct fast_db *db = ctx->dbs; db != NULL; db = db->next) {
		if (db->locked_count == -1 ||
		    db->locked_count != fast_db_change_count(db)) {
			return false;
		}
	}
	return true;
}

/* Sets *unchanged if the locked state is the one that was locked last. */
static int lock_stock(struct fast_context *ctx, bool *unchanged)
{
	int ret = ldb_next_read_lock(ctx->lock.module);

	ctx->lock.held = ret == LDB_SUCCESS;
	*unchanged = ctx->lock.held && is_unchanged(ctx);
	for (struct fast_db *db = ctx->dbs; db != NULL; db = db->next) {
		db->locked_count =
			ctx->lock.held ? fast_db_change_count(db) : -1;
		if (db->writing ||
		    (db->backend.tdb != NULL && db->locked_count == -1)) {
			ctx->lock.hollow = true;
			db->stamped_count = -1;
		}
	}
	return ret;
}

int fast_lock_take(struct fast_context *ctx)
{
	struct fast_lock *lock = &ctx->lock;
	bool unchanged = false;
	int ret = LDB_SUCCESS;

	if (lock->depth == 0) {
		lock->deferred = lock->may_defer && is_unchanged(ctx);
		if (!lock->deferred) {
			ret = lock_stock(ctx, &unchanged);
		}
	}
	lock->may_defer = false;
	lock->depth += ret == LDB_SUCCESS;
	return ret;
}

int fast_lock_release(struct fast_context *ctx)
{
	struct fast_lock *lock = &ctx->lock;
	bool held = lock->held;

	if (lock->depth == 0 || --lock->depth > 0) {
		return LDB_SUCCESS;
	}
	for (struct fast_db *db = ctx->dbs; db != NULL; db = db->next) {
		fast_view_end(db);
	}
	ctx->starting = false;
	lock->held = false;
	lock->deferred = false;
	lock->spoiled = false;
	lock->hollow = false;
	lock->given_up = FAST_ANSWERED;
	return held ? ldb_next_read_unlock(lock->module) : LDB_SUCCESS;
}

bool fast_lock_settle_now(struct fast_context *ctx)
{
	bool unchanged = false;

	fast_inject(FAST_INJECT_STALL);
	ctx->lock.deferred = false;
	lock_stock(ctx, &unchanged);
	ctx->lock.spoiled = !unchanged;
	return unchanged;
}

/* A module makes the request that it passes on below the one that it got. */
bool fast_lock_dooms(const struct fast_context *ctx,
		     const struct ldb_request *req)
{
	if (!ctx->lock.spoiled) {
		return false;
	}
	for (const void *at = req; at != NULL; at = talloc_parent(at)) {
		const struct ldb_request *above =
			talloc_get_type(at, struct ldb_request);

		if (at == ctx->lock.attempt) {
			return true;
		}
		if (above != NULL &&
		    above->callback == ldb_search_default_callback) {
			return false;
		}
	}
	return false;
}

int fast_lock_all(struct fast_context *ctx)
{
	if (ctx->lock.depth == 0) {
		fast_context_refresh(ctx, true);
	}
	return ldb_next_read_lock(ctx->gate);
}

void fast_unlock_all(struct fast_context *ctx)
{
	ldb_next_read_unlock(ctx->gate);
}
