/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/store/env.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ldb-fast/fault/watchdog.h"
#include "ldb-fast/inject/inject.h"
#include "ldb-fast/shm/room.h"
#include "ldb-fast/shm/shared.h"
#include "ldb-fast/store/block.h"
#include "ldb-fast/store/header.h"

#define CHECKSUM_SIZE 8

/* LMDB takes the number of reader slots from the lock file's size. */
#define LOCK_FILE_SIZE 262144 /* 4,094 */

/* Where address space is short, a map is this and a quarter over its file. */
#define TIGHT_MARGIN ((size_t)2 << 20)

#define HEADER_PAGES 2
#define MARK_OFFSET 1024
#define SIZES_OFFSET (MARK_OFFSET + sizeof(uint64_t))
#define MARK_MAP_SIZE (SIZES_OFFSET + sizeof(struct fast_cache_sizes))

/* No two are a few flipped bits apart. */
#define MARK_IN_USE 0x45535546U
#define MARK_OVERSIZED 0x3a47c9b1U
#define MARK_RETIRED 0x5c9e27e8U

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
	off_t lock_size;
	const uint8_t *first_page; /* mapped, for the mark */
	struct fast_cache_sizes cache_sizes;
	size_t page_size;
	_Atomic uint64_t live_pages;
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

static uint32_t read_mark(const struct fast_env *env)
{
	fast_shared_fence();
	return atomic_load(
		(const _Atomic uint32_t *)(env->first_page + MARK_OFFSET));
}

static int write_mark(const struct fast_env *env, uint32_t mark)
{
	return pwrite(env->fd, &mark, sizeof(mark), MARK_OFFSET) < 0 ? errno
								     : 0;
}

static int check_mark(const struct fast_env *env)
{
	switch (read_mark(env)) {
	case MARK_OVERSIZED:
		return FAST_ENV_OVERSIZED;
	case MARK_RETIRED:
		return FAST_ENV_RETIRED;
	default:
		return 0;
	}
}

/* These two take one of LMDB's mutexes. */
static int begin(const struct fast_env *env, unsigned flags, MDB_txn **txn)
{
	return FAST_WATCHED(mdb_txn_begin(env->env, NULL, flags, txn));
}

static void free_dead_readers(const struct fast_env *env)
{
	FAST_WATCHED(mdb_reader_check(env->env, NULL));
}

static int open_trees(struct fast_env *env, bool create)
{
	unsigned flags = create ? MDB_CREATE : 0;
	MDB_dbi *trees = env->trees;
	MDB_txn *txn = NULL;
	int ret = begin(env, create ? 0 : MDB_RDONLY, &txn);

	if (ret != 0) {
		return ret;
	}
	ret = read_mark(env) == MARK_RETIRED ? FAST_ENV_RETIRED : 0;
	if (ret == 0) {
		ret = mdb_dbi_open(txn, tree_names[FAST_RECORDS],
				   flags | MDB_INTEGERKEY,
				   &trees[FAST_RECORDS]);
	}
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

static int map_first_page(struct fast_env *env)
{
	void *page =
		mmap(NULL, MARK_MAP_SIZE, PROT_READ, MAP_SHARED, env->fd, 0);
	MDB_stat tree;

	if (page == MAP_FAILED) {
		return errno;
	}
	env->first_page = page;
	mdb_env_stat(env->env, &tree);
	env->page_size = tree.ms_psize;
	return 0;
}

static int write_first_page(const struct fast_env *env,
			    const struct fast_cache_sizes *sizes)
{
	if (pwrite(env->fd, sizes, sizeof(*sizes), SIZES_OFFSET) < 0) {
		return errno;
	}
	return write_mark(env, MARK_IN_USE);
}

static int open_lmdb(struct fast_env *env, const char *path, size_t map_size,
		     const struct fast_env_options *options)
{
	struct stat st;
	int ret = mdb_env_create(&env->env);

	if (ret != 0) {
		return ret;
	}
	mdb_env_set_maxdbs(env->env, FAST_TREES);
	/* To LMDB, 0 would mean whatever the file says. */
	mdb_env_set_mapsize(env->env, FAST_MAX(map_size, 1));
	ret = mdb_env_open(env->env, path, OPEN_FLAGS, 0600);
	if (ret == 0) {
		mdb_env_get_fd(env->env, &env->fd);
		ret = map_first_page(env);
	}
	if (ret == 0 && options->create) {
		ret = write_first_page(env, &options->cache);
	}
	if (ret != 0) {
		return ret == ENOMEM ? FAST_ENV_UNMAPPABLE : ret;
	}
	memcpy(&env->cache_sizes, env->first_page + SIZES_OFFSET,
	       sizeof(env->cache_sizes));
	if (fstat(env->lock_fd, &st) == 0) {
		env->lock_size = st.st_size;
	}
	fcntl(env->fd, F_SETFD, FD_CLOEXEC);
	free_dead_readers(env);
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

	return fstat(env->lock_fd, &st) == 0 && st.st_size < env->lock_size;
}

static void close_env(struct fast_handle *handle)
{
	struct fast_env *env = (struct fast_env *)handle;

	/* Closing writes to the lock file, so a short one stays mapped. */
	if (!lock_is_short(env)) {
		discard(env->spare);
		mdb_env_close(env->env);
	}
	if (env->first_page != NULL) {
		munmap((void *)env->first_page, MARK_MAP_SIZE);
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
 * a lock file that has no memory behind it.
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
		return S_ISREG(st.st_mode) &&
				       st.st_uid == options->owner->uid &&
				       st.st_size >= reserve
			       ? 0
			       : MDB_INVALID;
	}
	fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0) {
		return errno;
	}
	ret = fast_owner_apply(fd, options->owner);
	if (ret == 0 && reserve > 0) {
		ret = fast_room_has(fd, (uint64_t)reserve, FAST_CLAIM_NEEDED)
			      ? posix_fallocate(fd, 0, reserve)
			      : ENOSPC;
	}
	close(fd);
	return ret;
}

