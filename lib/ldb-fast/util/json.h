/* SPDX-License-Identifier: LGPL-3.0-or-later */
/* Writes one JSON document into a talloc string. */
#ifndef LDB_FAST_UTIL_JSON_H
#define LDB_FAST_UTIL_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <talloc.h>

struct fast_json {
	char *text; /* NULL once memory has run out */
	bool separate;
};

/* key is NULL for the outermost value and for the items of an array. */
void fast_json_init(struct fast_json *json, TALLOC_CTX *mem_ctx);
void fast_json_open(struct fast_json *json, const char *key, char bracket);
void fast_json_close(struct fast_json *json, char bracket);
void fast_json_number(struct fast_json *json, const char *key, uint64_t n);
void fast_json_bool(struct fast_json *json, const char *key, bool value);

/* NULL is written as null. Bytes above ASCII are copied as they are. */
void fast_json_string(struct fast_json *json, const char *key,
		      const char *value);

/* Writes an object of the counts that have a name, or without names an array.
 */
void fast_json_counts(struct fast_json *json, const char *key,
		      const char *const *names, const _Atomic uint64_t *counts,
		      size_t count);

/* Writes text that is already JSON. */
void fast_json_raw(struct fast_json *json, const char *key, const char *text);

#endif
