/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/stats/control.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "ldb-fast/shm/tmpfs.h"
#include "ldb-fast/util/bytes.h"

/*
 * Raise one when a field of its file moves or changes meaning. Processes of two
 * formats replace each other's control file, and lose the counters.
 */
#define CONTROL_FORMAT 2
#define TOP_FORMAT 3

struct location {
	const char *directory;
	const struct fast_owner *owner;
};

static const char *const counter_names[FAST_COUNTERS] = {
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

static const struct {
	const char *name;
	const char *hint;
} fallbacks[FAST_FALLBACKS] = {
	[FAST_FALLBACK_OFF] = {"off", "ldb-fast is switched off or in shadow "
				      "mode; see: ldb-fast status"},
	[FAST_FALLBACK_STORE] = {"store", "the index is not current; run: "
					  "ldb-fast reindex"},
	[FAST_FALLBACK_TRANSACTION] = {"transaction",
				       "search outside the write transaction"},
	[FAST_FALLBACK_UNLOCKED] = {"unlocked", "a module searched without "
						"the database's read lock"},
	[FAST_FALLBACK_BASE] = {"base", "spell the base as the directory does"},
	[FAST_FALLBACK_MISSING_BASE] = {"missing_base",
					"search from a base that exists"},
	[FAST_FALLBACK_CONTROL] = {"control", "leave out the critical control"},
	[FAST_FALLBACK_FILTER] = {"filter", "stock's answer to this term can "
					    "be an error; correct or drop it"},
	[FAST_FALLBACK_FILTER_SIZE] =
		{"filter_size",
		 "keep a filter within 64 levels, 64 attributes and "
		 "4096 terms"},
	[FAST_FALLBACK_SECRET] = {"secret", "terms on secret or confidential "
					    "attributes always go to stock"},
	[FAST_FALLBACK_ODD_VALUES] = {"odd_values",
				      "correct the malformed values or "
				      "ambiguous DNs; see: ldb-fast verify"},
	[FAST_FALLBACK_MEMORY] = {"memory", "the process ran out of memory"},
	[FAST_FALLBACK_MODULE] =
		{"module", "Samba's stack of modules is not a known one"},
	[FAST_FALLBACK_ACCESS] = {"access",
				  "Samba's access check gave no verdict"},
	[FAST_FALLBACK_HIDDEN_HOP] =
		{"hidden_hop",
		 "a nested-group search met a group or an attribute that the "
		 "caller can't read; grant the access"},
	[FAST_FALLBACK_ENTRY] =
		{"entry", "an entry's GUID, link or constructed attribute "
			  "could not be read; run: samba-tool dbcheck"},
	[FAST_FALLBACK_HANDLERS] = {"handlers",
				    "this program compares values differently "
				    "from the one that built the index"},
	[FAST_FALLBACK_ORDER] = {"order",
				 "the file is keyed by DN, so only stock knows "
				 "the order of its index; give it @IDXGUID"},
	[FAST_FALLBACK_BIND] = {"bind", "BIND writes this partition, so it is "
					"left to stock"},
	[FAST_FALLBACK_NEW_CALLER] =
		{"new_caller",
		 "finding what this caller may read of these entries would "
		 "cost more than stock's scan; each search finds some"},
	[FAST_FALLBACK_LEVEL] = {"level",
				 "on this build of Samba the indexes only "
				 "narrow, which would save nothing here; see: "
				 "ldb-fast status"},
};

const char *fast_counter_name(enum fast_counter counter)
{
	return counter_names[counter];
}

const char *fast_fallback_name(enum fast_fallback fallback)
{
	return fallback < FAST_FALLBACKS ? fallbacks[fallback].name : NULL;
}

const char *fast_fallback_hint(enum fast_fallback fallback)
{
	return fallback < FAST_FALLBACKS ? fallbacks[fallback].hint : NULL;
}

static void close_map(struct fast_handle *handle)
{
	struct fast_control_map *map = (struct fast_control_map *)handle;

	if (map->top != NULL) {
		fast_top_close(map->top);
	}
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
	fast_top_check(map->top);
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
	ret = fast_top_open(top, where->owner, &map->top);
	if ((ret == ERANGE || ret == EPERM) && unlink(top) == 0) {
		ret = fast_top_open(top, where->owner, &map->top);
	}
	if (ret != 0) {
		map->top = NULL;
	}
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
	for (size_t i = 0; i < FAST_ARRAY_SIZE(control->counters); i++) {
		control->counters[i] = 0;
	}
	for (size_t i = 0; i < FAST_ARRAY_SIZE(control->fallbacks); i++) {
		control->fallbacks[i] = 0;
	}
	control->saving.samples = 0;
	control->saving.stock_ns = 0;
	control->saving.our_ns = 0;
	control->saving.opening_ns = 0;
	control->saving.unknown_ns = 0;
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
