/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The verdicts that a process remembers, one set for each kind of caller.
 *
 * A set belongs to the schema that aclread used, as its talloc child, and to a
 * key that names the token: see caller.h. Nothing in it is ever out of date,
 * since each verdict is filed under all of its other inputs. A set is dropped
 * whole, when its schema is freed or its memory is needed.
 */
#ifndef LDB_FAST_ACCESS_VERDICTS_H
#define LDB_FAST_ACCESS_VERDICTS_H

#include "ldb-fast/samba/schema.h"
#include "ldb-fast/util/bytes.h"
#include "ldb-fast/util/table.h"

/* For all the sets of one schema. Those used longest ago go first. */
#define FAST_VERDICT_BYTES_MAX ((size_t)48 << 20)
#define FAST_VERDICT_SETS_MAX 256

/* Attributes are numbered from 0. Verdicts on any further ones are not kept. */
#define FAST_VERDICT_ATTRIBUTES 512
#define FAST_UNNUMBERED FAST_VERDICT_ATTRIBUTES
#define FAST_VERDICT_RECENT_BITS 9

enum fast_visibility {
	FAST_VISIBILITY_UNKNOWN,
	FAST_INVISIBLE,
	FAST_VISIBLE,
	FAST_VISIBILITY_VARIES /* with the child's own profile */
};

/* The verdicts on all entries that agree in descriptor, class and SELF. */
struct fast_profile {
	uint64_t judged[FAST_VERDICT_ATTRIBUTES / 64];
	uint64_t readable[FAST_VERDICT_ATTRIBUTES / 64];
	enum fast_visibility children;
	uint64_t children_state; /* of the configuration, when that was asked */
};

struct fast_verdicts {
	struct fast_table sids;	      /* the token's */
	struct fast_table profiles;   /* of struct fast_profile */
	struct fast_table visibility; /* of bool, where it varies */
	struct fast_table hidden;     /* see hidden.h */
	size_t hidden_bytes;
	bool has_compared_links;   /* see index_filter/links.c */
	struct fast_profile heads; /* stands for the parent of a partition */

	/* Private. */
	struct fast_verdicts *older;
	struct ldb_val key;
	struct fast_table attributes;
	const struct fast_numbered *recent[1 << FAST_VERDICT_RECENT_BITS];
	size_t counted_bytes;
};

/*
 * Finds or makes the set, and keeps it for as long as mem_ctx lasts. The sids
 * of a new one are empty. NULL when out of memory.
 */
struct fast_verdicts *fast_verdicts_get(TALLOC_CTX *mem_ctx,
					struct dsdb_schema *schema,
					struct ldb_val key);

/* The same number for the same name and variant, or FAST_UNNUMBERED. */
unsigned fast_verdicts_number(struct fast_verdicts *verdicts, const char *name,
			      uint32_t variant);

/* FAST_NO_VERDICT unless it is remembered. */
enum fast_verdict {
	FAST_NO_VERDICT,
	FAST_UNREADABLE,
	FAST_READABLE
};

static inline enum fast_verdict
fast_profile_recall(const struct fast_profile *profile, unsigned number)
{
	const uint64_t bit = UINT64_C(1) << (number % 64);

	if (number == FAST_UNNUMBERED ||
	    (profile->judged[number / 64] & bit) == 0) {
		return FAST_NO_VERDICT;
	}
	return (profile->readable[number / 64] & bit) != 0 ? FAST_READABLE
							   : FAST_UNREADABLE;
}

void fast_profile_remember(struct fast_profile *profile, unsigned number,
			   bool readable);

/* The inputs that a testing build can be told to leave out of the keys. */
enum fast_input {
	FAST_INPUT_TOKEN,
	FAST_INPUT_DESCRIPTOR,
	FAST_INPUT_CLASS,
	FAST_INPUT_ATTRIBUTE,
	FAST_INPUT_SELF,
	FAST_INPUT_SD_FLAGS,
	FAST_INPUT_PARENT,
	FAST_INPUT_STATE
};

/* Always true, except in a testing build under LDB_FAST_TEST_OMIT. */
#ifdef LDB_FAST_TESTING
bool fast_keyed_by(enum fast_input input);
#else
static inline bool fast_keyed_by(enum fast_input input)
{
	return true;
}
#endif

#endif
