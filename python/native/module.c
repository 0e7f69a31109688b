/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "native.h"

#include "ldb-fast/process/marker.h"
#include "ldb-fast/process/settings.h"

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

static PyObject *native_marker(PyObject *module, PyObject *bytes)
{
	const char *database = PyBytes_AsString(bytes);
	struct fast_marker *marker = NULL;
	PyObject *fields = NULL;

	if (database == NULL) {
		return NULL;
	}
	errno = 0;
	marker = fast_marker_read(NULL, database);
	if (marker == NULL) {
		/* A link or a socket is no marker. */
		if (errno != 0 && errno != ENOENT && errno != ELOOP &&
		    errno != ENXIO) {
			return PyErr_SetFromErrno(PyExc_OSError);
		}
		Py_RETURN_NONE;
	}
	fields = Py_BuildValue("yyyyN", marker->directory, marker->configfile,
			       marker->tmpfs, marker->accepted,
			       PyBool_FromLong(marker->shadow));
	talloc_free(marker);
	return fields;
}

static PyObject *native_settings(PyObject *module, PyObject *unused)
{
	PyObject *names = PyList_New(0);

	for (size_t i = 0; names != NULL && fast_setting_name(i) != NULL; i++) {
		PyObject *name = PyUnicode_FromString(fast_setting_name(i));

		if (name == NULL || PyList_Append(names, name) != 0) {
			Py_CLEAR(names);
		}
		Py_XDECREF(name);
	}
	return names;
}

static PyMethodDef methods[] = {
	{"marker", native_marker, METH_O,
	 "marker(database, /)\n--\n\nThe fields of a database's marker."},
	{"settings", native_settings, METH_NOARGS,
	 "settings()\n--\n\nThe names of the plug-in's settings."},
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
