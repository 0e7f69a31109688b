/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/stats/control.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "ldb-fast/shm/shared.h"
#include "ldb-fast/shm/tmpfs.h"
#include "ldb-fast/util/bytes.h"

/*
 * Raise one when a field of its file moves or changes meaning. Processes of two
 * formats replace each other's control file, and lose the counters.
 */
#define CONTROL_FORMAT 3
#define TOP_FORMAT 4

_Static_assert(FAST_FALLBACKS <= FAST_TOP_FALLBACKS, "top counts each reason");

struct location {
	const char *directory;
	const struct fast_owner *owner;
};

const char *const fast_counter_names[] = {
	[FAST_BASE_SEARCHES] = "base_searches",
	[FAST_SCOPED_SEARCHES] = "scoped_searches",
	[FAST_ENTRIES_READ] = "entries_read",
	[FAST_ENTRIES_RETURNED] = "entries_returned",
	[FAST_UNLOCKED_SEARCHES] = "unlocked_searches",
	[FAST_ACL_MEMO_SEARCHES] = "acl_memo_searches",
	[FAST_ACL_PROBES] = "acl_probes",
	[FAST_PAGED_BATCHES] = "paged_batches",
	[FAST_OPERATIONAL_SEARCHES] = "operational_searches",
	[FAST_TOKEN_WALKS] = "token_walks",
	[FAST_CHAIN_WALKS] = "chain_walks",
	[FAST_CHECKS] = "checks",
	[FAST_MISMATCHES] = "mismatches",
	[FAST_CRASHES] = "crashes",
	[FAST_REPAIRS_STARTED] = "repairs_started",
	[FAST_PARTIAL_CHECKS] = "partial_checks",
	[FAST_DIRECT_SEARCHES] = "direct_searches",
	[FAST_ROUTED_SEARCHES] = "routed_searches",
	[FAST_REMEMBERED_SEARCHES] = "remembered_searches",
	[FAST_REUSED_CONTEXTS] = "reused_contexts",
	[FAST_SCHEMA_TEXTS] = "schema_texts",
	[FAST_GUIDS_ELSEWHERE] = "guids_elsewhere",
	[FAST_SORTED_SEARCHES] = "sorted_searches",
	[FAST_SHADOW_SEARCHES] = "shadow_searches",
	[FAST_NARROWED_SEARCHES] = "narrowed_searches",
};

const char *const fast_fallback_names[] = {
	[FAST_FALLBACK_OFF] = "off",
	[FAST_FALLBACK_STORE] = "store",
	[FAST_FALLBACK_TRANSACTION] = "transaction",
	[FAST_FALLBACK_UNLOCKED] = "unlocked",
	[FAST_FALLBACK_BASE] = "base",
	[FAST_FALLBACK_MISSING_BASE] = "missing_base",
	[FAST_FALLBACK_CONTROL] = "control",
	[FAST_FALLBACK_FILTER] = "filter",
	[FAST_FALLBACK_FILTER_SIZE] = "filter_size",
	[FAST_FALLBACK_SECRET] = "secret",
	[FAST_FALLBACK_ODD_VALUES] = "odd_values",
	[FAST_FALLBACK_MEMORY] = "memory",
	[FAST_FALLBACK_MODULE] = "module",
	[FAST_FALLBACK_ACCESS] = "access",
	[FAST_FALLBACK_HIDDEN_HOP] = "hidden_hop",
	[FAST_FALLBACK_ENTRY] = "entry",
	[FAST_FALLBACK_HANDLERS] = "handlers",
	[FAST_FALLBACK_ORDER] = "order",
	[FAST_FALLBACK_BIND] = "bind",
	[FAST_FALLBACK_NEW_CALLER] = "new_caller",
	[FAST_FALLBACK_LEVEL] = "level",
	[FAST_NOT_OURS] = NULL,
};

static void close_map(struct fast_handle *handle)
{
	struct fast_control_map *map = (struct fast_control_map *)handle;

	fast_segment_close(map->top_segment);
	fast_watch_close(&map->watch);
	fast_segment_close(map->segment);
	free(map);
}

static void leave_watch(struct fast_handle *handle)
{
	fast_watch_close(&((struct fast_control_map *)handle)->watch);
}

static void check_shared(struct fast_handle *handle)
{
	struct fast_control_map *map = (struct fast_control_map *)handle;

	fast_segment_check(map->segment);
	if (map->top != NULL) {
		fast_segment_check(map->top_segment);
	}
}

