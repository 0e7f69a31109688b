/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/env.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ldb-fast/fault/guard.h"
#include "ldb-fast/fault/inject.h"
#include "ldb-fast/fault/mutexes.h"
#include "ldb-fast/store/block.h"
#include "ldb-fast/store/page.h"

#define CHECKSUM_SIZE 8
#define MAX_READERS 1022
#define LOCK_FILE_SIZE 65536 /* LMDB's table for that many readers */
#define OPEN_FLAGS (MDB_NOSUBDIR | MDB_NOTLS | MDB_NOSYNC)

struct fast_env {
	struct fast_handle handle;
	MDB_env *env;
	MDB_dbi trees[FAST_TREES];
	struct fast_txn *_Atomic spare; /* a reset reader, cheap to renew */
	atomic_bool writing;
	unsigned writes;
	struct fast_pages pages;
};

struct whole_txn {
	struct fast_txn txn;
	struct fast_pages pages;
};

static const char *const tree_names[FAST_TREES] = {"records", "postings"};

/* The arguments and the result of one guarded call. */
struct call {
	struct fast_env *env;
	struct fast_txn *txn;
	const char *path;
	const struct fast_env_options *options;
	enum fast_tree tree;
	MDB_cursor_op op;
	MDB_val key;
	MDB_val value;
	int ret;
};

static struct fast_pages *pages_of(struct fast_txn *txn)
{
	return &((struct whole_txn *)txn)->pages;
}

static int guarded(void (*fn)(void *), struct call *call)
{
	const void *mutexes = fast_mutexes_mark();

	if (fast_guard_run(fn, call)) {
		return call->ret;
	}
	fast_mutexes_release(mutexes);
	return MDB_CORRUPTED;
}

static void on_assert(MDB_env *env, const char *message)
{
	(void)env;
	(void)message;
	fast_guard_escape();
}

static int compare_bounds(const MDB_val *a, const MDB_val *b)
{
	struct fast_posting x =
		fast_bound_read(fast_val(a->mv_data, a->mv_size));
	struct fast_posting y =
		fast_bound_read(fast_val(b->mv_data, b->mv_size));

	return fast_posting_compare(&x, &y);
}

static uint64_t checksum(MDB_val key, const void *payload, size_t len)
{
	return fast_hash(payload, len, fast_hash(key.mv_data, key.mv_size, 0));
}

static int open_trees(struct fast_env *env, bool create)
{
	unsigned flags = create ? MDB_CREATE : 0;
	MDB_dbi *trees = env->trees;
	MDB_txn *txn = NULL;
	int ret = mdb_txn_begin(env->env, NULL, create ? 0 : MDB_RDONLY, &txn);

	if (ret != 0) {
		return ret;
	}
	ret = mdb_dbi_open(txn, tree_names[FAST_RECORDS],
			   flags | MDB_INTEGERKEY, &trees[FAST_RECORDS]);
	if (ret == 0) {
		ret = mdb_dbi_open(txn, tree_names[FAST_POSTINGS], flags,
				   &trees[FAST_POSTINGS]);
	}
	if (ret == 0) {
		ret = mdb_set_compare(txn, trees[FAST_POSTINGS],
				      compare_bounds);
	}
	if (ret != 0) {
		mdb_txn_abort(txn);
		return ret;
	}
	return mdb_txn_commit(txn);
}

static int find_pages(struct fast_env *env, int fd, size_t limit)
{
	MDB_txn *txn = NULL;
	MDB_envinfo info;
	struct stat st;
	int ret = mdb_env_info(env->env, &info);

	/* LMDB maps past the limit if the header says that so much is in use.
	 */
	if (ret == 0 && info.me_mapsize > limit && fstat(fd, &st) == 0 &&
	    info.me_mapsize / 2 > (size_t)st.st_size) {
		ret = MDB_CORRUPTED;
	}
	if (ret == 0) {
		ret = mdb_txn_begin(env->env, NULL, MDB_RDONLY, &txn);
	}
	if (ret == 0) {
		ret = fast_pages_open(&env->pages, txn);
		mdb_txn_abort(txn);
	}
	return ret;
}

