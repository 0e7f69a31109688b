/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/util/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void append(struct fast_json *json, const char *text, size_t len)
{
	if (json->text != NULL) {
		json->text =
			talloc_strndup_append_buffer(json->text, text, len);
	}
}

static void quote(struct fast_json *json, const char *text)
{
	const char *plain = text;

	append(json, "\"", 1);
	for (const char *p = text; *p != '\0'; p++) {
		char escape[8];

		if ((uint8_t)*p >= ' ' && *p != '"' && *p != '\\') {
			continue;
		}
		append(json, plain, (size_t)(p - plain));
		(void)snprintf(escape, sizeof(escape), "\\u%04x", (uint8_t)*p);
		append(json, escape, strlen(escape));
		plain = p + 1;
	}
	append(json, plain, strlen(plain));
	append(json, "\"", 1);
}

static void begin_value(struct fast_json *json, const char *key)
{
	if (json->separate) {
		append(json, ",", 1);
	}
	if (key != NULL) {
		quote(json, key);
		append(json, ":", 1);
	}
	json->separate = true;
}

void fast_json_init(struct fast_json *json, TALLOC_CTX *mem_ctx)
{
	*json = (struct fast_json){.text = talloc_strdup(mem_ctx, "")};
}

void fast_json_open(struct fast_json *json, const char *key, char bracket)
{
	begin_value(json, key);
	append(json, &bracket, 1);
	json->separate = false;
}

void fast_json_close(struct fast_json *json, char bracket)
{
	append(json, &bracket, 1);
	json->separate = true;
}

void fast_json_raw(struct fast_json *json, const char *key, const char *text)
{
	begin_value(json, key);
	append(json, text, strlen(text));
}

void fast_json_number(struct fast_json *json, const char *key, uint64_t n)
{
	char text[24];

	(void)snprintf(text, sizeof(text), "%" PRIu64, n);
	fast_json_raw(json, key, text);
}

void fast_json_bool(struct fast_json *json, const char *key, bool value)
{
	fast_json_raw(json, key, value ? "true" : "false");
}

void fast_json_string(struct fast_json *json, const char *key,
		      const char *value)
{
	if (value == NULL) {
		fast_json_raw(json, key, "null");
		return;
	}
	begin_value(json, key);
	quote(json, value);
}

void fast_json_counts(struct fast_json *json, const char *key,
		      const char *const *names, const _Atomic uint64_t *counts,
		      size_t count)
{
	fast_json_open(json, key, names == NULL ? '[' : '{');
	for (size_t i = 0; i < count; i++) {
		if (names == NULL || names[i] != NULL) {
			fast_json_number(json, names == NULL ? NULL : names[i],
					 counts[i]);
		}
	}
	fast_json_close(json, names == NULL ? ']' : '}');
}
