/* SPDX-License-Identifier: LGPL-3.0-or-later */
/*
 * One request's access to entries: aclread's verdicts, each asked for once.
 *
 * In every release that we have read, whether an attribute can be read depends
 * on these inputs and no others. Each is followed by where it is kept.
 *
 * - The schema: each has its own sets of verdicts.
 * - The token, and which attributes are secret: the set's key.
 * - The descriptor's bytes: the profile, by their number and their hash.
 * - The structural class: the profile.
 * - The entry's SID, for SELF: the profile, as none, in the token, or neither.
 * - The attribute, and the descriptor flags asked for: the attribute's number.
 *
 * An entry that heads a partition is visible. For any other, that depends on
 * its parent's profile and on dSHeuristics, for which the state of the whole
 * configuration partition stands. In list-object mode it can also depend on the
 * entry's own profile.
 *
 * After a failure every answer is no, and failed is set: check it before
 * acting on a no.
 */
#ifndef LDB_FAST_ACCESS_ACCESS_H
#define LDB_FAST_ACCESS_ACCESS_H

#include "ldb-fast/access/caller.h"

#define FAST_QUESTION_MAX 64

struct fast_access {
	bool restricted; /* if not, ask nothing more */
	bool failed;
	bool stock_scans;	/* it has no index for the search's filter */
	bool scans_children;	/* and so tests one level, not the whole file */
	uint64_t probes;	/* so far */
	uint64_t listing_steps; /* so far: see hidden.h */

	/* For this folder alone. */
	struct fast_session *session;
	struct ldb_request *req;
	struct ldb_control *sd_flags;
	struct fast_probe *probe;
	struct fast_verdicts *verdicts;
	uint64_t config_state;
	struct fast_table parents; /* their profiles, by casefolded DN */
};

/* Attributes that are asked about together. Masks name each by 1 << index. */
struct fast_question {
	unsigned count;
	uint16_t numbers[FAST_QUESTION_MAX];
	const char *names[FAST_QUESTION_MAX];
};

/* sd_flags is req's control, or NULL. NULL unless aclread can be asked. */
struct fast_access *fast_access_new(TALLOC_CTX *mem_ctx,
				    struct fast_session *session,
				    struct ldb_request *req,
				    struct ldb_control *sd_flags);

/* The question has room, and the schema has the attribute, whose name lasts. */
void fast_question_add(struct fast_access *access,
		       struct fast_question *question, const char *name);

/* It lasts as long as access does. NULL on failure. */
struct fast_profile *fast_access_profile(struct fast_access *access,
					 const struct fast_row *row);

/*
 * What is remembered for an attribute's number, on an entry that has this
 * snapshot, descriptor and class, and is not in the token.
 */
enum fast_verdict fast_access_recall(const struct fast_access *access,
				     const struct fast_row *like,
				     unsigned number);

/* The mask of those that can't be read. profile is the row's, or NULL. */
uint64_t fast_access_unreadable(struct fast_access *access,
				struct fast_profile *profile,
				const struct fast_row *row,
				const struct fast_question *question);

/* These may search, so they move the snapshot's cursors. */
bool fast_access_visible(struct fast_access *access,
			 const struct fast_row *row);

/* The mask of those that can't be tested: all of them if it is invisible. */
uint64_t fast_access_hidden(struct fast_access *access,
			    const struct fast_row *row,
			    const struct fast_question *question);

/* For all the children of the row's parent. */
enum fast_visibility fast_access_siblings(struct fast_access *access,
					  const struct fast_row *row);

bool fast_access_is_self(const struct fast_access *access,
			 const struct fast_row *row);

/* Whether what aclread says now may be remembered. */
bool fast_access_is_sound(const struct fast_access *access);

#endif
