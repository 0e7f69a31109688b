/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/stock/backend.h"

#include <fcntl.h>
#include <sys/stat.h>

#define READ_FLAGS LDB_UNPACK_DATA_FLAG_NO_VALUES_ALLOC
#define CHAINS_AT_A_TIME 250

struct listing {
	const struct fast_backend *backend;
	struct fast_table *keys;
	int error;
};

bool fast_backend_init(TALLOC_CTX *mem_ctx, struct fast_backend *backend,
		       struct ldb_module *module, const char *path, bool is_tdb)
{
	struct stat st;

	if (stat(path, &st) != 0) {
		return false;
	}
	*backend = (struct fast_backend){
		.ldb = ldb_module_get_ctx(module),
		.module = module,
		.path = path,
		.device = st.st_dev,
		.inode = st.st_ino,
	};
	if (!is_tdb) {
		return true;
	}
	/* Stock has the file open, so this only adds a talloc reference. */
	backend->tdb = fast_stock.tdb_open(mem_ctx, path, 0, TDB_SEQNUM, O_RDWR,
					   0, backend->ldb);
	return backend->tdb != NULL;
}

uint64_t fast_backend_modified(const struct fast_backend *backend)
{
	struct stat st;

	if (stat(backend->path, &st) != 0) {
		return 0;
	}
	return (uint64_t)st.st_mtim.tv_sec * 1000000000U +
	       (uint64_t)st.st_mtim.tv_nsec;
}

int fast_backend_stamp(const struct fast_backend *backend,
		       struct fast_stamp *stamp)
{
	static const char key[] = "DN=@BASEINFO";
	static const char options[] = "DN=@OPTIONS";
	struct ldb_message *info = NULL;
	struct ldb_val changed = {0};
	int ret = 0;

	if (fast_stock.load_options(backend->module) != 0) {
		return LDB_ERR_OPERATIONS_ERROR;
	}
	ret = fast_backend_read_key(NULL, backend, fast_val(key, sizeof(key)),
				    &info);
	if (ret != LDB_SUCCESS) {
		return ret;
	}
	changed =
		fast_text(ldb_msg_find_attr_as_string(info, "whenChanged", ""));
	*stamp = (struct fast_stamp){
		.sequence =
			ldb_msg_find_attr_as_uint64(info, "sequenceNumber", 0),
		.changed = fast_hash(changed.data, changed.length, 0),
		.device = backend->device,
		.inode = backend->inode,
	};
	talloc_free(info);

	ret = fast_backend_read_key(NULL, backend,
				    fast_val(options, sizeof(options)), &info);
	if (ret == LDB_SUCCESS) {
		stamp->check_base =
			ldb_msg_find_attr_as_bool(info, "checkBaseOnSearch", 0);
		talloc_free(info);
	}
	return ret == LDB_ERR_NO_SUCH_OBJECT ? LDB_SUCCESS : ret;
}

static int finish_read(int ret, struct ldb_message **msg)
{
	if (ret != LDB_SUCCESS) {
		TALLOC_FREE(*msg);
	}
	return ret;
}

int fast_backend_read_dn(TALLOC_CTX *mem_ctx,
			 const struct fast_backend *backend, struct ldb_dn *dn,
			 struct ldb_message **msg)
{
	int ret = LDB_ERR_OPERATIONS_ERROR;

	*msg = ldb_msg_new(mem_ctx);
	if (*msg != NULL) {
		ret = fast_stock.read_dn(backend->module, dn, *msg, READ_FLAGS);
	}
	return finish_read(ret, msg);
}

int fast_backend_read_key(TALLOC_CTX *mem_ctx,
			  const struct fast_backend *backend,
			  struct ldb_val key, struct ldb_message **msg)
{
	void *private_data = ldb_module_get_private(backend->module);
	int ret = LDB_ERR_OPERATIONS_ERROR;

	*msg = ldb_msg_new(mem_ctx);
	if (*msg != NULL) {
		ret = fast_stock.read_key(backend->module, private_data, key,
					  *msg, READ_FLAGS);
	}
	/* The oldest pack format keeps no DN. */
	if (ret == LDB_SUCCESS && (*msg)->dn == NULL) {
		ret = LDB_ERR_OPERATIONS_ERROR;
	}
	return finish_read(ret, msg);
}

struct ldb_val fast_backend_key(TALLOC_CTX *mem_ctx,
				const struct fast_backend *backend,
				const struct ldb_message *msg)
{
	return fast_stock.key_of(backend->module, mem_ctx, msg);
}

static bool starts_with(struct ldb_val key, const char *prefix)
{
	size_t len = strlen(prefix);

	return key.length > len && memcmp(key.data, prefix, len) == 0;
}

static int add_key(struct listing *listing, struct ldb_val key)
{
	bool is_entry = starts_with(key, "GUID=") ||
			(starts_with(key, "DN=") && key.data[3] != '@');

	if (is_entry &&
	    fast_table_add(listing->keys, key.data, key.length, 0) == NULL) {
		listing->error = LDB_ERR_OPERATIONS_ERROR;
	}
	return listing->error;
}

static int list_record(struct tdb_context *tdb, TDB_DATA key, TDB_DATA data,
		       void *listing)
{
	(void)tdb;
	(void)data;
	return add_key(listing, fast_val(key.dptr, key.dsize));
}

static int list_tdb(struct listing *listing, uint32_t *position)
{
	struct tdb_context *tdb = listing->backend->tdb;
	uint32_t chains = (uint32_t)tdb_hash_size(tdb);
	uint32_t end = FAST_MIN(*position + CHAINS_AT_A_TIME, chains);

	for (uint32_t i = *position; i < end; i++) {
		if (tdb_traverse_chain(tdb, i, list_record, listing) < 0 ||
		    listing->error != LDB_SUCCESS) {
			return LDB_ERR_OPERATIONS_ERROR;
		}
	}
	*position = end == chains ? FAST_LIST_END : end;
	return LDB_SUCCESS;
}

static int list_reply(struct ldb_request *req, struct ldb_reply *ares)
{
	struct listing *listing = req->context;
	int ret = ares == NULL ? LDB_ERR_OPERATIONS_ERROR : ares->error;
	bool more = ret == LDB_SUCCESS && ares->type == LDB_REPLY_ENTRY;

	if (more) {
		struct ldb_val key =
			fast_backend_key(ares, listing->backend, ares->message);

		ret = key.data == NULL ? LDB_ERR_OPERATIONS_ERROR
				       : add_key(listing, key);
	}
	talloc_free(ares);
	return more && ret == LDB_SUCCESS ? ret : ldb_request_done(req, ret);
}

static int list_mdb(struct listing *listing)
{
	struct ldb_module *module = listing->backend->module;
	struct ldb_request *req = NULL;
	int ret = ldb_build_search_req(&req, listing->backend->ldb, NULL, NULL,
				       LDB_SCOPE_SUBTREE, "(dn=*)", NULL, NULL,
				       listing, list_reply, NULL);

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

int fast_backend_list(const struct fast_backend *backend, uint32_t *position,
		      struct fast_table *keys)
{
	struct listing listing = {.backend = backend, .keys = keys};

	if (backend->tdb != NULL) {
		return list_tdb(&listing, position);
	}
	*position = FAST_LIST_END;
	return list_mdb(&listing);
}

int fast_backend_list_all(const struct fast_backend *backend,
			  struct fast_table *keys)
{
	uint32_t position = 0;
	int ret = LDB_SUCCESS;

	while (ret == LDB_SUCCESS && position != FAST_LIST_END) {
		ret = fast_backend_list(backend, &position, keys);
	}
	return ret;
}
