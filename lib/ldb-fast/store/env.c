/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/env.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ldb-fast/inject/inject.h"
#include "ldb-fast/store/block.h"
#include "ldb-fast/store/header.h"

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
	int fd;	     /* LMDB's */
	int lock_fd; /* O_PATH, as closing any other would drop LMDB's locks */
	off_t size;  /* the largest seen: LMDB never shrinks its file */
	atomic_bool cut_short;
	struct fast_catalogue *catalogue;
};

static const char *const tree_names[FAST_TREES] = {"records", "postings"};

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

static int open_lmdb(struct fast_env *env, const char *path,
		     const struct fast_env_options *options)
{
	int ret = mdb_env_create(&env->env);

	if (ret != 0) {
		return ret;
	}
	mdb_env_set_maxdbs(env->env, FAST_TREES);
	mdb_env_set_maxreaders(env->env, MAX_READERS);
	/* To LMDB, 0 would mean whatever the file says. */
	mdb_env_set_mapsize(env->env, FAST_MAX(options->limit, 1));
	ret = mdb_env_open(env->env, path, OPEN_FLAGS, 0600);
	if (ret != 0) {
		return ret;
	}
	mdb_env_get_fd(env->env, &env->fd);
	fcntl(env->fd, F_SETFD, FD_CLOEXEC);
	mdb_reader_check(env->env, NULL);
	return open_trees(env, options->create);
}

static void discard(struct fast_txn *txn)
{
	if (txn == NULL) {
		return;
	}
	/* A writer's cursors end with it. */
	for (int i = 0; i < FAST_TREES && !txn->writable; i++) {
		mdb_cursor_close(txn->cursors[i]);
	}
	mdb_txn_abort(txn->txn);
	if (txn->writable) {
		txn->env->writing = false;
	}
	free(txn);
}

static bool lock_is_short(const struct fast_env *env)
{
	struct stat st;

	return fstat(env->lock_fd, &st) == 0 && st.st_size < LOCK_FILE_SIZE;
}

static void close_env(struct fast_handle *handle)
{
	struct fast_env *env = (struct fast_env *)handle;

	/* Closing writes to the lock file, so a short one stays mapped. */
	if (!lock_is_short(env)) {
		discard(env->spare);
		mdb_env_close(env->env);
	}
	if (env->lock_fd != -1) {
		close(env->lock_fd);
	}
	talloc_free(env->catalogue);
	free(env);
}