/*
 * A process that is short of address space maps little more than the file. The
 * store is then built again when it outgrows that map.
 */
static int fit_map(const char *path, const struct fast_env_options *options,
		   size_t *map_size)
{
	struct stat st;

	if (fast_room_to_map(*map_size + 2 * options->spare)) {
		return 0;
	}
	if (!options->create && stat(path, &st) == 0) {
		const size_t size = (size_t)st.st_size;

		*map_size = FAST_MIN(*map_size, size + size / 4 + TIGHT_MARGIN);
	}
	return fast_room_to_map(*map_size + options->spare)
		       ? 0
		       : FAST_ENV_UNMAPPABLE;
}

static int open_env(const char *path, const void *argument,
		    struct fast_handle **out)
{
	const struct fast_env_options *options = argument;
	struct fast_env *env = NULL;
	char lock_path[PATH_MAX + 8];
	size_t map_size = options->limit;
	int ret = 0;

	(void)snprintf(lock_path, sizeof(lock_path), "%s-lock", path);
	ret = prepare_file(path, options, 0);
	if (ret == 0) {
		ret = prepare_file(lock_path, options, LOCK_FILE_SIZE);
	}
	if (ret == 0 && !options->create) {
		ret = fast_header_check(path, options->limit, &map_size);
	}
	ret = ret != 0 ? ret : fit_map(path, options, &map_size);
	if (ret != 0) {
		return ret;
	}
	env = calloc(1, sizeof(*env));
	if (env == NULL) {
		return ENOMEM;
	}
	env->lock_fd = open(lock_path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	ret = env->lock_fd == -1 ? errno
				 : open_lmdb(env, path, map_size, options);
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

struct fast_cache_sizes fast_env_cache_sizes(const struct fast_env *env)
{
	return env->cache_sizes;
}

uint64_t fast_env_size(const struct fast_env *env)
{
	struct stat st;

	return fstat(env->fd, &st) == 0 ? (uint64_t)st.st_size : 0;
}

void fast_env_usage(const struct fast_env *env, uint64_t *all, uint64_t *live)
{
	MDB_envinfo info;

	mdb_env_info(env->env, &info);
	*all = ((uint64_t)info.me_last_pgno + 1) * env->page_size;
	*live = env->live_pages * env->page_size;
}

static bool is_usable(const struct fast_env *env)
{
	return !env->cut_short &&
	       env->handle.fork_generation == fast_fork_generation();
}

/* A race may turn a retired store into an oversized one, also stopped. */
void fast_env_stop(struct fast_env *env, int error)
{
	if (is_usable(env) && read_mark(env) != MARK_RETIRED) {
		write_mark(env, error == FAST_ENV_OVERSIZED ? MARK_OVERSIZED
							    : MARK_RETIRED);
	}
}

/* A slot's line ends with the number of its snapshot, or else with a dash. */
static int stop_at_snapshot(const char *line, void *unused)
{
	const size_t length = strcspn(line, "\n");

	(void)unused;
	return length > 0 && isdigit((uint8_t)line[length - 1]) ? -1 : 0;
}

bool fast_env_reclaim(struct fast_env *env)
{
	const off_t kept = (off_t)(HEADER_PAGES * env->page_size);

	if (!is_usable(env) || read_mark(env) != MARK_RETIRED) {
		return false;
	}
	free_dead_readers(env);
	if (mdb_reader_list(env->env, stop_at_snapshot, NULL) != 0) {
		return false;
	}
	fallocate(env->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, kept,
		  (off_t)fast_env_size(env));
	return true;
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

/* Opening a cursor reads a page, so the mark is checked first. */
static int open_cursors(struct fast_txn *txn)
{
	int ret = check_mark(txn->env);

	for (int i = 0; i < FAST_TREES && ret == 0; i++) {
		ret = txn->cursors[i] != NULL
			      ? mdb_cursor_renew(txn->txn, txn->cursors[i])
			      : mdb_cursor_open(txn->txn, txn->env->trees[i],
						&txn->cursors[i]);
	}
	return ret;
}

static int begin_reading(struct fast_env *env, struct fast_txn **out)
{
	struct fast_txn *txn = atomic_exchange(&env->spare, NULL);
	int ret = 0;

	if (txn != NULL) {
		ret = mdb_txn_renew(txn->txn);
	} else {
		txn = calloc(1, sizeof(*txn));
		if (txn == NULL) {
			return ENOMEM;
		}
		txn->env = env;
		ret = begin(env, MDB_RDONLY, &txn->txn);
	}
	if (ret == 0) {
		ret = open_cursors(txn);
	}
	if (ret != 0) {
		discard(txn);
		return ret;
	}
	*out = txn;
	return 0;
}

static int begin_writing(struct fast_env *env, struct fast_txn **out)
{
	struct fast_txn *txn = calloc(1, sizeof(*txn));
	int ret = 0;

	if (txn == NULL) {
		return ENOMEM;
	}
	/* Waiting for a writer in this process could wait for ever. */
	if (atomic_exchange(&env->writing, true)) {
		free(txn);
		return EBUSY;
	}
	txn->env = env;
	txn->writable = true;
	/* A killed reader's snapshot would keep free pages from reuse. */
	if (env->writes++ % 32 == 0) {
		free_dead_readers(env);
	}
	ret = begin(env, 0, &txn->txn);
	if (ret == 0) {
		ret = begin_reading(env, &txn->reader);
	}
	if (ret == 0) {
		ret = open_cursors(txn);
	}
	if (ret != 0) {
		fast_txn_end(txn);
		return ret;
	}
	*out = txn;
	return 0;
}

int fast_txn_begin(struct fast_env *env, bool writable, struct fast_txn **out)
{
	int ret = 0;

	*out = NULL;
	if (env->cut_short) {
		return MDB_CORRUPTED;
	}
	ret = writable ? begin_writing(env, out) : begin_reading(env, out);
	if (ret == MDB_MAP_RESIZED) {
		fast_env_stop(env, FAST_ENV_OVERSIZED);
		ret = check_mark(env);
	}
	return ret;
}

static void count_live_pages(const struct fast_txn *txn)
{
	uint64_t pages = 0;

	for (int i = 0; i < FAST_TREES; i++) {
		MDB_stat tree = {0};

		mdb_stat(txn->txn, txn->env->trees[i], &tree);
		pages += tree.ms_branch_pages + tree.ms_leaf_pages +
			 tree.ms_overflow_pages;
	}
	txn->env->live_pages = pages;
}

static void end_reading(struct fast_txn *txn)
{
	if (txn != NULL && txn->error == 0) {
		mdb_txn_reset(txn->txn);
		txn = atomic_exchange(&txn->env->spare, txn);
	}
	discard(txn);
}

static void end(struct fast_txn *txn)
{
	struct fast_txn *reader = txn->writable ? txn->reader : txn;

	if (txn->writable) {
		discard(txn);
	}
	end_reading(reader);
}

/*
 * Only the growth that new data needs is known before the commit. Copies of
 * changed pages can add to it, and then the store is stopped afterwards.
 */
static int commit_in_room(struct fast_txn *txn)
{
	struct fast_env *env = txn->env;
	uint64_t before = 0;
	uint64_t after = 0;
	uint64_t live = 0;
	int ret = 0;

	count_live_pages(txn);
	fast_env_usage(env, &before, &live);
	if (live > before &&
	    !fast_room_has(env->fd, live - before, FAST_CLAIM_NEEDED)) {
		return ENOSPC;
	}
	ret = mdb_txn_commit(txn->txn);
	txn->txn = NULL;
	fast_env_usage(env, &after, &live);
	if (after > before && !fast_room_has(env->fd, 0, FAST_CLAIM_NEEDED)) {
		fast_env_stop(env, FAST_ENV_OVERSIZED);
		return ENOSPC;
	}
	/* LMDB's error for a short write, which on tmpfs has one cause. */
	return ret == EIO ? ENOSPC : ret;
}

int fast_txn_commit(struct fast_txn *txn)
{
	int ret = fast_inject(FAST_INJECT_WRITE) ? ENOSPC : txn->error;

	ret = ret != 0 ? ret : commit_in_room(txn);
	end(txn);
	return ret;
}

void fast_txn_end(struct fast_txn *txn)
{
	if (txn == NULL ||
	    txn->env->handle.fork_generation != fast_fork_generation()) {
		return;
	}
	end(txn);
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
		ret = mdb_cursor_put(txn->cursors[tree], &name, &room,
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
