/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "modules/index_filter/substring.h"

#include "ldb-fast/store/postings.h"

#define GRAMS_MAX 4

/* For a text that is longer than a gram: a few, from its first to its last. */
static struct fast_lookup *spread_grams(const struct fast_term *t,
					struct ldb_val text)
{
	size_t last = text.length - FAST_GRAM_MAX;
	size_t count = FAST_MIN(last / FAST_GRAM_MAX + 2, GRAMS_MAX);
	struct fast_lookup *all = fast_lookup_compound(
		t->search, FAST_LOOKUP_ALL_OF, "n-grams", GRAMS_MAX);

	/* From the end, where names that share a stem differ. */
	for (size_t i = count; all != NULL && i-- > 0;) {
		size_t at = i * last / (count - 1);

		all->parts[all->count++] =
			fast_term_key(t, NULL, FAST_INDEX_GRAM,
				      fast_val(text.data + at, FAST_GRAM_MAX));
	}
	return all;
}

static bool use_grams(const struct fast_term *t, struct ldb_val text,
		      bool alone)
{
	struct fast_lookup *lookup =
		text.length > FAST_GRAM_MAX
			? spread_grams(t, text)
			: fast_term_range(t, "n-grams", FAST_INDEX_GRAM, text,
					  text);

	lookup = fast_term_or_unlisted(t, lookup, FAST_INDEX_NO_GRAMS);
	return fast_term_use(t, lookup,
			     alone && lookup != NULL &&
				     lookup->kind == FAST_LOOKUP_KEYS);
}

static struct fast_lookup *by_scanning(const struct fast_term *t,
				       struct ldb_val text)
{
	struct fast_lookup *lookup = fast_term_all_values(t, "index scan");

	if (lookup != NULL) {
		lookup->test = FAST_KEY_CONTAINS;
		lookup->text = fast_search_keep(t->search, text);
	}
	return lookup;
}

/* With alone set, the filter has one chunk, and a wildcard follows it. */
static bool choose_substring(const struct fast_term *t, struct ldb_val prefix,
			     struct ldb_val longest, bool alone)
{
	bool grams = (t->indexed->flags & FAST_ATTR_GRAMS) != 0 &&
		     longest.length >= FAST_GRAM_MIN;

	if (prefix.length >= FAST_GRAM_MIN || (prefix.length > 0 && !grams)) {
		bool cut = prefix.length > FAST_KEY_TEXT_MAX;

		prefix.length = FAST_MIN(prefix.length, FAST_KEY_TEXT_MAX);
		return fast_term_use(
			t, fast_term_values(t, "prefix", prefix, prefix),
			alone && !cut);
	}
	return grams ? use_grams(t, longest, alone)
		     : fast_term_use(t, by_scanning(t, longest), false);
}

bool fast_plan_substring(struct fast_term *t)
{
	const struct ldb_parse_tree *tree = t->node->tree;
	struct ldb_val *const *chunks = tree->u.substring.chunks;
	struct ldb_val longest = {0};
	struct ldb_val prefix = {0};
	size_t count = 0;

	if (chunks == NULL || chunks[0] == NULL || !fast_term_scratch(t)) {
		return fast_term_refuse(t);
	}
	/* A removed link has no key, but stock finds substrings in it. */
	if (t->kind == FAST_KIND_LINK &&
	    !fast_term_add_odd_entries(t, FAST_TAG_REMOVED)) {
		return false;
	}
	if (t->indexed == NULL && fast_kind_is_string(t->kind)) {
		return true;
	}
	for (; chunks[count] != NULL; count++) {
		struct ldb_val text = *chunks[count];

		if (t->kind != FAST_KIND_BYTES &&
		    !fast_term_stock_key(t, *chunks[count], &text)) {
			return fast_term_use_nothing(t);
		}
		if (count == 0 && !tree->u.substring.start_with_wildcard) {
			prefix = text;
		}
		if (text.length > longest.length) {
			longest = text;
		}
	}
	if (!fast_kind_is_string(t->kind)) {
		return fast_term_use_every_value(t);
	}
	/* A chunk of spaces folds to nothing, which no index can look up. */
	return longest.length == 0 ||
	       choose_substring(t, prefix, longest,
				count == 1 &&
					tree->u.substring.end_with_wildcard);
}
