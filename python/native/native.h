/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * ldb_fast._native: what the stock ldb bindings cannot do from Python.
 *
 * Every function here is called with the GIL held, and sets a Python
 * exception when it returns NULL or false.
 */
#ifndef LDB_FAST_NATIVE_H
#define LDB_FAST_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <ldb.h>

/* bindings.c: the only file that knows the stock bindings' object layouts. */

/* Imports ldb. Fails when its objects have a layout that we do not know. */
bool bindings_init(void);

/* The context inside an ldb.Ldb. It lives as long as that object. */
struct ldb_context *bindings_context(PyObject *db);

/* An ldb.Dn or a string as a DN, which mem_ctx or the object owns. */
struct ldb_dn *bindings_dn(TALLOC_CTX *mem_ctx, struct ldb_context *ldb,
			   PyObject *object);

/* A new ldb.Result, which takes the messages and controls out of result. */
PyObject *bindings_result(PyObject *db, struct ldb_result *result);

/* Raises ldb.LdbError(code, text), as the stock bindings do. */
void bindings_raise(struct ldb_context *ldb, int code);

/* The module's functions. _native.pyi describes them. */
PyObject *native_call(PyObject *module, PyObject *args, PyObject *kwargs);
PyObject *native_search(PyObject *module, PyObject *args, PyObject *kwargs);

/* ldb_fast.Error */
extern PyObject *native_error;

#endif
