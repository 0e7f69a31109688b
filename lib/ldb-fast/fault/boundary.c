/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/fault/boundary.h"

#include "ldb-fast/inject/inject.h"
#include "ldb-fast/util/registry.h"

struct wrapper {
	struct ldb_module_ops ops; /* first, so that the two convert */
	const struct ldb_module_ops *inner;
	struct fast_watch *const *watch;
};

struct fast_frame fast_boundary_enter(struct fast_watch *watch,
				      const char *place)
{
	const struct fast_frame frame = {.watch = watch, .inside = true};
	struct fast_frame outer = fast_watch_frame();

	if (watch != NULL && outer.watch == NULL) {
		fast_registry_check();
	}
	outer = fast_watch_switch(frame);
	if (watch != NULL) {
		fast_inject_at(place);
	}
	return outer;
}

static const struct wrapper *wrapper_of(struct ldb_module *module)
{
	return (const struct wrapper *)ldb_module_get_ops(module);
}

#define WRAP(operation)                                       \
	static int on_##operation(struct ldb_module *module)  \
	{                                                     \
		const struct wrapper *w = wrapper_of(module); \
		FAST_INSIDE(*w->watch, w->ops.name);          \
		return w->inner->operation(module);           \
	}

#define WRAP_REQUEST(operation)                               \
	static int on_##operation(struct ldb_module *module,  \
				  struct ldb_request *req)    \
	{                                                     \
		const struct wrapper *w = wrapper_of(module); \
		FAST_INSIDE(*w->watch, w->ops.name);          \
		return w->inner->operation(module, req);      \
	}

WRAP(init_context)
WRAP_REQUEST(search)
WRAP_REQUEST(add)
WRAP_REQUEST(modify)
WRAP_REQUEST(del)
WRAP_REQUEST(rename)
WRAP_REQUEST(request)
WRAP_REQUEST(extended)
WRAP(start_transaction)
WRAP(prepare_commit)
WRAP(end_transaction)
WRAP(del_transaction)
WRAP_REQUEST(sequence_number)
WRAP(read_lock)
WRAP(read_unlock)

/* libldb skips a module that lacks the operation. */
#define IF_PRESENT(operation) \
	.operation = ops->operation == NULL ? NULL : on_##operation

struct ldb_module *fast_boundary_module(TALLOC_CTX *mem_ctx,
					struct ldb_context *ldb,
					const struct ldb_module_ops *ops,
					struct fast_watch *const *watch)
{
	struct wrapper *w = talloc(mem_ctx, struct wrapper);
	struct ldb_module *module = NULL;

	if (w == NULL) {
		return NULL;
	}
	w->inner = ops;
	w->watch = watch;
	w->ops = (struct ldb_module_ops){
		.name = ops->name,
		IF_PRESENT(init_context),
		IF_PRESENT(search),
		IF_PRESENT(add),
		IF_PRESENT(modify),
		IF_PRESENT(del),
		IF_PRESENT(rename),
		IF_PRESENT(request),
		IF_PRESENT(extended),
		IF_PRESENT(start_transaction),
		IF_PRESENT(prepare_commit),
		IF_PRESENT(end_transaction),
		IF_PRESENT(del_transaction),
		IF_PRESENT(sequence_number),
		IF_PRESENT(read_lock),
		IF_PRESENT(read_unlock),
	};
	module = ldb_module_new(mem_ctx, ldb, "struct ldb_module", &w->ops);
	if (module == NULL) {
		talloc_free(w);
		return NULL;
	}
	talloc_steal(module, w);
	return module;
}
