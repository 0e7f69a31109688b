/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/access/verdicts.h"

#include <stdlib.h>

#include "ldb-fast/util/attrs.h"

/* Estimates: a set's five empty tables, and an item with its key and slots. */
#define SET_BYTES 32768U
#define ITEM_BYTES 256U
#define NAME_MAX_LEN 255U

struct fast_numbered {
	unsigned number;
	uint32_t variant;
	char name[]; /* as it was first spelt */
};

#ifdef LDB_FAST_TESTING
bool fast_keyed_by(enum fast_input input)
{
	static const char *const names[] = {
		"token", "descriptor", "class",	 "attribute",
		"self",	 "sd_flags",   "parent", "state",
	};
	const char *omitted = getenv("LDB_FAST_TEST_OMIT");

	return omitted == NULL || strcmp(omitted, names[input]) != 0;
}
#endif

static int destroy(struct fast_verdicts *verdicts)
{
	fast_table_free(&verdicts->sids);
	fast_table_free(&verdicts->profiles);
	fast_table_free(&verdicts->visibility);
	fast_table_free(&verdicts->hidden);
	fast_table_free(&verdicts->attributes);
	return 0;
}

static size_t bytes_of(const struct fast_verdicts *verdicts)
{
	return SET_BYTES + verdicts->hidden_bytes +
	       ITEM_BYTES *
		       (verdicts->profiles.count + verdicts->visibility.count);
}

static bool is_full(const struct fast_verdicts *verdicts)
{
	return bytes_of(verdicts) > FAST_VERDICT_BYTES_MAX ||
	       verdicts->attributes.count == FAST_VERDICT_ATTRIBUTES;
}

/* A set that a request is using lives on, as that request's child. */
static void drop_oldest(struct dsdb_schema *schema,
			struct fast_verdicts *newest)
{
	struct fast_verdicts *last = newest;
	size_t bytes = bytes_of(newest);

	newest->counted_bytes = bytes;
	for (unsigned kept = 1; last->older != NULL; kept++) {
		bytes += bytes_of(last->older);
		if (kept == FAST_VERDICT_SETS_MAX ||
		    bytes > FAST_VERDICT_BYTES_MAX) {
			break;
		}
		last = last->older;
	}
	while (last->older != NULL) {
		struct fast_verdicts *dropped = last->older;

		last->older = dropped->older;
		talloc_unlink(schema, dropped);
	}
}

static struct fast_verdicts *make(struct dsdb_schema *schema,
				  struct ldb_val key)
{
	struct fast_verdicts *verdicts =
		talloc_zero(schema, struct fast_verdicts);

	if (verdicts == NULL) {
		return NULL;
	}
	talloc_set_destructor(verdicts, destroy);
	verdicts->key = ldb_val_dup(verdicts, &key);
	if (verdicts->key.data == NULL) {
		TALLOC_FREE(verdicts);
	}
	return verdicts;
}

static struct fast_verdicts *take_from(struct fast_verdicts **list,
				       struct ldb_val key)
{
	struct fast_verdicts *found = NULL;

	while (*list != NULL && !fast_same((*list)->key, key)) {
		list = &(*list)->older;
	}
	found = *list;
	if (found != NULL) {
		*list = found->older;
	}
	return found;
}

struct fast_verdicts *fast_verdicts_get(TALLOC_CTX *mem_ctx,
					struct dsdb_schema *schema,
					struct ldb_val key)
{
	struct fast_schema_tag *tag = fast_dsdb_schema_tag(schema);
	struct fast_verdicts *verdicts = NULL;

	if (tag == NULL) {
		return NULL;
	}
	verdicts = take_from(&tag->verdicts, key);
	if (verdicts != NULL && is_full(verdicts)) {
		talloc_unlink(schema, verdicts);
		verdicts = NULL;
	}
	if (verdicts == NULL) {
		verdicts = make(schema, key);
	}
	if (verdicts == NULL) {
		return NULL;
	}
	verdicts->older = tag->verdicts;
	tag->verdicts = verdicts;
	if (verdicts->counted_bytes != bytes_of(verdicts)) {
		drop_oldest(schema, verdicts);
	}
	return talloc_reference(mem_ctx, verdicts);
}

/* NULL if it can have no number. */
static const struct fast_numbered *number(struct fast_table *table,
					  const char *name, uint32_t variant)
{
	struct ldb_val text =
		fast_text(fast_keyed_by(FAST_INPUT_ATTRIBUTE) ? name : "");
	uint8_t key[sizeof(variant) + NAME_MAX_LEN];
	const size_t len = sizeof(variant) + text.length;
	struct fast_numbered *found = NULL;

	if (text.length > NAME_MAX_LEN) {
		return NULL;
	}
	fast_put_upper(fast_put32(key, variant), text);
	found = fast_table_find(table, key, len);
	if (found == NULL && table->count < FAST_VERDICT_ATTRIBUTES) {
		found = fast_table_add(table, key, len,
				       sizeof(*found) + text.length + 1);
		if (found != NULL) {
			found->number = (unsigned)table->count - 1;
			found->variant = variant;
			memcpy(found->name, text.data, text.length + 1);
		}
	}
	return found;
}

unsigned fast_verdicts_number(struct fast_verdicts *verdicts, const char *name,
			      uint32_t variant)
{
	const struct fast_numbered **recent = &verdicts->recent[fast_name_place(
		name, FAST_VERDICT_RECENT_BITS)];

	if (*recent == NULL || (*recent)->variant != variant ||
	    strcmp((*recent)->name, name) != 0) {
		*recent = number(&verdicts->attributes, name, variant);
	}
	return *recent == NULL ? FAST_UNNUMBERED : (*recent)->number;
}

void fast_profile_remember(struct fast_profile *profile, unsigned number,
			   bool readable)
{
	const uint64_t bit = UINT64_C(1) << (number % 64);

	if (number != FAST_UNNUMBERED) {
		profile->judged[number / 64] |= bit;
		profile->readable[number / 64] |= readable ? bit : 0;
	}
}
