/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/samba/opaques.h"

struct fast_noted_opaques {
	struct ldb_context *ldb;
	const struct fast_opaque *first;
	void *values[];
};

static size_t list_word; /* of struct ldb_context; 0 until it is proved */

/* The one word that differs, or 0. */
static size_t changed_word(void *const *before, void *const *after,
			   size_t count)
{
	size_t found = 0;

	for (size_t i = 1; i < count; i++) {
		if (before[i] != after[i]) {
			if (found != 0) {
				return 0;
			}
			found = i;
		}
	}
	return found;
}

bool fast_opaques_prove(struct ldb_context *ldb)
{
	static const char name[] = "ldb_fast_probe";
	void *const *words = (void *const *)ldb;
	const size_t size = talloc_get_size(ldb);
	const struct fast_opaque *added = NULL;
	void **before = NULL;
	size_t word = 0;

	if (list_word != 0) {
		return true;
	}
	before = talloc_memdup(NULL, ldb, size);
	if (before != NULL && ldb_set_opaque(ldb, name, ldb) == LDB_SUCCESS) {
		word = changed_word(before, words, size / sizeof(*words));
	}
	if (word != 0) {
		added = talloc_check_name(words[word], "struct ldb_opaque");
	}
	if (added != NULL && talloc_get_size(added) == sizeof(*added) &&
	    added->next == before[word] && added->name == name &&
	    added->value == ldb) {
		list_word = word;
	}
	ldb_set_opaque(ldb, name, NULL);
	talloc_free(before);
	return list_word != 0;
}

const struct fast_opaque *fast_opaques_of(struct ldb_context *ldb)
{
	return ((void *const *)ldb)[list_word];
}

struct fast_noted_opaques *fast_opaques_note(TALLOC_CTX *mem_ctx,
					     struct ldb_context *ldb)
{
	const struct fast_opaque *first = fast_opaques_of(ldb);
	struct fast_noted_opaques *noted = NULL;
	size_t count = 0;

	for (const struct fast_opaque *o = first; o != NULL; o = o->next) {
		count++;
	}
	noted = talloc_size(mem_ctx, sizeof(*noted) + count * sizeof(void *));
	if (noted == NULL) {
		return NULL;
	}
	noted->ldb = ldb;
	noted->first = first;
	count = 0;
	for (const struct fast_opaque *o = first; o != NULL; o = o->next) {
		noted->values[count++] = o->value;
	}
	return noted;
}

bool fast_opaques_copy_changes(const struct fast_noted_opaques *before,
			       const struct fast_noted_opaques *after,
			       struct ldb_context *to)
{
	void *const *value = after->values;
	void *const *old = NULL;

	for (const struct fast_opaque *o = after->first; o != NULL;
	     o = o->next, value++) {
		if (o == before->first) {
			old = before->values;
		}
		if ((old == NULL || *old++ != *value) &&
		    ldb_set_opaque(to, o->name, *value) != LDB_SUCCESS) {
			return false;
		}
	}
	return true;
}

bool fast_opaques_clear_new(const struct fast_noted_opaques *noted)
{
	const struct fast_opaque *o = fast_opaques_of(noted->ldb);
	void *const *value = noted->values;

	/* Setting an opaque that exists allocates nothing, and can't fail. */
	for (; o != noted->first; o = o->next) {
		ldb_set_opaque(noted->ldb, o->name, NULL);
	}
	while (o != NULL && o->value == *value++) {
		o = o->next;
	}
	return o == NULL;
}
