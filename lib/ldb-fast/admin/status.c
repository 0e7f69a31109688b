/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The reports: status and counters. */
#include "ldb-fast/admin/verbs.h"

#include "ldb-fast/maintain/policy.h"
#include "ldb-fast/maintain/shortage.h"
#include "ldb-fast/maintain/publish.h"
#include "ldb-fast/folder/folder.h"
#include "ldb-fast/folder/stores.h"
#include "ldb-fast/session/lock.h"
#include "ldb-fast/shm/room.h"

void fast_admin_counters(struct fast_admin *admin)
{
	static const struct fast_control nothing;
	const struct fast_control_map *map = admin->session->folder.map;
	const struct fast_control *control =
		map == NULL ? &nothing : map->control;

	fast_json_counts(&admin->json, "counters", fast_counter_names,
			 control->counters, FAST_COUNTERS);
	fast_json_counts(&admin->json, "fallbacks", fast_fallback_names,
			 control->fallbacks, FAST_FALLBACKS);
}

const _Atomic uint64_t *fast_admin_cache_counts(struct fast_file *file)
{
	static const _Atomic uint64_t none[FAST_CACHE_COUNTS];
	struct fast_slot *slot = fast_file_slot(file);

	if (slot == NULL) {
		return none;
	}
	fast_cache_move_counts(file->store.cache, slot->cache_counts);
	return slot->cache_counts;
}

static void add_cache(struct fast_json *json, struct fast_file *file)
{
	static const char *const names[FAST_CACHE_COUNTS] = {
		"hits", "misses", "evictions", "lock_waits", "long_lock_waits"};
	const struct fast_cache *cache = file->store.cache;

	fast_json_counts(json, "cache_counters", names,
			 fast_admin_cache_counts(file), FAST_CACHE_COUNTS);
	fast_json_open(json, "cache", '{');
	if (cache != NULL) {
		fast_json_string(json, "path", file->cache_handle->path);
		fast_json_number(json, "size", fast_cache_limit(cache));
		fast_json_number(json, "used", fast_cache_used(cache));
	}
	fast_json_close(json, '}');
}

static void add_partition(struct fast_admin *admin, struct fast_file *file)
{
	enum fast_state state = fast_admin_state(file);
	const struct fast_catalogue *catalogue = file->store.catalogue;
	const struct fast_slot *slot = fast_file_slot(file);
	bool open = file->store.env != NULL;
	struct fast_json *json = &admin->json;

	fast_json_open(json, NULL, '{');
	fast_json_string(json, "path", file->backend.path);
	fast_json_string(json, "state", fast_state_name(state));
	fast_json_string(json, "cause",
			 state == FAST_STATE_CURRENT
				 ? NULL
				 : fast_shortage_explain(file, state));
	fast_json_string(json, "shortage", fast_shortage_recent(file));
	if (slot != NULL && slot->state == state) {
		fast_json_number(json, "since", slot->since);
	} else {
		fast_json_string(json, "since", NULL);
	}
	fast_json_number(json, "entries",
			 open ? file->snapshot.meta.entries : 0);
	fast_json_number(json, "store_bytes",
			 open ? fast_env_size(file->store.env) : 0);
	fast_json_string(
		json, "store_path",
		slot == NULL || slot->epoch == 0
			? ""
			: fast_store_path(admin->mem_ctx, file, slot->epoch));
	fast_json_open(json, "indexed", '[');
	for (size_t i = 0; catalogue != NULL && i < catalogue->count; i++) {
		if ((catalogue->attrs[i].flags & FAST_ATTR_INDEXED) != 0) {
			fast_json_string(json, NULL,
					 catalogue->attrs[i].name.text);
		}
	}
	fast_json_close(json, ']');
	add_cache(json, file);
	fast_json_close(json, '}');
}

static void add_memory(struct fast_admin *admin)
{
	const struct fast_session *session = admin->session;
	const struct fast_folder *folder = &session->folder;
	struct fast_json *json = &admin->json;
	struct fast_room room = {0};
	const char *problem = NULL;
	const char *note = NULL;

	if (folder->map == NULL) {
		problem = fast_folder_problem(admin->mem_ctx, session);
	} else {
		room = fast_room_at(folder->memory);
		if (fast_sizes_lack_room(session)) {
			problem = fast_sizes_advice(admin->mem_ctx, session);
		}
	}
	for (struct fast_file *file = fast_files_with_stores(admin->session);
	     file != NULL && problem == NULL && note == NULL;
	     file = file->next) {
		note = fast_sizes_cache_advice(admin->mem_ctx, file);
	}
	fast_json_open(json, "memory", '{');
	fast_json_string(json, "directory", folder->memory);
	fast_json_number(
		json, "used",
		folder->memory == NULL ? 0 : fast_tmpfs_used(folder->memory));
	fast_json_number(json, "tmpfs_size", room.size);
	fast_json_number(json, "tmpfs_free", room.free);
	fast_json_string(json, "problem", problem);
	fast_json_string(json, "note", note);
	fast_json_close(json, '}');
}

static void add_modules(struct fast_admin *admin)
{
	static const char prefix[] = "fast_";

	fast_json_open(&admin->json, "modules", '[');
	for (struct ldb_module *at = *admin->session->stack.head; at != NULL;
	     at = ldb_module_next(at)) {
		const char *name = ldb_module_get_name(at);

		if (fast_starts_with(name, prefix)) {
			fast_json_string(&admin->json, NULL,
					 name + strlen(prefix));
		}
	}
	fast_json_close(&admin->json, ']');
}

