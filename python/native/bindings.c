/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * Reading and making the objects of Samba's Python module "ldb".
 *
 * Newer Sambas install no header for them, so the layouts are stated here.
 * Each object is a Python head, a talloc context and its payload. In newer
 * versions, a Dn, a Message and a Result also hold a reference to their Ldb,
 * just before the payload. An object's size tells the two layouts apart, and
 * any other size is refused at import.
 */
#include "native.h"

struct object_head {
	PyObject python;
	TALLOC_CTX *mem_ctx;
};

struct object_type {
	const char *name;
	size_t payload_pointers;
	PyTypeObject *type;
	bool holds_ldb;
};

static struct object_type ldb_type = {"Ldb", 1, NULL, false};
static struct object_type dn_type = {"Dn", 1, NULL, false};
static struct object_type message_type = {"Message", 1, NULL, false};
static struct object_type control_type = {"Control", 1, NULL, false};
static struct object_type result_type = {"Result", 3, NULL, false};
static PyObject *ldb_error;

static bool learn_layout(struct object_type *kind, PyTypeObject *type)
{
	size_t plain_size = sizeof(struct object_head) +
			    kind->payload_pointers * sizeof(void *);
	size_t size = type->tp_basicsize;

	if (size != plain_size && size != plain_size + sizeof(void *)) {
		PyErr_Format(PyExc_ImportError,
			     "ldb.%s has a layout that ldb-fast does not "
			     "know; upgrade ldb-fast",
			     kind->name);
		return false;
	}
	Py_INCREF(type);
	kind->type = type;
	kind->holds_ldb = size != plain_size;
	return true;
}

static bool import_type(PyObject *module, struct object_type *kind)
{
	PyObject *type = PyObject_GetAttrString(module, kind->name);
	bool ok = type != NULL && learn_layout(kind, (PyTypeObject *)type);

	Py_XDECREF(type);
	return ok;
}

/* Older bindings do not export Result, so look among all the types. */
static bool import_result_type(void)
{
	PyObject *types = NULL;
	Py_ssize_t i;
	bool ok = false;

	types = PyObject_CallMethod((PyObject *)&PyBaseObject_Type,
				    "__subclasses__", NULL);
	if (types == NULL) {
		return false;
	}
	PyErr_SetString(PyExc_ImportError, "ldb has no Result type");
	for (i = 0; i < PyList_GET_SIZE(types); i++) {
		PyTypeObject *type = (PyTypeObject *)PyList_GET_ITEM(types, i);

		if (strcmp(type->tp_name, "ldb.Result") == 0) {
			PyErr_Clear();
			ok = learn_layout(&result_type, type);
			break;
		}
	}
	Py_DECREF(types);
	return ok;
}

bool bindings_init(void)
{
	PyObject *module = PyImport_ImportModule("ldb");
	bool ok;

	if (module == NULL) {
		return false;
	}
	ldb_error = PyObject_GetAttrString(module, "LdbError");
	ok = ldb_error != NULL && import_type(module, &ldb_type) &&
	     import_type(module, &dn_type) &&
	     import_type(module, &message_type) &&
	     import_type(module, &control_type) && import_result_type();
	Py_DECREF(module);
	return ok;
}

static void **payload(const struct object_type *kind, PyObject *object)
{
	void **after_head = (void **)((struct object_head *)object + 1);

	return kind->holds_ldb ? after_head + 1 : after_head;
}

/* Makes an object, and hands it the talloc chunk owned, which may be NULL. */
static PyObject *new_object(const struct object_type *kind, PyObject *db,
			    void *owned)
{
	struct object_head *head = NULL;
	TALLOC_CTX *mem_ctx = talloc_new(NULL);

	if (mem_ctx == NULL) {
		return PyErr_NoMemory();
	}
	head = (struct object_head *)kind->type->tp_alloc(kind->type, 0);
	if (head == NULL) {
		talloc_free(mem_ctx);
		return NULL;
	}
	head->mem_ctx = mem_ctx;
	if (kind->holds_ldb) {
		*(PyObject **)(head + 1) = Py_NewRef(db);
	}
	*payload(kind, &head->python) = talloc_steal(mem_ctx, owned);
	return &head->python;
}

struct ldb_context *bindings_context(PyObject *db)
{
	if (!PyObject_TypeCheck(db, ldb_type.type)) {
		PyErr_Format(PyExc_TypeError, "expected an ldb.Ldb, not %s",
			     Py_TYPE(db)->tp_name);
		return NULL;
	}
	return *payload(&ldb_type, db);
}

struct ldb_dn *bindings_dn(TALLOC_CTX *mem_ctx, struct ldb_context *ldb,
			   PyObject *object)
{
	struct ldb_dn *dn = NULL;
	const char *text = NULL;

	if (PyObject_TypeCheck(object, dn_type.type)) {
		return *payload(&dn_type, object);
	}
	if (!PyArg_Parse(object, "s", &text)) {
		return NULL;
	}
	dn = ldb_dn_new(mem_ctx, ldb, text);
	if (dn == NULL) {
		PyErr_NoMemory();
	}
	return dn;
}

/* Appends item and drops our reference to it. item may be NULL. */
static bool append(PyObject *list, PyObject *item)
{
	bool ok = item != NULL && PyList_Append(list, item) == 0;

	Py_XDECREF(item);
	return ok;
}

PyObject *bindings_result(PyObject *db, struct ldb_result *result)
{
	PyObject *messages = PyList_New(0);
	PyObject *referrals = PyList_New(0);
	PyObject *controls = PyList_New(0);
	PyObject *object = NULL;
	bool ok = messages != NULL && referrals != NULL && controls != NULL;
	size_t i;

	for (i = 0; ok && i < result->count; i++) {
		ok = append(messages,
			    new_object(&message_type, db, result->msgs[i]));
	}
	for (i = 0; ok && result->refs != NULL && result->refs[i]; i++) {
		ok = append(referrals, PyUnicode_FromString(result->refs[i]));
	}
	for (i = 0; ok && result->controls && result->controls[i]; i++) {
		ok = append(controls,
			    new_object(&control_type, db, result->controls[i]));
	}
	if (ok) {
		object = new_object(&result_type, db, NULL);
	}
	if (object != NULL) {
		void **lists = payload(&result_type, object);

		lists[0] = Py_NewRef(messages);
		lists[1] = Py_NewRef(referrals);
		lists[2] = Py_NewRef(controls);
	}
	Py_XDECREF(messages);
	Py_XDECREF(referrals);
	Py_XDECREF(controls);
	return object;
}

void bindings_raise(struct ldb_context *ldb, int code)
{
	const char *text = ldb_errstring(ldb);
	PyObject *value = NULL;

	if (text == NULL) {
		text = ldb_strerror(code);
	}
	value = Py_BuildValue("(iN)", code,
			      PyUnicode_DecodeUTF8(text,
						   (Py_ssize_t)strlen(text),
						   "replace"));
	if (value != NULL) {
		PyErr_SetObject(ldb_error, value);
		Py_DECREF(value);
	}
}
