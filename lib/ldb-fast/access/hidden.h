/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * The exact set of a file's entries on which a caller can't test an attribute,
 * because they can't read it there or can't see the entry.
 *
 * The store lists entries by descriptor and class, and by parent, so making the
 * set takes one verdict for each such list. It is kept with the caller's
 * verdicts, until an entry is added, removed, moved or given another ACL.
 */
#ifndef LDB_FAST_ACCESS_HIDDEN_H
#define LDB_FAST_ACCESS_HIDDEN_H

#include "ldb-fast/access/access.h"

/* In place of an attribute: only the entries that can't be seen. */
#define FAST_VISIBILITY_ALONE FAST_QUESTION_MAX

#define FAST_HIDDEN_DIGEST_SIZE 32

struct fast_hidden {
	/* Equal sets have the same, whoever they are hidden from. */
	uint8_t digest[FAST_HIDDEN_DIGEST_SIZE];

	/* Private. */
	uint64_t state;
	uint32_t last_id;
	uint64_t bits[];
};

/*
 * The set for one of the question's attributes, or NULL if there is none yet.
 * The alternative is to test that many candidates one by one, so it spends only
 * a fraction of what that would cost. The verdicts that it got are kept, and
 * bring the next search nearer.
 *
 * It may search. The set lasts until the caller's next search.
 */
const struct fast_hidden *
fast_hidden_entries(struct fast_access *access,
		    const struct fast_snapshot *snapshot,
		    const struct fast_question *question, unsigned index,
		    uint64_t candidates);

static inline bool fast_is_hidden(const struct fast_hidden *hidden, uint32_t id)
{
	return id <= hidden->last_id &&
	       (hidden->bits[id / 64] >> (id % 64) & 1) != 0;
}

#endif
