/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The syntaxes whose matching we have read.
 *
 * Two well-formed values match exactly when their canonical values are equal,
 * and those of integers and times sort as the values do. They come from the
 * context's own handlers: see canonical.h.
 */
#ifndef LDB_FAST_VALUE_SYNTAX_H
#define LDB_FAST_VALUE_SYNTAX_H

#include "ldb-fast/samba/libldb.h"

/* Stored in catalogues: add new kinds at the end. */
enum fast_kind {
	FAST_KIND_OTHER,
	FAST_KIND_TEXT,
	FAST_KIND_BYTES,
	FAST_KIND_INT64,
	FAST_KIND_INT32,
	FAST_KIND_TIME,
	FAST_KIND_BOOLEAN,
	FAST_KIND_SID,
	FAST_KIND_GUID,
	FAST_KIND_CATEGORY,
	FAST_KIND_LINK
};

/* One for each ldb_context. Valid when zeroed, once ldb is set. */
struct fast_syntaxes {
	struct ldb_context *ldb;
	struct {
		const struct ldb_schema_syntax *syntax;
		enum fast_kind kind;
	} seen[32];
	bool ascii_dns; /* CN, OU and DC values fold to ASCII upper case */
};

enum fast_value_state {
	FAST_VALUE_GOOD,
	FAST_VALUE_REMOVED,  /* a link that is kept only for replication */
	FAST_VALUE_MALFORMED /* matching it could fail, or depend on the plan */
};

struct fast_canonical {
	struct ldb_val text; /* may point into the value, or into this struct */
	bool extended;	     /* a link with components such as <GUID=...> */
	bool has_guid;
	bool out_of_memory; /* so a state of malformed may be wrong */
	uint8_t guid[16];
	uint8_t buffer[256];
};

static inline bool fast_kind_is_string(enum fast_kind kind)
{
	return kind == FAST_KIND_TEXT || kind == FAST_KIND_BYTES;
}

static inline bool fast_kind_is_number(enum fast_kind kind)
{
	return kind == FAST_KIND_INT64 || kind == FAST_KIND_INT32;
}

enum fast_kind fast_kind_of(struct fast_syntaxes *syntaxes,
			    const struct ldb_schema_attribute *attribute);
enum fast_kind fast_kind_by_name(struct fast_syntaxes *syntaxes,
				 const char *name);

/*
 * The handler that a store's keys are made with. It is the context's own,
 * unless that is older than the attribute: see samba/schema.h.
 */
const struct ldb_schema_attribute *
fast_store_handler(const struct fast_syntaxes *syntaxes, const char *name);

#define FAST_NO_FINGERPRINT UINT64_MAX

/*
 * Sets ascii_dns, and returns a fingerprint of how the context folds DNs, or
 * FAST_NO_FINGERPRINT when out of memory.
 */
uint64_t fast_syntaxes_probe(struct fast_syntaxes *syntaxes);

/* Reads a number as stock's bit rules do. False where they would fail. */
bool fast_parse_bits(struct ldb_val text, uint64_t *bits);

/* True for ASCII without NULs, which every text syntax accepts. */
bool fast_is_plain_text(struct ldb_val value);

#endif
