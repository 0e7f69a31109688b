/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * A step of a tdb is one hash chain. Their number is fixed, so they grow with
 * the file, and to fetch an entry by its key walks its chain again. That is
 * done only for the order of the keys: the chains then just list them. An mdb
 * is always listed first, and a step is one key.
 */
#include "ldb-fast/stock/walk.h"

#include <stdlib.h>

/* Of the progress shown, where a tdb's keys are listed. */
#define LISTING_SHARE 0.1

/* With more in each chain, fetching by key takes longer than all the rest. */
#define CHAIN_BYTES_MAX ((size_t)48 << 10)

/* The entries of one chain, in its order. */
struct chain {
	struct ldb_context *ldb;
	struct ldb_message **entries; /* and their talloc parent */
	unsigned count;
	bool failed;
};

static bool starts_with(struct ldb_val key, const char *prefix)
{
	size_t len = strlen(prefix);

	return key.length > len && memcmp(key.data, prefix, len) == 0;
}

static bool is_entry(struct ldb_val key)
{
	return starts_with(key, "GUID=") ||
	       (starts_with(key, "DN=") && key.data[3] != '@');
}

static bool add_entry(struct chain *chain, struct ldb_val packed)
{
	struct ldb_message **entries = talloc_realloc(
		NULL, chain->entries, struct ldb_message *, chain->count + 1);
	struct ldb_message *msg = NULL;

	if (entries == NULL) {
		return false;
	}
	chain->entries = entries;
	msg = ldb_msg_new(entries);
	if (msg == NULL) {
		return false;
	}
	entries[chain->count++] = msg;
	packed.data = talloc_memdup(msg, packed.data, packed.length);
	/* The oldest pack format keeps no DN. */
	return packed.data != NULL &&
	       ldb_unpack_data_flags(chain->ldb, &packed, msg,
				     FAST_UNPACK_FLAGS) == 0 &&
	       msg->dn != NULL;
}

static int add_record(struct tdb_context *tdb, TDB_DATA key, TDB_DATA data,
		      void *argument)
{
	struct chain *chain = argument;

	(void)tdb;
	chain->failed = is_entry(fast_val(key.dptr, key.dsize)) &&
			!add_entry(chain, fast_val(data.dptr, data.dsize));
	return chain->failed;
}

/* fn may search, so it is called only once tdb has left the chain. */
static int read_chain(struct fast_walk *walk, fast_entry_fn fn, void *data)
{
	struct chain chain = {.ldb = walk->backend->ldb};
	bool ok = tdb_traverse_chain(walk->backend->tdb, walk->traversed++,
				     add_record, &chain) >= 0 &&
		  !chain.failed;

	for (unsigned i = 0; ok && i < chain.count; i++) {
		ok = fn(data, chain.entries[i]);
	}
	talloc_free(chain.entries);
	return ok ? LDB_SUCCESS : LDB_ERR_OPERATIONS_ERROR;
}

static int list_record(struct tdb_context *tdb, TDB_DATA key, TDB_DATA data,
		       void *argument)
{
	struct fast_walk *walk = argument;

	walk->failed =
		is_entry(fast_val(key.dptr, key.dsize)) &&
		fast_table_add(&walk->keys, key.dptr, key.dsize, 0) == NULL;
	return walk->failed;
}

static int list_chain(struct fast_walk *walk)
{
	const bool ok =
		tdb_traverse_chain(walk->backend->tdb, walk->traversed++,
				   list_record, walk) >= 0 &&
		!walk->failed;

	return ok ? LDB_SUCCESS : LDB_ERR_OPERATIONS_ERROR;
}

static int compare_keys(const void *left, const void *right)
{
	const struct fast_item *a = *(const struct fast_item *const *)left;
	const struct fast_item *b = *(const struct fast_item *const *)right;

	return fast_compare(a->key, a->key_len, b->key, b->key_len);
}