static void check_env(struct fast_handle *handle)
{
	struct fast_env *env = (struct fast_env *)handle;
	struct stat st;

	if (fstat(env->fd, &st) != 0) {
		return;
	}
	if (st.st_size < env->size || lock_is_short(env)) {
		env->cut_short = true;
	}
	env->size = st.st_size;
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
		return S_ISREG(st.st_mode) && st.st_size >= reserve
			       ? 0
			       : MDB_INVALID;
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

static int open_env(const char *path, const void *argument,
		    struct fast_handle **out)
{
	const struct fast_env_options *options = argument;
	struct fast_env *env = NULL;
	char lock_path[PATH_MAX + 8];
	int ret = 0;

	(void)snprintf(lock_path, sizeof(lock_path), "%s-lock", path);
	ret = prepare_file(path, options, 0);
	if (ret == 0) {
		ret = prepare_file(lock_path, options, LOCK_FILE_SIZE);
	}
	if (ret == 0 && !options->create) {
		ret = fast_header_check(path, options->limit);
	}
	if (ret != 0) {
		return ret;
	}
	env = calloc(1, sizeof(*env));
	if (env == NULL) {
		return ENOMEM;
	}
	env->lock_fd = open(lock_path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	ret = env->lock_fd == -1 ? errno : open_lmdb(env, path, options);
	if (ret != 0) {
		close_env(&env->handle);
		return ret;
	}
	check_env(&env->handle);
	env->handle.close = close_env;
	env->handle.check = check_env;
	*out = &env->handle;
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

struct fast_catalogue **fast_env_catalogue(struct fast_env *env)
{
	return &env->catalogue;
}

uint64_t fast_env_size(const struct fast_env *env)
{
	struct stat st;

	return fstat(env->fd, &st) == 0 ? (uint64_t)st.st_size : 0;
}

bool fast_env_is_gone(const struct fast_env *env)
{
	return fast_path_is_gone(env->handle.path);
}

bool fast_env_is_damage(int error)
{
	return (error < 0 && error != MDB_READERS_FULL &&
		error != MDB_MAP_FULL) ||
	       error == EINVAL || error == EIO;
}

static int renew(struct fast_txn *txn)
{
	int ret = mdb_txn_renew(txn->txn);

	for (int i = 0; i < FAST_TREES && ret == 0; i++) {
		ret = mdb_cursor_renew(txn->txn, txn->cursors[i]);
	}
	return ret;
}

static int begin(struct fast_txn *txn)
{
	struct fast_env *env = txn->env;
	int ret = 0;

	/* A killed reader's snapshot would keep free pages from reuse. */
	if (txn->writable && env->writes++ % 32 == 0) {
		mdb_reader_check(env->env, NULL);
	}
	ret = mdb_txn_begin(env->env, NULL, txn->writable ? 0 : MDB_RDONLY,
			    &txn->txn);
	for (int i = 0; i < FAST_TREES && ret == 0; i++) {
		ret = mdb_cursor_open(txn->txn, env->trees[i],
				      &txn->cursors[i]);
	}
	return ret;
}

int fast_txn_begin(struct fast_env *env, bool writable, struct fast_txn **out)
{
	struct fast_txn *txn = NULL;
	int ret = 0;

	*out = NULL;
	if (env->cut_short) {
		return MDB_CORRUPTED;
	}
	if (!writable) {
		txn = atomic_exchange(&env->spare, NULL);
	}
	if (txn == NULL) {
		txn = calloc(1, sizeof(*txn));
		if (txn == NULL) {
			return ENOMEM;
		}
		/* Waiting for a writer in this process could wait for ever. */
		if (writable && atomic_exchange(&env->writing, true)) {
			free(txn);
			return EBUSY;
		}
		txn->env = env;
		txn->writable = writable;
	}
	ret = txn->txn == NULL ? begin(txn) : renew(txn);
	if (ret != 0) {
		discard(txn);
		return ret;
	}
	*out = txn;
	return 0;
}

int fast_txn_commit(struct fast_txn *txn)
{
	int ret = fast_inject(FAST_INJECT_WRITE) ? ENOSPC : txn->error;

	if (ret == 0) {
		ret = mdb_txn_commit(txn->txn);
		txn->txn = NULL;
	}
	discard(txn);
	return ret;
}

void fast_txn_end(struct fast_txn *txn)
{
	if (txn == NULL ||
	    txn->env->handle.fork_generation != fast_fork_generation()) {
		return;
	}
	if (!txn->writable && txn->error == 0) {
		mdb_txn_reset(txn->txn);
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

static MDB_val to_lmdb(struct ldb_val value)
{
	return (MDB_val){.mv_size = value.length, .mv_data = value.data};
}

bool fast_txn_get(struct fast_txn *txn, enum fast_tree tree, MDB_cursor_op op,
		  struct ldb_val *key, struct ldb_val *payload)
{
	MDB_val found = to_lmdb(*key);
	struct ldb_val rest = {0};
	MDB_val value = {0};
	int ret = txn->error;

	if (ret == 0) {
		ret = mdb_cursor_get(txn->cursors[tree], &found, &value, op);
	}
	if (ret != 0) {
		return ret == MDB_NOTFOUND ? false : fast_txn_fail(txn, ret);
	}
	if (value.mv_size < CHECKSUM_SIZE) {
		return fast_txn_fail(txn, MDB_CORRUPTED);
	}
	rest = fast_val((uint8_t *)value.mv_data + CHECKSUM_SIZE,
			value.mv_size - CHECKSUM_SIZE);
	if (fast_load64(value.mv_data) !=
	    checksum(found, rest.data, rest.length)) {
		return fast_txn_fail(txn, MDB_CORRUPTED);
	}
	*key = fast_val(found.mv_data, found.mv_size);
	*payload = rest;
	return true;
}

bool fast_txn_put(struct fast_txn *txn, enum fast_tree tree, struct ldb_val key,
		  struct ldb_val payload)
{
	MDB_val name = to_lmdb(key);
	MDB_val room = {.mv_size = CHECKSUM_SIZE + payload.length};
	const uint64_t sum = checksum(name, payload.data, payload.length);
	int ret = fast_inject(FAST_INJECT_WRITE) ? ENOSPC : txn->error;

	if (ret == 0) {
		ret = mdb_put(txn->txn, txn->env->trees[tree], &name, &room,
			      MDB_RESERVE);
	}
	if (ret != 0) {
		return fast_txn_fail(txn, ret);
	}
	fast_put(fast_put64(room.mv_data, sum), payload.data, payload.length);
	return true;
}

bool fast_txn_delete(struct fast_txn *txn, enum fast_tree tree,
		     struct ldb_val key)
{
	MDB_val name = to_lmdb(key);
	int ret = fast_inject(FAST_INJECT_WRITE) ? ENOSPC : txn->error;

	if (ret == 0) {
		ret = mdb_del(txn->txn, txn->env->trees[tree], &name, NULL);
	}
	return ret == 0 || fast_txn_fail(txn, ret);
}
