/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Ldb.search, with the two things that the LDAP server adds to a request: the
 * mark that turns access checks on, and a time limit.
 */
#include "native.h"

#include <ldb_module.h>

struct search_arguments {
	PyObject *db;
	PyObject *base;
	int scope;
	const char *expression;
	PyObject *attrs;
	PyObject *controls;
	int untrusted;
	int time_limit;
};

/* Copies a sequence of strings. None gives NULL. */
static bool string_list(TALLOC_CTX *mem_ctx, PyObject *object,
			const char ***list)
{
	PyObject *items = NULL;
	Py_ssize_t count, i;
	bool ok = false;

	*list = NULL;
	if (object == Py_None) {
		return true;
	}
	if (PyUnicode_Check(object)) {
		PyErr_SetString(PyExc_TypeError,
				"expected a list of strings, not a string");
		return false;
	}
	items = PySequence_Fast(object, "expected a list of strings");
	if (items == NULL) {
		return false;
	}
	count = PySequence_Fast_GET_SIZE(items);
	*list = talloc_zero_array(mem_ctx, const char *, count + 1);
	if (*list == NULL) {
		PyErr_NoMemory();
		goto done;
	}
	for (i = 0; i < count; i++) {
		PyObject *item = PySequence_Fast_GET_ITEM(items, i);
		const char *text = NULL;

		if (!PyArg_Parse(item, "s", &text)) {
			goto done;
		}
		(*list)[i] = talloc_strdup(*list, text);
		if ((*list)[i] == NULL) {
			PyErr_NoMemory();
			goto done;
		}
	}
	ok = true;
done:
	Py_DECREF(items);
	return ok;
}

static void limit_time(struct ldb_context *ldb, struct ldb_request *req,
		       int seconds)
{
	if (seconds > 0) {
		ldb_set_timeout(ldb, req, seconds);
	} else if (seconds < 0) {
		/* To ldb a negative limit is none, so backdate the start. */
		ldb_set_timeout(ldb, req, 1);
		req->starttime += (time_t)seconds - 1;
	}
}

/* Tells the exception being raised how many replies had come before it. */
static void note_replies(const struct ldb_result *result)
{
	PyObject *type = NULL;
	PyObject *error = NULL;
	PyObject *trace = NULL;
	PyObject *number = NULL;
	size_t count = result->count;

	for (char **ref = result->refs; ref != NULL && *ref != NULL; ref++) {
		count++;
	}
	PyErr_Fetch(&type, &error, &trace);
	PyErr_NormalizeException(&type, &error, &trace);
	number = PyLong_FromSize_t(count);
	if (number != NULL && error != NULL) {
		PyObject_SetAttrString(error, "replies", number);
	}
	Py_XDECREF(number);
	PyErr_Restore(type, error, trace);
}

static PyObject *search(TALLOC_CTX *mem_ctx, struct ldb_context *ldb,
			const struct search_arguments *given)
{
	struct ldb_dn *base = ldb_get_default_basedn(ldb);
	const char **attrs = NULL;
	const char **control_texts = NULL;
	struct ldb_control **controls = NULL;
	struct ldb_result *result = NULL;
	struct ldb_request *req = NULL;
	int ret;

	if (given->base != Py_None) {
		base = bindings_dn(mem_ctx, ldb, given->base);
		if (base == NULL) {
			return NULL;
		}
	}
	if (!string_list(mem_ctx, given->attrs, &attrs) ||
	    !string_list(mem_ctx, given->controls, &control_texts)) {
		return NULL;
	}
	if (control_texts != NULL && control_texts[0] != NULL) {
		controls =
			ldb_parse_control_strings(ldb, mem_ctx, control_texts);
		if (controls == NULL) {
			bindings_raise(ldb, LDB_ERR_OPERATIONS_ERROR);
			return NULL;
		}
	}
	result = talloc_zero(mem_ctx, struct ldb_result);
	if (result == NULL) {
		return PyErr_NoMemory();
	}

	ret = ldb_build_search_req(&req, ldb, mem_ctx, base, given->scope,
				   given->expression, attrs, controls, result,
				   ldb_search_default_callback, NULL);
	if (ret == LDB_SUCCESS) {
		limit_time(ldb, req, given->time_limit);
		if (given->untrusted) {
			ldb_req_mark_untrusted(req);
		}
		ret = ldb_request(ldb, req);
	}
	if (ret == LDB_SUCCESS) {
		ret = ldb_wait(req->handle, LDB_WAIT_ALL);
	}
	if (ret != LDB_SUCCESS) {
		bindings_raise(ldb, ret);
		note_replies(result);
		return NULL;
	}
	return bindings_result(given->db, result);
}

PyObject *native_search(PyObject *module, PyObject *args, PyObject *kwargs)
{
	static char *names[] = {"db",	      "base",	    "scope",
				"expression", "attrs",	    "controls",
				"untrusted",  "time_limit", NULL};
	struct search_arguments given = {
		.base = Py_None,
		.scope = LDB_SCOPE_DEFAULT,
		.attrs = Py_None,
		.controls = Py_None,
	};
	struct ldb_context *ldb = NULL;
	TALLOC_CTX *mem_ctx = NULL;
	PyObject *result = NULL;

	if (!PyArg_ParseTupleAndKeywords(
		    args, kwargs, "O|OizOO$pi:search", names, &given.db,
		    &given.base, &given.scope, &given.expression, &given.attrs,
		    &given.controls, &given.untrusted, &given.time_limit)) {
		return NULL;
	}
	ldb = bindings_context(given.db);
	if (ldb == NULL) {
		return NULL;
	}
	mem_ctx = talloc_new(NULL);
	if (mem_ctx == NULL) {
		return PyErr_NoMemory();
	}
	result = search(mem_ctx, ldb, &given);
	talloc_free(mem_ctx);
	return result;
}
