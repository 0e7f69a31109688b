/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The file "control" in a database's folder on tmpfs, which all its processes
 * map: the off switch, the counters, and which build of each store is the
 * current one.
 *
 * No answer rests on it. Whatever it holds, a store is used only when its own
 * stamp is the database's. All zeroes is a valid state.
 */
#ifndef LDB_FAST_STATS_CONTROL_H
#define LDB_FAST_STATS_CONTROL_H

#include <stdatomic.h>

#include "ldb-fast/cache/cache.h"
#include "ldb-fast/fault/watch.h"
#include "ldb-fast/shm/segment.h"
#include "ldb-fast/stats/top.h"
#include "ldb-fast/util/registry.h"

#define FAST_FILES_MAX 32

enum fast_switch {
	FAST_SWITCHED_ON,
	FAST_OFF_DISABLED,
	FAST_OFF_CRASHES,
	FAST_OFF_MISMATCH
};

/* What `enable` last asked for. Any other value leaves it to the marker. */
enum fast_rollout {
	FAST_ROLLOUT_SERVE = 1,
	FAST_ROLLOUT_SHADOW
};

enum fast_counter {
	FAST_BASE_SEARCHES,
	FAST_SCOPED_SEARCHES,
	FAST_ENTRIES_READ,
	FAST_ENTRIES_RETURNED,
	FAST_UNLOCKED_SEARCHES,
	FAST_ACL_MEMO_SEARCHES,
	FAST_ACL_PROBES,
	FAST_PAGED_BATCHES,
	FAST_OPERATIONAL_SEARCHES,
	FAST_TOKEN_WALKS,
	FAST_CHAIN_WALKS,
	FAST_CHECKS,
	FAST_MISMATCHES,
	FAST_CRASHES,
	FAST_REPAIRS_STARTED,
	FAST_PARTIAL_CHECKS,
	FAST_DIRECT_SEARCHES,
	FAST_ROUTED_SEARCHES,
	FAST_REMEMBERED_SEARCHES,
	FAST_SORTED_SEARCHES,
	FAST_SHADOW_SEARCHES,
	FAST_NARROWED_SEARCHES,
	FAST_REUSED_CONTEXTS,
	FAST_SCHEMA_TEXTS,
	FAST_GUIDS_ELSEWHERE,
	FAST_COUNTERS
};

/* Why stock answered. */
enum fast_fallback {
	FAST_ANSWERED,
	FAST_FALLBACK_OFF,
	FAST_FALLBACK_STORE,
	FAST_FALLBACK_TRANSACTION,
	FAST_FALLBACK_UNLOCKED,
	FAST_FALLBACK_BASE,
	FAST_FALLBACK_MISSING_BASE,
	FAST_FALLBACK_CONTROL,
	FAST_FALLBACK_FILTER,
	FAST_FALLBACK_FILTER_SIZE,
	FAST_FALLBACK_SECRET,
	FAST_FALLBACK_ODD_VALUES,
	FAST_FALLBACK_MEMORY,
	FAST_FALLBACK_MODULE,
	FAST_FALLBACK_HANDLERS,
	FAST_FALLBACK_BIND,
	FAST_FALLBACK_ORDER,
	FAST_FALLBACK_LEVEL,
	FAST_FALLBACK_NEW_CALLER,
	FAST_FALLBACK_ACCESS,
	FAST_FALLBACK_HIDDEN_HOP,
	FAST_FALLBACK_ENTRY,
	FAST_FALLBACKS,
	/* Not counted: an @ record, or work whose result is thrown away. */
	FAST_NOT_OURS = FAST_FALLBACKS
};

/* The last time that a process lacked something to use a slot's store with. */
struct fast_shortage {
	_Atomic uint64_t epoch; /* of a store that missed a write for it */
	_Atomic uint32_t time;
	_Atomic int32_t error;
};

/* One database file. Times are in seconds of CLOCK_REALTIME unless noted. */
struct fast_slot {
	_Atomic uint64_t name;	  /* a hash of the file's name; 0 if free */
	_Atomic uint64_t epoch;	  /* of the store to use; 0 if none */
	_Atomic uint64_t damaged; /* an epoch */
	_Atomic uint64_t vetted;  /* a schema state that the store fits */
	_Atomic uint64_t cache_size;
	_Atomic uint64_t state; /* the enum fast_state last reported */
	_Atomic uint64_t since;
	_Atomic uint64_t committing;  /* the writer's process, or 0 */
	_Atomic uint64_t commit_time; /* CLOCK_MONOTONIC_COARSE, nanoseconds */
	struct fast_shortage shortage;
	/* Each build has a new cache, so the counts are added up here. */
	_Atomic uint64_t cache_counts[FAST_CACHE_COUNTS];
};

/* Shadow mode's estimate, in processor time: see modules/check/saving.c. */
struct fast_saving {
	_Atomic uint64_t samples;
	_Atomic uint64_t stock_ns;
	_Atomic uint64_t our_ns;
	_Atomic uint64_t
		opening_ns; /* the part of stock_ns that is no search */
	_Atomic uint64_t unknown_ns; /* stock's, where ours is not known */
};

struct fast_control {
	_Atomic uint64_t format;
	_Atomic uint64_t switched;
	_Atomic uint64_t recalled; /* switched has been read from the disk */
	_Atomic uint64_t no_room_time; /* of a build that failed so, or 0 */
	_Atomic uint64_t too_little;   /* the bytes that it had */
	_Atomic uint64_t repair_time;
	_Atomic uint64_t repair_pause;
	_Atomic uint64_t sampled;
	_Atomic uint64_t rollout;
	struct fast_slot slots[FAST_FILES_MAX];
	/* Each search writes these, so they are far from what each reads. */
	struct fast_saving saving;
	_Atomic uint64_t reset_time; /* of the counters, or 0 */
	_Atomic uint64_t counters[FAST_COUNTERS];
	_Atomic uint64_t fallbacks[FAST_FALLBACKS];
	struct fast_watch_table processes;
};

/* The process's mapping of one folder's shared files. */
struct fast_control_map {
	struct fast_handle handle;
	struct fast_segment *segment;
	struct fast_control *control;
	struct fast_watch watch;
	struct fast_segment *top_segment;
	struct fast_top *top; /* may be NULL */
};

int fast_control_map_open(const char *directory, const struct fast_owner *owner,
			  struct fast_control_map **map);
void fast_control_map_close(struct fast_control_map *map);

/* Whether the file was removed or cut short. Makes a system call. */
bool fast_control_map_is_lost(struct fast_control_map *map);

/* Finds or claims the slot for a name. NULL when all are taken. */
struct fast_slot *fast_control_slot(struct fast_control *control,
				    uint64_t name);

void fast_control_note_timing(struct fast_control *control,
			      const struct fast_timing *timing);

/* Zeroes the counters, the fallbacks, the saving and the caches' counts. */
void fast_control_reset(struct fast_control *control);

extern const char *const fast_counter_names[FAST_COUNTERS];

/* NULL for FAST_ANSWERED and FAST_NOT_OURS. explaining.py has the remedies. */
extern const char *const fast_fallback_names[FAST_NOT_OURS + 1];

#endif
