/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The functions that allocate on the plug-in's behalf, and how each one fails
 * when there is no memory. In a testing build, the wscript gives the linker a
 * --wrap for each name here, so that LDB_FAST_TEST_FAULT=heap:N reaches every
 * call of ours, and none that the libraries make among themselves.
 *
 * ldb_module_send_entry() and its kin are left out: they allocate only the
 * reply, and stock has no way round that either.
 */
#include "ldb-fast/inject/inject.h"

#include <errno.h>
#include <lmdb.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <tevent.h>

#include "ldb-fast/samba/libldb.h"

static bool fails(void)
{
	if (!fast_inject(FAST_INJECT_HEAP)) {
		return false;
	}
	errno = ENOMEM;
	return true;
}

/* The compiler checks each row against the library's own declaration. */
#define DECLARE(name)                                                          \
	__attribute__((                                                        \
		visibility("default"))) extern __typeof__(name) __real_##name; \
	extern __typeof__(name) __wrap_##name

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP(name, type, failure, arguments, ...)                     \
	DECLARE(name);                                                \
	type __wrap_##name(__VA_ARGS__)                               \
	{                                                             \
		return fails() ? (failure) : __real_##name arguments; \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

#define FAILED LDB_ERR_OPERATIONS_ERROR

/* clang-format off */
WRAP(malloc, void *, NULL, (size), size_t size)
WRAP(calloc, void *, NULL, (n, size), size_t n, size_t size)
WRAP(realloc, void *, NULL, (old, size), void *old, size_t size)
WRAP(reallocarray, void *, NULL, (old, n, size),
     void *old, size_t n, size_t size)
WRAP(strdup, char *, NULL, (text), const char *text)
WRAP(mmap, void *, MAP_FAILED, (at, size, access, flags, fd, offset),
     void *at, size_t size, int access, int flags, int fd, off_t offset)

WRAP(talloc_named_const, void *, NULL, (ctx, size, name),
     const void *ctx, size_t size, const char *name)
WRAP(_talloc_zero, void *, NULL, (ctx, size, name),
     const void *ctx, size_t size, const char *name)
WRAP(_talloc_realloc, void *, NULL, (ctx, old, size, name),
     const void *ctx, void *old, size_t size, const char *name)
#if TALLOC_VERSION_MINOR >= 6
WRAP(_talloc_array_size_t, void *, NULL, (ctx, size, n, name),
     const void *ctx, size_t size, size_t n, const char *name)
WRAP(_talloc_zero_array_size_t, void *, NULL, (ctx, size, n, name),
     const void *ctx, size_t size, size_t n, const char *name)
WRAP(_talloc_realloc_array_size_t, void *, NULL, (ctx, old, size, n, name),
     const void *ctx, void *old, size_t size, size_t n, const char *name)
#else
WRAP(_talloc_array, void *, NULL, (ctx, size, n, name),
     const void *ctx, size_t size, unsigned n, const char *name)
WRAP(_talloc_zero_array, void *, NULL, (ctx, size, n, name),
     const void *ctx, size_t size, unsigned n, const char *name)
WRAP(_talloc_realloc_array, void *, NULL, (ctx, old, size, n, name),
     const void *ctx, void *old, size_t size, unsigned n, const char *name)
#endif
WRAP(_talloc_memdup, void *, NULL, (ctx, from, size, name),
     const void *ctx, const void *from, size_t size, const char *name)
WRAP(talloc_pool, void *, NULL, (ctx, size), const void *ctx, size_t size)
WRAP(_talloc_pooled_object, void *, NULL, (ctx, size, name, n, room),
     const void *ctx, size_t size, const char *name, unsigned n, size_t room)
WRAP(_talloc_reference_loc, void *, NULL, (ctx, to, where),
     const void *ctx, const void *to, const char *where)
WRAP(talloc_strdup, char *, NULL, (ctx, text),
     const void *ctx, const char *text)
WRAP(talloc_strndup, char *, NULL, (ctx, text, n),
     const void *ctx, const char *text, size_t n)
WRAP(talloc_strndup_append_buffer, char *, NULL, (old, text, n),
     char *old, const char *text, size_t n)
WRAP(talloc_vasprintf, char *, NULL, (ctx, format, ap),
     const void *ctx, const char *format, va_list ap)

WRAP(_tevent_add_timer, struct tevent_timer *, NULL,
     (ev, ctx, when, fn, data, name, where),
     struct tevent_context *ev, TALLOC_CTX *ctx, struct timeval when,
     tevent_timer_handler_t fn, void *data, const char *name, const char *where)

WRAP(ldb_init, struct ldb_context *, NULL, (ctx, ev),
     TALLOC_CTX *ctx, struct tevent_context *ev)
WRAP(ldb_set_opaque, int, FAILED, (ldb, name, value),
     struct ldb_context *ldb, const char *name, void *value)
WRAP(ldb_module_new, struct ldb_module *, NULL, (ctx, ldb, name, ops),
     TALLOC_CTX *ctx, struct ldb_context *ldb, const char *name,
     const struct ldb_module_ops *ops)
WRAP(ldb_casefold, char *, NULL, (ldb, ctx, text, n),
     struct ldb_context *ldb, TALLOC_CTX *ctx, const char *text, size_t n)
WRAP(ldb_val_dup, struct ldb_val, fast_val(NULL, 0), (ctx, value),
     TALLOC_CTX *ctx, const struct ldb_val *value)
WRAP(ldb_attr_list_copy, const char **, NULL, (ctx, attrs),
     TALLOC_CTX *ctx, const char *const *attrs)
WRAP(ldb_attr_list_copy_add, const char **, NULL, (ctx, attrs, name),
     TALLOC_CTX *ctx, const char *const *attrs, const char *name)
WRAP(ldb_filter_from_tree, char *, NULL, (ctx, tree),
     TALLOC_CTX *ctx, const struct ldb_parse_tree *tree)
WRAP(ldb_parse_tree_copy_shallow, struct ldb_parse_tree *, NULL, (ctx, tree),
     TALLOC_CTX *ctx, const struct ldb_parse_tree *tree)

WRAP(ldb_dn_new, struct ldb_dn *, NULL, (ctx, ldb, text),
     TALLOC_CTX *ctx, struct ldb_context *ldb, const char *text)
WRAP(ldb_dn_from_ldb_val, struct ldb_dn *, NULL, (ctx, ldb, text),
     TALLOC_CTX *ctx, struct ldb_context *ldb, const struct ldb_val *text)
WRAP(ldb_dn_copy, struct ldb_dn *, NULL, (ctx, dn),
     TALLOC_CTX *ctx, struct ldb_dn *dn)
WRAP(ldb_dn_validate, bool, false, (dn), struct ldb_dn *dn)
WRAP(ldb_dn_get_casefold, const char *, NULL, (dn), struct ldb_dn *dn)
WRAP(ldb_dn_canonical_string, char *, NULL, (ctx, dn),
     TALLOC_CTX *ctx, struct ldb_dn *dn)
WRAP(ldb_dn_get_extended_linearized, char *, NULL, (ctx, dn, mode),
     TALLOC_CTX *ctx, struct ldb_dn *dn, int mode)
WRAP(ldb_dn_set_extended_component, int, FAILED, (dn, name, value),
     struct ldb_dn *dn, const char *name, const struct ldb_val *value)

WRAP(ldb_msg_new, struct ldb_message *, NULL, (ctx), TALLOC_CTX *ctx)
WRAP(ldb_unpack_data_flags, int, -1, (ldb, packed, msg, flags),
     struct ldb_context *ldb, const struct ldb_val *packed,
     struct ldb_message *msg, unsigned flags)
WRAP(ldb_msg_add_empty, int, FAILED, (msg, name, flags, el),
     struct ldb_message *msg, const char *name, int flags,
     struct ldb_message_element **el)
WRAP(ldb_msg_add_string, int, FAILED, (msg, name, text),
     struct ldb_message *msg, const char *name, const char *text)
WRAP(ldb_msg_add_steal_string, int, FAILED, (msg, name, text),
     struct ldb_message *msg, const char *name, char *text)
WRAP(ldb_msg_add_steal_value, int, FAILED, (msg, name, value),
     struct ldb_message *msg, const char *name, struct ldb_val *value)
WRAP(ldb_msg_copy, struct ldb_message *, NULL, (ctx, msg), TALLOC_CTX *ctx,
     const struct ldb_message *msg)
WRAP(ldb_msg_copy_attr, int, FAILED, (msg, from, to),
     struct ldb_message *msg, const char *from, const char *to)

WRAP(ldb_build_search_req, int, (*req = NULL, FAILED),
     (req, ldb, ctx, base, scope, filter, attrs, controls, data, fn, parent),
     struct ldb_request **req, struct ldb_context *ldb, TALLOC_CTX *ctx,
     struct ldb_dn *base, enum ldb_scope scope, const char *filter,
     const char *const *attrs, struct ldb_control **controls, void *data,
     ldb_request_callback_t fn, struct ldb_request *parent)
WRAP(ldb_build_search_req_ex, int, (*req = NULL, FAILED),
     (req, ldb, ctx, base, scope, tree, attrs, controls, data, fn, parent),
     struct ldb_request **req, struct ldb_context *ldb, TALLOC_CTX *ctx,
     struct ldb_dn *base, enum ldb_scope scope, struct ldb_parse_tree *tree,
     const char *const *attrs, struct ldb_control **controls, void *data,
     ldb_request_callback_t fn, struct ldb_request *parent)
WRAP(ldb_build_del_req, int, (*req = NULL, FAILED),
     (req, ldb, ctx, dn, controls, data, fn, parent), struct ldb_request **req,
     struct ldb_context *ldb, TALLOC_CTX *ctx, struct ldb_dn *dn,
     struct ldb_control **controls, void *data, ldb_request_callback_t fn,
     struct ldb_request *parent)
WRAP(ldb_build_extended_req, int, (*req = NULL, FAILED),
     (req, ldb, ctx, oid, value, controls, data, fn, parent),
     struct ldb_request **req, struct ldb_context *ldb, TALLOC_CTX *ctx,
     const char *oid, void *value, struct ldb_control **controls, void *data,
     ldb_request_callback_t fn, struct ldb_request *parent)
WRAP(ldb_request_add_control, int, FAILED, (req, oid, critical, data),
     struct ldb_request *req, const char *oid, bool critical, void *data)
WRAP(ldb_reply_add_control, int, FAILED, (ares, oid, critical, data),
     struct ldb_reply *ares, const char *oid, bool critical, void *data)
WRAP(ldb_save_controls, int, 0, (without, req, saved),
     struct ldb_control *without, struct ldb_request *req,
     struct ldb_control ***saved)

WRAP(posix_spawn_file_actions_adddup2, int, ENOMEM, (files, from, to),
     posix_spawn_file_actions_t *files, int from, int to)

WRAP(mdb_env_create, int, ENOMEM, (env), MDB_env **env)
WRAP(mdb_txn_begin, int, ENOMEM, (env, parent, flags, txn),
     MDB_env *env, MDB_txn *parent, unsigned flags, MDB_txn **txn)
WRAP(mdb_cursor_open, int, ENOMEM, (txn, dbi, cursor),
     MDB_txn *txn, MDB_dbi dbi, MDB_cursor **cursor)
/* clang-format on */

DECLARE(talloc_asprintf);
char *__wrap_talloc_asprintf(const void *ctx, const char *format, ...)
{
	char *text = NULL;
	va_list ap;

	va_start(ap, format);
	text = __wrap_talloc_vasprintf(ctx, format, ap);
	va_end(ap);
	return text;
}

DECLARE(ldb_msg_add_fmt);
int __wrap_ldb_msg_add_fmt(struct ldb_message *msg, const char *name,
			   const char *format, ...)
{
	char *text = NULL;
	va_list ap;

	va_start(ap, format);
	text = __wrap_talloc_vasprintf(msg, format, ap);
	va_end(ap);
	return text == NULL ? FAILED
			    : __real_ldb_msg_add_steal_string(msg, name, text);
}
