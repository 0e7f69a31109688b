/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "native.h"

#include "ldb-fast/util/bytes.h"

#define AS_METHOD(function) ((PyCFunction)(void (*)(void))(function))

PyObject *native_error;

static PyObject *native_hash(PyObject *module, PyObject *bytes)
{
	Py_ssize_t length = 0;
	char *data = NULL;

	if (PyBytes_AsStringAndSize(bytes, &data, &length) != 0) {
		return NULL;
	}
	return PyLong_FromUnsignedLongLong(fast_hash(data, (size_t)length, 0));
}

static PyMethodDef methods[] = {
	{"hash", native_hash, METH_O,
	 "hash(data, /)\n--\n\nThe hash that the plug-in names its files by."},
	{"call", AS_METHOD(native_call), METH_VARARGS | METH_KEYWORDS,
	 "call(db, verb, argument=None, progress=None)\n--\n\n"
	 "Sends a verb to the plug-in, and returns its JSON reply."},
	{"search", AS_METHOD(native_search), METH_VARARGS | METH_KEYWORDS,
	 "search(db, base=None, scope=-1, expression=None, attrs=None, "
	 "controls=None, *, untrusted=False, time_limit=0)\n--\n\n"
	 "Ldb.search, optionally with a client's access checks and time "
	 "limit."},
	{NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
	.m_base = PyModuleDef_HEAD_INIT,
	.m_name = "ldb_fast._native",
	.m_doc = "What the stock ldb bindings cannot do from Python.",
	.m_size = -1,
	.m_methods = methods,
};

PyMODINIT_FUNC PyInit__native(void)
{
	PyObject *module = NULL;

	if (!bindings_init()) {
		return NULL;
	}
	native_error = PyErr_NewExceptionWithDoc(
		"ldb_fast.Error",
		"One line that names the thing, the cause and the next step.",
		NULL, NULL);
	if (native_error == NULL) {
		return NULL;
	}
	module = PyModule_Create(&definition);
	if (module == NULL) {
		return NULL;
	}
	if (PyModule_AddObjectRef(module, "Error", native_error) != 0 ||
	    PyModule_AddStringConstant(module, "STOCK_MODULES",
				       LDB_FAST_STOCK_MODULES) ||
	    PyModule_AddStringConstant(module, "VERSION", LDB_FAST_VERSION)) {
		Py_CLEAR(module);
	}
	return module;
}