static void add_left_out(struct fast_admin *admin)
{
	const struct fast_stack *stack = &admin->session->stack;
	struct fast_json *json = &admin->json;

	fast_json_open(json, "left_out", '[');
	for (unsigned rest = stack->out_for_code | stack->out_for_stack;
	     rest != 0; rest &= rest - 1) {
		unsigned part = rest & -rest;

		fast_json_open(json, NULL, '{');
		fast_json_string(json, "module", fast_part_name(part));
		fast_json_string(json, "reason",
				 (stack->out_for_code & part) != 0 ? "code"
								   : "stack");
		fast_json_close(json, '}');
	}
	fast_json_close(json, ']');
}

static void add_samba_code(struct fast_admin *admin)
{
	const struct fast_code *build = &admin->session->stack.build;
	const bool is_full = fast_can(admin->session, FAST_CAN_MATCH);
	struct fast_json *json = &admin->json;

	fast_json_string(json, "level", is_full ? "full" : "narrow");
	fast_json_string(json, "reviewed", fast_code_reviewed(build));
	fast_json_open(json, "samba_code", '[');
	if (build->name[0] != '\0') {
		fast_json_string(json, NULL, build->name);
	}
	fast_json_close(json, ']');
}

static const char *switched_off(struct fast_session *session)
{
	if (session->folder.map == NULL || fast_session_is_on(session)) {
		return NULL;
	}
	switch (atomic_load(&session->folder.map->control->switched)) {
	case FAST_OFF_CRASHES:
		return "crashes";
	case FAST_OFF_MISMATCH:
		return "mismatch";
	default:
		return "disabled";
	}
}

static void add_refusal(void *json, const char *attribute, const char *reason)
{
	fast_json_open(json, NULL, '{');
	fast_json_string(json, "attribute", attribute);
	fast_json_string(json, "reason", reason);
	fast_json_close(json, '}');
}

/* From these the command tells what can't work, and who needs a restart. */
static void add_settings(struct fast_admin *admin)
{
	struct fast_session *session = admin->session;
	const struct fast_settings *s = session->settings;
	const char *shm = s->shm_directory != NULL ? s->shm_directory
						   : FAST_TMPFS_DEFAULT;
	struct fast_json *json = &admin->json;

	fast_json_open(json, "shadow", '{');
	fast_json_bool(json, "enabled",
		       fast_session_is_enabled_in_shadow(session));
	fast_json_bool(json, "configured", s->shadow);
	fast_json_close(json, '}');
	fast_json_open(json, "settings", '{');
	fast_json_number(json, "hash", session->settings_hash);
	fast_json_string(json, "errors", s->errors);
	fast_json_number(json, "cache_size", s->cache_size);
	fast_json_number(json, "least_cache_size", FAST_CACHE_MIN_SIZE);
	fast_json_number(json, "store_limit", s->store_limit);
	fast_json_string(json, "slow_log", s->slow_log);
	fast_json_string(json, "shm", shm);
	fast_json_bool(json, "shm_is_fit",
		       fast_tmpfs_is_fit(shm, &session->owner));
	fast_json_string(json, "shm_in_use", session->folder.tmpfs);
	fast_json_close(json, '}');
	fast_json_open(json, "refused_indexes", '[');
	if ((s->index || s->infix_index || s->no_index) &&
	    fast_session_is_ready(session)) {
		fast_policy_catalogue(admin->mem_ctx,
				      fast_files_with_stores(session),
				      add_refusal, json);
	}
	fast_json_close(json, ']');
}

static void add_saving(struct fast_json *json,
		       const struct fast_control *control)
{
	if (control->reset_time != 0) {
		fast_json_number(json, "counters_since", control->reset_time);
	}
	if (control->saving.samples == 0) {
		return;
	}
	fast_json_open(json, "saving", '{');
	fast_json_number(json, "samples", control->saving.samples);
	fast_json_number(json, "stock_us", control->saving.stock_ns / 1000);
	fast_json_number(json, "our_us", control->saving.our_ns / 1000);
	fast_json_number(json, "opening_us", control->saving.opening_ns / 1000);
	fast_json_number(json, "unknown_us", control->saving.unknown_ns / 1000);
	fast_json_close(json, '}');
}

void fast_admin_status(struct fast_admin *admin)
{
	static const char *const modes[] = {"serve", "shadow", "verify"};
	struct fast_session *session = admin->session;
	struct fast_json *json = &admin->json;
	const struct fast_control_map *map = NULL;

	if (!fast_admin_lock(admin)) {
		return;
	}
	fast_json_string(json, "path", session->path);
	fast_json_string(json, "directory", session->folder.directory);
	fast_json_string(json, "kind", session->stack.is_dc ? "dc" : "plain");
	fast_json_string(json, "mode", modes[session->mode]);
	fast_json_string(json, "switched_off", switched_off(session));
	add_modules(admin);
	add_left_out(admin);
	add_samba_code(admin);
	add_settings(admin);
	fast_admin_counters(admin);
	map = session->folder.map;
	if (map != NULL) {
		add_saving(json, map->control);
	}
	if (map != NULL && map->top != NULL) {
		fast_admin_latency(json, map->top);
	}
	fast_json_open(json, "partitions", '[');
	for (struct fast_file *file = fast_files_with_stores(admin->session);
	     file; file = file->next) {
		add_partition(admin, file);
	}
	fast_json_close(json, ']');
	/* This needs the stores open. */
	add_memory(admin);
	fast_admin_unlock(admin);
}
