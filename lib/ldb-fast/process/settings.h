/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* The ldb_fast: settings, from connect options and then from smb.conf. */
#ifndef LDB_FAST_PROCESS_SETTINGS_H
#define LDB_FAST_PROCESS_SETTINGS_H

#include "ldb-fast/samba/libldb.h"

/* What "skip modules" can name. */
enum fast_part {
	FAST_ATTR_PRUNE = 1 << 0,
	FAST_SCOPE_FILTER = 1 << 1,
	FAST_ENTRY_CACHE = 1 << 2,
	FAST_OPERATIONAL = 1 << 3,
	FAST_ACL_MEMO = 1 << 4,
	FAST_PAGED = 1 << 5,
	FAST_LAZY_LOCK = 1 << 6,
	FAST_DIRECT = 1 << 7,
	FAST_SORTED = 1 << 8,
	FAST_CHEAP_EVENTS = 1 << 9,
	FAST_POOL = 1 << 10,
	FAST_SCHEMA_TEXT = 1 << 11,
	FAST_HEAP = 1 << 12,
	FAST_RECALL = 1 << 13
};

const char *fast_part_name(enum fast_part part);

#define FAST_CACHE_SIZE_MAX (UINT64_C(64) << 30)
#define FAST_CACHE_SIZE_AUTO UINT64_MAX /* see folder/sizes.h */

/* 1G on a 32-bit machine. */
#define FAST_MAPPABLE ((uint64_t)(SIZE_MAX / 4) + 1)

struct fast_settings {
	uint64_t hash; /* of the text that they were parsed from */
	uint64_t cache_size;
	uint64_t store_limit;
	uint64_t check_sample;
	uint64_t slow_ms;
	unsigned skipped; /* of enum fast_part */
	bool auto_repair;
	bool shadow;
	bool top;
	bool slow_values;
	const char *shm_directory; /* these six may be NULL */
	const char *slow_log;
	const char *index;
	const char *infix_index;
	const char *no_index;
	const char *accepted_code;
	char *errors; /* a line for each value that was ignored, or NULL */
};

/* Without the prefix. NULL past the last. */
const char *fast_setting_name(size_t number);

/* Returns a setting's text, or NULL when it is not set. */
typedef const char *(*fast_setting_fn)(void *source, const char *name);

/* A bad value is noted, and leaves the default. NULL when out of memory. */
struct fast_settings *fast_settings_read(TALLOC_CTX *mem_ctx,
					 fast_setting_fn get, void *source);

/* The value of "ldb_fast:name=value" among connect options, or NULL. */
const char *fast_option(const char *const *options, const char *name);

/*
 * Splits a list at spaces, commas and semicolons. Returns the next word and
 * moves *list past it; the word is empty at the end. *list may be NULL.
 */
struct ldb_val fast_next_word(const char **list);

/* Names what the settings ask to have indexed. */
uint64_t fast_settings_fingerprint(const struct fast_settings *settings);

#endif