static bool could_map(size_t size)
{
	void *map = mmap(NULL, size, PROT_NONE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return map != MAP_FAILED && munmap(map, size) == 0;
}

static void open_call(void *arg)
{
	struct call *call = arg;
	MDB_env *env = call->env->env;
	int fd = -1;

	mdb_env_set_assert(env, on_assert);
	mdb_env_set_maxdbs(env, FAST_TREES);
	mdb_env_set_maxreaders(env, MAX_READERS);
	/* To LMDB, 0 would mean whatever the file says. */
	mdb_env_set_mapsize(env, FAST_MAX(call->options->limit, 1));
	call->ret = mdb_env_open(env, call->path, OPEN_FLAGS, 0600);
	/* If the limit fits, then it is the header that asked for too much. */
	if (call->ret == ENOMEM && could_map(call->options->limit)) {
		call->ret = MDB_CORRUPTED;
	}
	if (call->ret == 0) {
		mdb_env_get_fd(env, &fd);
		fcntl(fd, F_SETFD, FD_CLOEXEC);
		mdb_reader_check(env, NULL);
		call->ret = open_trees(call->env, call->options->create);
	}
	if (call->ret == 0) {
		call->ret = find_pages(call->env, fd, call->options->limit);
	}
}

static void abort_call(void *arg)
{
	struct fast_txn *txn = ((struct call *)arg)->txn;

	/* A writer's cursors end with it. */
	for (int i = 0; i < FAST_TREES && !txn->writable; i++) {
		mdb_cursor_close(txn->cursors[i]);
	}
	mdb_txn_abort(txn->txn);
}

static void discard(struct fast_txn *txn)
{
	struct call call = {.txn = txn};

	if (txn == NULL) {
		return;
	}
	guarded(abort_call, &call);
	fast_pages_close(pages_of(txn));
	if (txn->writable) {
		txn->env->writing = false;
	}
	free(txn);
}

static void close_call(void *arg)
{
	mdb_env_close(((struct call *)arg)->env->env);
}

static void close_env(struct fast_handle *handle)
{
	struct call call = {.env = (struct fast_env *)handle};

	discard(call.env->spare);
	guarded(close_call, &call);
	free(call.env);
}

/*
 * LMDB would make missing files itself, with the wrong owner, and would map
 * a lock file that has no disk space behind it.
 */
static int prepare_file(const char *path,
			const struct fast_env_options *options, off_t reserve)
{
	struct stat st;
	int fd = -1;
	int ret = 0;

	if (!options->create) {
		if (lstat(path, &st) != 0) {
			return errno;
		}
		return S_ISREG(st.st_mode) && st.st_size > 0 ? 0 : MDB_INVALID;
	}
	fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0) {
		return errno;
	}
	ret = fast_owner_apply(fd, options->owner);
	if (ret == 0 && reserve > 0) {
		ret = posix_fallocate(fd, 0, reserve);
	}
	close(fd);
	return ret;
}

static int open_env(const char *path, const void *options,
		    struct fast_handle **out)
{
	struct call call = {.path = path, .options = options};
	char lock_path[PATH_MAX + 8];
	int ret = 0;

	(void)snprintf(lock_path, sizeof(lock_path), "%s-lock", path);
	ret = prepare_file(path, options, 0);
	if (ret == 0) {
		ret = prepare_file(lock_path, options, LOCK_FILE_SIZE);
	}
	if (ret != 0) {
		return ret;
	}
	call.env = calloc(1, sizeof(*call.env));
	if (call.env == NULL) {
		return ENOMEM;
	}
	ret = mdb_env_create(&call.env->env);
	if (ret == 0) {
		ret = guarded(open_call, &call);
	}
	if (ret != 0) {
		close_env(&call.env->handle);
		return ret;
	}
	call.env->handle.close = close_env;
	*out = &call.env->handle;
	return 0;
}

int fast_env_open(const char *path, const struct fast_env_options *options,
		  struct fast_env **env)
{
	struct fast_handle *handle = NULL;
	int ret = fast_registry_get(path, open_env, options, &handle);