static int map_control(const char *path, const struct fast_owner *owner,
		       struct fast_control_map *map)
{
	uint64_t format = 0;
	int ret = fast_segment_open(path, sizeof(*map->control), owner, true,
				    &map->segment);

	if (ret != 0) {
		return ret;
	}
	map->control = map->segment->base;
	if (!atomic_compare_exchange_strong(&map->control->format, &format,
					    CONTROL_FORMAT) &&
	    format != CONTROL_FORMAT) {
		ret = ERANGE;
	} else {
		/* Unwatched, processes could crash on one store for ever. */
		ret = fast_watch_open(&map->watch, &map->control->processes,
				      path);
	}
	if (ret != 0) {
		fast_segment_close(map->segment);
	}
	return ret;
}

static int open_map(const char *path, const void *argument,
		    struct fast_handle **out)
{
	const struct location *where = argument;
	struct fast_control_map *map = calloc(1, sizeof(*map));
	char top[PATH_MAX];
	int ret = 0;

	if (map == NULL) {
		return ENOMEM;
	}
	/* A file of another format, size or mode is disposable like the rest.
	 */
	ret = map_control(path, where->owner, map);
	if ((ret == ERANGE || ret == EPERM) && unlink(path) == 0) {
		ret = map_control(path, where->owner, map);
	}
	if (ret != 0) {
		free(map);
		return ret;
	}
	(void)snprintf(top, sizeof(top), "%s/top.%d", where->directory,
		       TOP_FORMAT);
	ret = fast_segment_open(top, sizeof(*map->top), where->owner, true,
				&map->top_segment);
	if ((ret == ERANGE || ret == EPERM) && unlink(top) == 0) {
		ret = fast_segment_open(top, sizeof(*map->top), where->owner,
					true, &map->top_segment);
	}
	map->top = ret == 0 ? map->top_segment->base : NULL;
	map->handle.close = close_map;
	map->handle.check = check_shared;
	map->handle.forked = leave_watch;
	*out = &map->handle;
	return 0;
}

bool fast_control_map_is_lost(struct fast_control_map *map)
{
	check_shared(&map->handle);
	if (!fast_segment_broken(map->segment) &&
	    !fast_segment_replaced(map->segment) &&
	    map->control->format == CONTROL_FORMAT) {
		return false;
	}
	fast_registry_retire(&map->handle);
	return true;
}

int fast_control_map_open(const char *directory, const struct fast_owner *owner,
			  struct fast_control_map **map)
{
	struct location where = {.directory = directory, .owner = owner};
	struct fast_handle *handle = NULL;
	char path[PATH_MAX];
	int ret = 0;

	(void)snprintf(path, sizeof(path), "%s/" FAST_TMPFS_CONTROL, directory);
	ret = fast_registry_get(path, open_map, &where, &handle);
	if (ret == 0 &&
	    fast_control_map_is_lost((struct fast_control_map *)handle)) {
		fast_registry_put(handle, true);
		ret = fast_registry_get(path, open_map, &where, &handle);
	}
	*map = (struct fast_control_map *)handle;
	return ret;
}

void fast_control_map_close(struct fast_control_map *map)
{
	fast_registry_put((struct fast_handle *)map, false);
}

void fast_control_note_timing(struct fast_control *control,
			      const struct fast_timing *timing)
{
	if (!timing->is_known) {
		control->saving.unknown_ns += timing->stock_ns;
		return;
	}
	control->saving.samples += timing->is_sample;
	control->saving.stock_ns += timing->stock_ns;
	control->saving.our_ns += timing->our_ns;
}

void fast_control_reset(struct fast_control *control)
{
	fast_shared_zero(control->counters, sizeof(control->counters));
	fast_shared_zero(control->fallbacks, sizeof(control->fallbacks));
	fast_shared_zero(&control->saving, sizeof(control->saving));
	for (size_t i = 0; i < FAST_FILES_MAX; i++) {
		fast_shared_zero(control->slots[i].cache_counts,
				 sizeof(control->slots[i].cache_counts));
	}
	control->reset_time = (uint64_t)time(NULL);
}

struct fast_slot *fast_control_slot(struct fast_control *control, uint64_t name)
{
	for (size_t i = 0; i < FAST_FILES_MAX; i++) {
		struct fast_slot *slot =
			&control->slots[(name + i) % FAST_FILES_MAX];
		uint64_t found = slot->name;

		if (found == name ||
		    (found == 0 && (atomic_compare_exchange_strong(
					    &slot->name, &found, name) ||
				    found == name))) {
			return slot;
		}
	}
	return NULL;
}
