/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Keeps the store in step with writes: see maintain/sync.h. */
#include "modules/modules.h"

#include <signal.h>

#include "ldb-fast/maintain/sync.h"
#include "ldb-fast/request/forward.h"

/* A caller may write from a reply, under a deferred lock. */
static struct fast_file *acquire(struct ldb_module *module)
{
	struct fast_file *file = ldb_module_get_private(module);

	fast_lock_acquire(file->session->lock);
	return file;
}

static int on_start(struct ldb_module *module)
{
	struct fast_file *file = acquire(module);
	int ret = ldb_next_start_trans(module);

	if (ret == LDB_SUCCESS) {
		file->backend.writing = true;
	}
	return ret;
}

static int finish(struct fast_file *file, int ret, bool committed)
{
	file->backend.writing = false;
	fast_sync_finish(file, committed);
	/*
	 * Have the stamp read again: that makes stock reload its options, which
	 * a cancelled write may have changed.
	 */
	if (file->has_written) {
		file->stamped_count = FAST_NO_CHANGE_COUNT;
	}
	file->has_written = false;
	TALLOC_FREE(file->found_base);
	return ret;
}

static int prepare_store(struct ldb_module *module)
{
	fast_sync_prepare(ldb_module_get_private(module));
	return LDB_SUCCESS;
}

static int catch_up(struct ldb_module *module)
{
	fast_sync_catch_up(ldb_module_get_private(module));
	return LDB_SUCCESS;
}

static int commit_both(struct ldb_module *module)
{
	int ret = LDB_SUCCESS;

	prepare_store(module);
	ret = ldb_next_end_trans(module);
	return finish(ldb_module_get_private(module), ret, ret == LDB_SUCCESS);
}

/*
 * A death in any of these steps costs the store, so Ctrl-C waits until it is
 * done. None waits for a lock of stock's. SIGABRT is the watchdog's.
 */
static int run_to_its_end(int (*step)(struct ldb_module *module),
			  struct ldb_module *module)
{
	const struct fast_file *file = ldb_module_get_private(module);
	int ret = LDB_SUCCESS;
	sigset_t held;
	sigset_t before;

	if (file->sync == NULL) {
		return step(module);
	}
	sigfillset(&held);
	sigdelset(&held, SIGABRT);
	sigdelset(&held, SIGBUS);
	sigdelset(&held, SIGSEGV);
	pthread_sigmask(SIG_BLOCK, &held, &before);
	ret = step(module);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return ret;
}

/* A write that stock has been given. It carries it out later, from a timer. */
struct flight {
	struct fast_file *file; /* NULL once it has landed */
	struct ldb_request *req;
};

static int on_written(struct ldb_request *down, struct ldb_reply *ares)
{
	struct flight *flight = down->context;

	if (flight->file != NULL && fast_reply_is_last(ares)) {
		flight->file->writes_in_flight--;
		flight->file = NULL;
	}
	return fast_forward_reply(flight->req, ares);
}

/* A child of the same write, or NULL. */
static struct ldb_request *copy_write(struct flight *flight)
{
	struct ldb_context *ldb = flight->file->session->ldb;
	struct ldb_request *req = flight->req;
	struct ldb_request *down = NULL;

	/* All four kinds are built alike, but for these two fields. */
	if (ldb_build_del_req(&down, ldb, flight, NULL, req->controls, flight,
			      on_written, req) != LDB_SUCCESS) {
		return NULL;
	}
	down->operation = req->operation;
	down->op = req->op;
	return down;
}

static int on_write(struct ldb_module *module, struct ldb_request *req)
{
	struct fast_file *file = acquire(module);
	struct ldb_request *down = NULL;
	struct flight *flight = NULL;

	if (fast_sync_is_behind(file)) {
		run_to_its_end(catch_up, module);
	}
	file->has_written = true;
	if (!fast_sync_touch(file, req)) {
		return ldb_next_request(module, req);
	}
	/* Without memory it never lands, which only stops the catching up. */
	file->writes_in_flight++;
	flight = talloc(req, struct flight);
	if (flight != NULL) {
		*flight = (struct flight){.file = file, .req = req};
		down = copy_write(flight);
	}
	return ldb_next_request(module, down != NULL ? down : req);
}

/* Stock cancels its transaction when it fails to prepare. */
static int on_prepare(struct ldb_module *module)
{
	int ret = LDB_SUCCESS;

	run_to_its_end(prepare_store, module);
	ret = ldb_next_prepare_commit(module);
	return ret == LDB_SUCCESS
		       ? ret
		       : finish(ldb_module_get_private(module), ret, false);
}

static int on_commit(struct ldb_module *module)
{
	return run_to_its_end(commit_both, module);
}

static int on_cancel(struct ldb_module *module)
{
	int ret = ldb_next_del_trans(module);

	return finish(ldb_module_get_private(module), ret, false);
}

const struct ldb_module_ops fast_index_sync_ops = {
	.name = "fast_index_sync",
	.add = on_write,
	.modify = on_write,
	.del = on_write,
	.rename = on_write,
	.start_transaction = on_start,
	.prepare_commit = on_prepare,
	.end_transaction = on_commit,
	.del_transaction = on_cancel,
};