	*env = (struct fast_env *)handle;
	return ret;
}

void fast_env_close(struct fast_env *env, bool obsolete)
{
	fast_registry_put((struct fast_handle *)env, obsolete);
}

uint64_t fast_env_size(const struct fast_env *env)
{
	struct stat st;

	return stat(env->handle.path, &st) == 0 ? (uint64_t)st.st_size : 0;
}

bool fast_env_is_damage(int error)
{
	return (error < 0 && error != MDB_READERS_FULL &&
		error != MDB_MAP_FULL) ||
	       error == EINVAL || error == EIO;
}

static void renew_call(void *arg)
{
	struct call *call = arg;
	struct fast_txn *txn = call->txn;

	call->ret = mdb_txn_renew(txn->txn);
	for (int i = 0; i < FAST_TREES && call->ret == 0; i++) {
		call->ret = mdb_cursor_renew(txn->txn, txn->cursors[i]);
	}
	if (call->ret == 0) {
		call->ret = fast_pages_begin_read(pages_of(txn), txn->txn);
	}
}

static void begin_call(void *arg)
{
	struct call *call = arg;
	struct fast_txn *txn = call->txn;
	struct fast_env *env = txn->env;
	struct fast_pages *pages = pages_of(txn);

	*pages = env->pages;
	/* A killed reader's snapshot would keep free pages from reuse. */
	if (txn->writable && env->writes++ % 32 == 0) {
		mdb_reader_check(env->env, NULL);
	}
	/* Reads both headers, so that a fault comes before the lock is held. */
	if (txn->writable) {
		MDB_envinfo info;

		mdb_env_info(env->env, &info);
	}
	call->ret = mdb_txn_begin(env->env, NULL,
				  txn->writable ? 0 : MDB_RDONLY, &txn->txn);
	if (call->ret == 0) {
		call->ret = txn->writable
				    ? fast_pages_begin_write(pages, txn->txn,
							     tree_names)
				    : fast_pages_begin_read(pages, txn->txn);
	}
	for (int i = 0; i < FAST_TREES && call->ret == 0; i++) {
		call->ret = mdb_cursor_open(txn->txn, env->trees[i],
					    &txn->cursors[i]);
	}
}

int fast_txn_begin(struct fast_env *env, bool writable, struct fast_txn **txn)
{
	struct call call = {
		.txn = writable ? NULL : atomic_exchange(&env->spare, NULL)};
	int ret = 0;

	*txn = NULL;
	if (call.txn == NULL) {
		struct whole_txn *whole = calloc(1, sizeof(*whole));

		call.txn = (struct fast_txn *)whole;
		if (call.txn == NULL) {
			return ENOMEM;
		}
		/* Waiting for a writer in this process could wait for ever. */
		if (writable && atomic_exchange(&env->writing, true)) {
			free(call.txn);
			return EBUSY;
		}
		call.txn->env = env;
		call.txn->writable = writable;
	}
	ret = guarded(call.txn->txn == NULL ? begin_call : renew_call, &call);
	if (ret != 0) {
		discard(call.txn);
		return ret;
	}
	*txn = call.txn;
	return 0;
}

static void commit_call(void *arg)
{
	struct call *call = arg;

	call->ret = mdb_txn_commit(call->txn->txn);
	call->txn->txn = NULL;
}

int fast_txn_commit(struct fast_txn *txn)
{
	struct call call = {.txn = txn};
	int ret = fast_inject(FAST_INJECT_WRITE) ? ENOSPC : txn->error;

	if (ret == 0) {
		ret = guarded(commit_call, &call);
	}
	discard(txn);
	return ret;
}

static void reset_call(void *arg)
{
	mdb_txn_reset(((struct call *)arg)->txn->txn);
}

void fast_txn_end(struct fast_txn *txn)
{
	struct call call = {.txn = txn};

	if (txn == NULL || txn->env->handle.birth != fast_process_birth()) {
		return;
	}
	if (!txn->writable && txn->error == 0 &&
	    guarded(reset_call, &call) == 0) {
		txn = atomic_exchange(&txn->env->spare, txn);
	}
	discard(txn);
}