static bool sort_keys(struct fast_walk *walk)
{
	const size_t size = sizeof(const struct fast_item *);
	size_t count = 0;

	walk->sorted = calloc(walk->keys.count, size);
	if (walk->sorted == NULL) {
		return false;
	}
	for (const struct fast_item *at = walk->keys.first; at != NULL;
	     at = at->next) {
		walk->sorted[count++] = at;
	}
	qsort(walk->sorted, count, size, compare_keys);
	return true;
}

static int fetch_next(struct fast_walk *walk, fast_entry_fn fn, void *data)
{
	const struct fast_item *item = NULL;

	if (walk->sorted == NULL && !sort_keys(walk)) {
		return LDB_ERR_OPERATIONS_ERROR;
	}
	item = walk->sorted[walk->fetched++];
	return fast_backend_visit(walk->backend,
				  fast_val(item->key, item->key_len), fn, data);
}

static int list_reply(struct ldb_request *req, struct ldb_reply *ares)
{
	struct fast_walk *walk = req->context;
	int ret = ares == NULL ? LDB_ERR_OPERATIONS_ERROR : ares->error;
	bool more = ret == LDB_SUCCESS && ares->type == LDB_REPLY_ENTRY;

	if (more) {
		struct ldb_val key =
			fast_backend_key(ares, walk->backend, ares->message);

		if (key.data == NULL ||
		    (is_entry(key) && fast_table_add(&walk->keys, key.data,
						     key.length, 0) == NULL)) {
			ret = LDB_ERR_OPERATIONS_ERROR;
		}
	}
	talloc_free(ares);
	return more && ret == LDB_SUCCESS ? ret : ldb_request_done(req, ret);
}

static int list_mdb(struct fast_walk *walk)
{
	struct ldb_module *module = walk->backend->module;
	struct ldb_request *req = NULL;
	int ret = ldb_build_search_req(&req, walk->backend->ldb, NULL, NULL,
				       LDB_SCOPE_SUBTREE, "(dn=*)", NULL, NULL,
				       walk, list_reply, NULL);

	if (ret == LDB_SUCCESS) {
		req->timeout = INT32_MAX / 16;
		ret = ldb_module_get_ops(module)->search(module, req);
	}
	if (ret == LDB_SUCCESS) {
		ret = ldb_wait(req->handle, LDB_WAIT_ALL);
	}
	talloc_free(req);
	return ret;
}

int fast_walk_start(struct fast_walk *walk, const struct fast_backend *backend,
		    enum fast_walk_order order)
{
	*walk = (struct fast_walk){.backend = backend, .order = order};
	if (backend->tdb == NULL) {
		return list_mdb(walk);
	}
	walk->chains = (uint32_t)tdb_hash_size(backend->tdb);
	if (tdb_map_size(backend->tdb) / walk->chains > CHAIN_BYTES_MAX) {
		walk->order = FAST_ANY_ORDER;
	}
	return LDB_SUCCESS;
}

double fast_walk_progress(const struct fast_walk *walk)
{
	const double share = walk->order == FAST_KEY_ORDER ? LISTING_SHARE : 1;

	if (fast_walk_at_end(walk)) {
		return 1;
	}
	if (walk->traversed < walk->chains) {
		return share * walk->traversed / walk->chains;
	}
	return LISTING_SHARE + (1 - LISTING_SHARE) * (double)walk->fetched /
				       (double)walk->keys.count;
}

int fast_walk_step(struct fast_walk *walk, fast_entry_fn fn, void *data)
{
	if (walk->traversed == walk->chains) {
		return fetch_next(walk, fn, data);
	}
	return walk->order == FAST_KEY_ORDER ? list_chain(walk)
					     : read_chain(walk, fn, data);
}

void fast_walk_free(struct fast_walk *walk)
{
	fast_table_free(&walk->keys);
	free(walk->sorted);
	walk->sorted = NULL;
}

int fast_walk_all(const struct fast_backend *backend, fast_entry_fn fn,
		  void *data)
{
	struct fast_walk walk;
	int ret = fast_walk_start(&walk, backend, FAST_ANY_ORDER);

	while (ret == LDB_SUCCESS && !fast_walk_at_end(&walk)) {
		ret = fast_walk_step(&walk, fn, data);
	}
	fast_walk_free(&walk);
	return ret;
}
