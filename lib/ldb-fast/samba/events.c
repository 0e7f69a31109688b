/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/events.h"

#include <dlfcn.h>
#include <pthread.h>
#include <tevent.h>

#define BACKEND "ldb-fast"

static const struct tevent_ops *(*find_backend)(const char *name);
static const struct tevent_ops *poll_backend;
static const struct tevent_ops *standard_backend;

/* The first field of struct tevent_context: see is_laid_out_as_known(). */
static const struct tevent_ops **backend_of(struct tevent_context *ev)
{
	return (const struct tevent_ops **)ev;
}

static int choose(struct tevent_context *ev)
{
	const bool for_request = talloc_check_name(talloc_parent(ev),
						   "struct ldb_handle") != NULL;
	const struct tevent_ops *chosen =
		for_request ? poll_backend : standard_backend;

	*backend_of(ev) = chosen;
	return chosen->context_init(ev);
}

static const struct tevent_ops chooser = {.context_init = choose};

static bool is_laid_out_as_known(TALLOC_CTX *mem_ctx)
{
	struct tevent_context *ev = tevent_context_init_byname(mem_ctx, "poll");

	return ev != NULL && *backend_of(ev) == poll_backend;
}

/* Only the standard backend gives a context operations that have no name. */
static bool default_is_standard(TALLOC_CTX *mem_ctx)
{
	struct tevent_context *ev = tevent_context_init(mem_ctx);
	const char **name = tevent_backend_list(mem_ctx);

	if (ev == NULL || name == NULL) {
		return false;
	}
	while (*name != NULL && find_backend(*name) != *backend_of(ev)) {
		name++;
	}
	return *name == NULL;
}

static void install(void)
{
	TALLOC_CTX *mem_ctx = NULL;

	*(void **)&find_backend = dlsym(RTLD_DEFAULT, "tevent_find_ops_byname");
	if (find_backend == NULL) {
		return;
	}
	poll_backend = find_backend("poll");
	standard_backend = find_backend("standard");
	mem_ctx = talloc_new(NULL);
	if (mem_ctx != NULL && standard_backend != NULL &&
	    is_laid_out_as_known(mem_ctx) && default_is_standard(mem_ctx) &&
	    tevent_register_backend(BACKEND, &chooser)) {
		tevent_set_default_backend(BACKEND);
	}
	talloc_free(mem_ctx);
}

void fast_events_make_cheap(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, install);
}
