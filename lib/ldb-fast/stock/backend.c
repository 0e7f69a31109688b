/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/stock/backend.h"

#include <fcntl.h>
#include <sys/stat.h>

static uint64_t time_of(const struct stat *st)
{
	return (uint64_t)st->st_mtim.tv_sec * 1000000000U +
	       (uint64_t)st->st_mtim.tv_nsec;
}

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
		.modified_when_opened = time_of(&st),
		.size_when_opened = (uint64_t)st.st_size,
	};
	if (!is_tdb) {
		backend->mdb = fast_stock_mdb_of(module);
		return true;
	}
	/* Stock has the file open, so this only adds a talloc reference. */
	backend->tdb = fast_stock.tdb_open(mem_ctx, path, 0, TDB_SEQNUM, O_RDWR,
					   0, backend->ldb);
	return backend->tdb != NULL;
}

int64_t fast_backend_change_count(const struct fast_backend *backend)
{
	if (backend->mdb != NULL) {
		return fast_stock_mdb_commit(backend->mdb);
	}
	/* A cancelled transaction takes its count back, to be used again. */
	if (backend->tdb == NULL || tdb_transaction_active(backend->tdb)) {
		return FAST_NO_CHANGE_COUNT;
	}
	return (uint32_t)tdb_get_seqnum(backend->tdb);
}

int64_t fast_backend_count_at_start(const struct fast_backend *backend)
{
	if (backend->mdb != NULL) {
		return fast_stock_mdb_last_commit(backend->mdb);
	}
	return backend->tdb == NULL
		       ? FAST_NO_CHANGE_COUNT
		       : (int64_t)(uint32_t)tdb_get_seqnum(backend->tdb);
}

uint64_t fast_backend_modified(const struct fast_backend *backend)
{
	struct stat st;
	/* A descriptor still serves a process that has changed its user. */
	int ret = backend->tdb != NULL ? fstat(tdb_fd(backend->tdb), &st)
				       : stat(backend->path, &st);

	return ret != 0 ? 0 : time_of(&st);
}

bool fast_backend_lock(const struct fast_backend *backend)
{
	return ldb_module_get_ops(backend->module)
		       ->read_lock(backend->module) == LDB_SUCCESS;
}

void fast_backend_unlock(const struct fast_backend *backend)
{
	ldb_module_get_ops(backend->module)->read_unlock(backend->module);
}

int fast_backend_hold(const struct fast_backend *backend, bool unmapped)
{
	struct ldb_module *stock = backend->module;
	struct tdb_context *tdb = backend->tdb;
	int ret = LDB_SUCCESS;

	unmapped = unmapped && tdb != NULL &&
		   (tdb_get_flags(tdb) & TDB_NOMMAP) == 0;
	if (unmapped) {
		tdb_add_flags(tdb, TDB_NOMMAP);
	}
	ret = ldb_module_get_ops(stock)->start_transaction(stock);
	if (unmapped) {
		tdb_remove_flags(tdb, TDB_NOMMAP);
	}
	return ret;
}

void fast_backend_release(const struct fast_backend *backend)
{
	ldb_module_get_ops(backend->module)->del_transaction(backend->module);
}

int fast_backend_stamp(const struct fast_backend *backend,
		       struct fast_stamp *stamp)
{
	static const char key[] = "DN=@BASEINFO";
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
	return LDB_SUCCESS;
}

int fast_backend_checks_base(const struct fast_backend *backend, bool *checks)
{
	static const char key[] = "DN=@OPTIONS";
	struct ldb_message *options = NULL;
	int ret = fast_backend_read_key(NULL, backend,
					fast_val(key, sizeof(key)), &options);

	*checks = ret == LDB_SUCCESS &&
		  ldb_msg_find_attr_as_bool(options, "checkBaseOnSearch", 0);
	talloc_free(options);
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
		ret = fast_stock.read_dn(backend->module, dn, *msg,
					 FAST_UNPACK_FLAGS);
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
					  *msg, FAST_UNPACK_FLAGS);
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

int fast_backend_visit(const struct fast_backend *backend, struct ldb_val key,
		       fast_entry_fn fn, void *data)
{
	struct ldb_message *msg = NULL;
	int ret = fast_backend_read_key(NULL, backend, key, &msg);

	if (ret == LDB_SUCCESS && !fn(data, msg)) {
		ret = LDB_ERR_OPERATIONS_ERROR;
	}
	talloc_free(msg);
	return ret == LDB_ERR_NO_SUCH_OBJECT ? LDB_SUCCESS : ret;
}
