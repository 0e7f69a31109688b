/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Calling the copy of the plug-in that libldb loaded into this process. */
#include "native.h"

#include <dlfcn.h>

#include "ldb-fast/admin/api.h"

static ldb_fast_call_fn find_plugin(void)
{
	static ldb_fast_call_fn entry;
	void *handle = NULL;

	if (entry != NULL) {
		return entry;
	}
	/* libldb loads its modules when it makes its first context. */
	talloc_free(ldb_init(NULL, NULL));
	handle = dlopen(LDB_FAST_SONAME, RTLD_NOW | RTLD_NOLOAD);
	if (handle != NULL) {
		entry = (ldb_fast_call_fn)dlsym(handle, LDB_FAST_CALL_SYMBOL);
	}
	return entry;
}

/* An exception, Ctrl-C included, stops the work and stays set. */
static bool report_progress(void *private_data, const char *path,
			    uint64_t entries, double fraction)
{
	PyObject *callback = private_data;
	PyObject *result = NULL;

	if (PyErr_Occurred() != NULL || PyErr_CheckSignals() != 0) {
		return false;
	}
	if (callback == Py_None) {
		return true;
	}
	result = PyObject_CallFunction(callback, "NKd",
				       PyUnicode_DecodeFSDefault(path),
				       (unsigned long long)entries, fraction);
	if (result == NULL) {
		return false;
	}
	Py_DECREF(result);
	return true;
}

static PyObject *convert_reply(enum ldb_fast_outcome outcome, const char *reply)
{
	PyObject *text = NULL;

	if (PyErr_Occurred() != NULL) {
		return NULL;
	}
	if (outcome == LDB_FAST_NOT_ATTACHED) {
		Py_RETURN_NONE;
	}
	if (reply == NULL) {
		return PyErr_NoMemory();
	}
	text = PyUnicode_DecodeUTF8(reply, (Py_ssize_t)strlen(reply),
				    "surrogateescape");
	if (text != NULL && outcome == LDB_FAST_FAILED) {
		PyErr_SetObject(native_error, text);
		Py_CLEAR(text);
	}
	return text;
}

PyObject *native_call(PyObject *module, PyObject *args, PyObject *kwargs)
{
	static char *names[] = {"db", "verb", "argument", "progress", NULL};
	struct ldb_fast_call call = {.progress = report_progress};
	PyObject *db = NULL;
	PyObject *progress = Py_None;
	PyObject *result = NULL;
	TALLOC_CTX *mem_ctx = NULL;
	ldb_fast_call_fn plugin = NULL;
	enum ldb_fast_outcome outcome;
	char *reply = NULL;

	if (!PyArg_ParseTupleAndKeywords(args, kwargs, "Os|zO:call", names, &db,
					 &call.verb, &call.argument,
					 &progress)) {
		return NULL;
	}
	call.private_data = progress;
	if (db != Py_None) {
		call.ldb = bindings_context(db);
		if (call.ldb == NULL) {
			return NULL;
		}
	}
	plugin = find_plugin();
	if (plugin == NULL) {
		Py_RETURN_NONE;
	}
	mem_ctx = talloc_new(NULL);
	if (mem_ctx == NULL) {
		return PyErr_NoMemory();
	}
	outcome = plugin(mem_ctx, &call, &reply);
	result = convert_reply(outcome, reply);
	talloc_free(mem_ctx);
	return result;
}