bool fast_txn_fail(struct fast_txn *txn, int error)
{
	if (txn->error == 0) {
		txn->error = error;
	}
	return false;
}

static void get_call(void *arg)
{
	struct call *call = arg;
	const uint8_t *value = NULL;

	call->ret = mdb_cursor_get(call->txn->cursors[call->tree], &call->key,
				   &call->value, call->op);
	if (call->ret != 0) {
		return;
	}
	value = call->value.mv_data;
	if (call->value.mv_size < CHECKSUM_SIZE ||
	    !fast_pages_hold(pages_of(call->txn), value, call->txn->writable) ||
	    fast_load64(value) !=
		    checksum(call->key, value + CHECKSUM_SIZE,
			     call->value.mv_size - CHECKSUM_SIZE)) {
		call->ret = MDB_CORRUPTED;
	}
}

bool fast_txn_get(struct fast_txn *txn, enum fast_tree tree, MDB_cursor_op op,
		  struct ldb_val *key, struct ldb_val *payload)
{
	struct call call = {
		.txn = txn,
		.tree = tree,
		.op = op,
		.key = {.mv_size = key->length, .mv_data = key->data},
	};
	int ret = txn->error != 0 ? txn->error : guarded(get_call, &call);

	if (ret != 0) {
		return ret == MDB_NOTFOUND ? false : fast_txn_fail(txn, ret);
	}
	*key = fast_val(call.key.mv_data, call.key.mv_size);
	*payload = fast_val((uint8_t *)call.value.mv_data + CHECKSUM_SIZE,
			    call.value.mv_size - CHECKSUM_SIZE);
	return true;
}

static bool pages_are_sound(struct call *call, bool deleting)
{
	struct fast_env *env = call->txn->env;

	call->ret = fast_pages_check(pages_of(call->txn), call->txn->txn,
				     call->tree, env->trees[call->tree],
				     &call->key, deleting);
	return call->ret == 0;
}

static void put_call(void *arg)
{
	struct call *call = arg;
	MDB_val payload = call->value;
	MDB_val room = {.mv_size = CHECKSUM_SIZE + payload.mv_size};
	uint64_t sum = checksum(call->key, payload.mv_data, payload.mv_size);

	if (!pages_are_sound(call, false)) {
		return;
	}
	/* Not through the cursor, which might stay on a page not checked. */
	call->ret = mdb_put(call->txn->txn, call->txn->env->trees[call->tree],
			    &call->key, &room, MDB_RESERVE);
	if (call->ret == 0) {
		fast_put(fast_put64(room.mv_data, sum), payload.mv_data,
			 payload.mv_size);
	}
}

static void delete_call(void *arg)
{
	struct call *call = arg;

	if (pages_are_sound(call, true)) {
		call->ret = mdb_del(call->txn->txn,
				    call->txn->env->trees[call->tree],
				    &call->key, NULL);
	}
}

static bool write_with(void (*fn)(void *), struct fast_txn *txn,
		       enum fast_tree tree, struct ldb_val key,
		       struct ldb_val payload)
{
	struct call call = {
		.txn = txn,
		.tree = tree,
		.key = {.mv_size = key.length, .mv_data = key.data},
		.value = {.mv_size = payload.length, .mv_data = payload.data},
	};
	int ret = fast_inject(FAST_INJECT_WRITE) ? ENOSPC : txn->error;

	if (ret == 0) {
		ret = guarded(fn, &call);
	}
	return ret == 0 || fast_txn_fail(txn, ret);
}

bool fast_txn_put(struct fast_txn *txn, enum fast_tree tree, struct ldb_val key,
		  struct ldb_val payload)
{
	return write_with(put_call, txn, tree, key, payload);
}

bool fast_txn_delete(struct fast_txn *txn, enum fast_tree tree,
		     struct ldb_val key)
{
	return write_with(delete_call, txn, tree, key, fast_val(NULL, 0));
}
