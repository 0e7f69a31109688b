/* SPDX-License-Identifier: LGPL-3.0-or-later */
#include "ldb-fast/access/hidden.h"

#include <nettle/sha2.h>

#include "ldb-fast/access/probing.h"
#include "ldb-fast/session/request.h"
#include "ldb-fast/snapshot/snapshot.h"
#include "ldb-fast/store/keys.h"
#include "ldb-fast/store/postings.h"

/* A step looks one remembered verdict up. Reading a row takes several. */
#define STEPS_PER_CANDIDATE 8U
#define STEPS_PER_ROW 6U
#define STEPS_PER_CLOCK 256U
/* A probe takes as long as stock does over one candidate. */
#define CANDIDATES_PER_PROBE 16U
/* Or over several, if they lack the attribute and so need no access check. */
#define UNCHECKED_PER_PROBE 160U
/* A new domain has fewer than this many kinds of parent. */
#define USUAL_PARENTS 64U

struct listing {
	struct fast_access *access;
	const struct fast_snapshot *snapshot;
	const struct fast_question *question;
	unsigned index;
	uint64_t candidates;
	uint64_t steps_max;
	uint64_t probes_max;
	const struct fast_hidden *invisible; /* NULL while that is listed */
	struct fast_hidden *set;
};

typedef bool (*list_fn)(const struct listing *l, const struct fast_id_run *run);

static size_t words_for(uint32_t last_id)
{
	return (size_t)last_id / 64 + 1;
}

static bool spend(const struct listing *l, unsigned steps)
{
	struct fast_access *access = l->access;

	access->listing_steps += steps;
	if (access->listing_steps % STEPS_PER_CLOCK < steps &&
	    fast_request_is_late(fast_request_of(access->session))) {
		return false;
	}
	return access->listing_steps <= l->steps_max &&
	       access->probes <= l->probes_max && !access->failed;
}

static bool read_row(const struct listing *l, uint32_t id, struct fast_row *row)
{
	return spend(l, STEPS_PER_ROW) &&
	       fast_snapshot_row(l->snapshot, id, row);
}

static void mark(const struct listing *l, uint32_t id, bool hidden)
{
	const uint64_t bit = UINT64_C(1) << (id % 64);

	if (id > l->set->last_id) {
		fast_txn_fail(l->snapshot->txn, MDB_CORRUPTED);
	} else if (hidden) {
		l->set->bits[id / 64] |= bit;
	} else {
		l->set->bits[id / 64] &= ~bit;
	}
}

static void hide_all(const struct listing *l, const struct fast_id_run *run)
{
	for (size_t i = 0; i < run->count; i++) {
		mark(l, fast_run_id(run, i), true);
	}
}

/* A partition's head is visible below any parent, and is put right later. */
static bool list_children(const struct listing *l,
			  const struct fast_id_run *run)
{
	enum fast_visibility siblings = FAST_VISIBILITY_VARIES;
	struct fast_row row;

	for (size_t i = 0; i < run->count; i++) {
		if (!read_row(l, fast_run_id(run, i), &row)) {
			return false;
		}
		if ((row.flags & FAST_ROW_NC_HEAD) != 0) {
			continue;
		}
		siblings = fast_access_siblings(l->access, &row);
		if (siblings != FAST_VISIBILITY_VARIES) {
			break;
		}
		mark(l, row.id, !fast_access_visible(l->access, &row));
	}
	if (siblings == FAST_INVISIBLE) {
		hide_all(l, run);
	}
	return true;
}

static bool list_heads(const struct listing *l, const struct fast_id_run *run)
{
	struct fast_row row;

	for (size_t i = 0; i < run->count; i++) {
		if (!read_row(l, fast_run_id(run, i), &row)) {
			return false;
		}
		mark(l, row.id, !fast_access_visible(l->access, &row));
	}
	return true;
}

static bool is_unreadable(const struct listing *l, const struct fast_row *row)
{
	struct fast_profile *profile = fast_access_profile(l->access, row);
	uint64_t unreadable =
		fast_access_unreadable(l->access, profile, row, l->question);

	return (unreadable >> l->index & 1) != 0;
}

/* The token's own entries are put right afterwards. */
static bool list_profile(const struct listing *l, const struct fast_id_run *run)
{
	enum fast_verdict verdict = FAST_NO_VERDICT;
	struct fast_row row;

	if (fast_profile_key_read(run->key, &row)) {
		row.snapshot = l->snapshot;
		verdict = fast_access_recall(l->access, &row,
					     l->question->numbers[l->index]);
	}
	for (size_t i = 0; i < run->count && verdict == FAST_NO_VERDICT; i++) {
		if (!read_row(l, fast_run_id(run, i), &row)) {
			return false;
		}
		if (!fast_access_is_self(l->access, &row)) {
			verdict = is_unreadable(l, &row) ? FAST_UNREADABLE
							 : FAST_READABLE;
		}
	}
	if (verdict == FAST_UNREADABLE) {
		hide_all(l, run);
	}
	return spend(l, 1);
}

static bool list_each(const struct listing *l, enum fast_tag tag, list_fn fn)
{
	struct fast_id_run run;
	struct fast_scan scan;
	struct fast_key from;
	struct fast_key to;

	fast_key(&to, tag, fast_text(""));
	fast_scan_start(&scan, l->snapshot->txn,
			fast_key(&from, tag, fast_text("")),
			fast_key_last(&to));
	scan.shares_cursor = true;
	while (fast_scan_next(&scan, &run)) {
		if (run.count > 0 && !fn(l, &run)) {
			return false;
		}
	}
	return true;
}

static bool list_selves(const struct listing *l)
{
	const struct fast_item *sid = l->access->verdicts->sids.first;
	struct fast_arena arena = {0};
	struct fast_ids ids = {0};
	struct fast_row row;
	bool ok = true;

	for (; ok && sid != NULL; sid = sid->next) {
		ok = spend(l, STEPS_PER_ROW) &&
		     fast_snapshot_ids(l->snapshot, "objectSid",
				       fast_val(sid->key, sid->key_len), &arena,
				       &ids);
	}
	for (uint32_t i = 0; ok && i < ids.count; i++) {
		ok = read_row(l, ids.ids[i], &row);
		if (ok) {
			mark(l, row.id, is_unreadable(l, &row));
		}
	}
	fast_arena_free(&arena);
	return ok;
}

/* A new entry that is not hidden leaves it the same. */
static void make_digest(struct fast_hidden *set)
{
	size_t words = words_for(set->last_id);
	struct sha256_ctx sha;

	while (words > 0 && set->bits[words - 1] == 0) {
		words--;
	}
	sha256_init(&sha);
	sha256_update(&sha, words * sizeof(uint64_t),
		      (const uint8_t *)set->bits);
	sha256_digest(&sha, sizeof(set->digest), set->digest);
}

static bool fill(const struct listing *l)
{
	struct fast_hidden *set = l->set;
	bool ok = false;

	if (l->invisible == NULL) {
		ok = list_each(l, FAST_TAG_PARENT, list_children) &&
		     list_each(l, FAST_TAG_HEAD, list_heads);
	} else {
		ok = list_each(l, FAST_TAG_PROFILE, list_profile) &&
		     list_selves(l);
	}
	for (size_t i = 0; ok && i < words_for(set->last_id); i++) {
		set->bits[i] |=
			l->invisible == NULL ? 0 : l->invisible->bits[i];
	}
	if (ok) {
		make_digest(set);
	}
	return ok && fast_access_is_sound(l->access) &&
	       l->snapshot->txn->error == 0;
}

/* Where the set for this file and attribute is kept. NULL on failure. */
static struct fast_hidden **place_of(const struct listing *l, unsigned number)
{
	struct fast_table *table = &l->access->verdicts->hidden;
	const uint64_t key[] = {l->snapshot->backend->inode, number};
	struct fast_hidden **place = fast_table_find(table, key, sizeof(key));

	return place != NULL ? place
			     : fast_table_add(table, key, sizeof(key),
					      sizeof(struct fast_hidden *));
}

static uint64_t state_of(const struct listing *l)
{
	const struct fast_meta *meta = &l->snapshot->meta;
	const uint64_t inputs[] = {meta->epoch, meta->access_version,
				   l->access->config_state};

	return fast_hash(inputs, sizeof(inputs), 0);
}

/*
 * A listing gets a small part of the time that testing the candidates would
 * take. But to test half of the file takes most of the same verdicts, so then
 * it is finished, unless that takes many that stock would not ask for.
 */
static void set_limits(struct listing *l)
{
	struct fast_access *access = l->access;
	const uint64_t entries = l->snapshot->meta.entries;
	const uint64_t scanned =
		access->scans_children ? l->candidates : entries;
	const bool is_large = l->candidates >= entries / 2;

	l->steps_max =
		is_large ? UINT64_MAX : l->candidates * STEPS_PER_CANDIDATE;
	l->probes_max = l->candidates / CANDIDATES_PER_PROBE;
	if (is_large && l->invisible == NULL) {
		l->probes_max += USUAL_PARENTS;
	} else if (is_large &&
		   fast_probing_pays(access, l->question, l->snapshot, NULL,
				     l->candidates)) {
		l->probes_max = UINT64_MAX;
	} else if (access->stock_scans) {
		l->probes_max =
			FAST_MIN(l->probes_max, scanned / UNCHECKED_PER_PROBE);
	}
}

static const struct fast_hidden *find_or_list(struct listing *l,
					      unsigned number)
{
	struct fast_verdicts *verdicts = l->access->verdicts;
	const uint32_t last_id = l->snapshot->meta.last_id;
	const size_t words = words_for(last_id);
	struct fast_hidden **place = place_of(l, number);

	if (place == NULL) {
		return NULL;
	}
	if (*place != NULL && (*place)->state == state_of(l)) {
		return *place;
	}
	set_limits(l);
	if (!spend(l, (unsigned)(words / 64))) {
		return NULL;
	}
	l->set = talloc_zero_size(verdicts,
				  sizeof(*l->set) + words * sizeof(uint64_t));
	if (l->set == NULL) {
		return NULL;
	}
	l->set->state = state_of(l);
	l->set->last_id = last_id;
	if (!fill(l)) {
		talloc_free(l->set);
		return NULL;
	}
	verdicts->hidden_bytes -= *place == NULL ? 0 : talloc_get_size(*place);
	verdicts->hidden_bytes += talloc_get_size(l->set);
	talloc_free(*place);
	*place = l->set;
	return l->set;
}

const struct fast_hidden *
fast_hidden_entries(struct fast_access *access,
		    const struct fast_snapshot *snapshot,
		    const struct fast_question *question, unsigned index,
		    uint64_t candidates)
{
	struct listing l = {
		.access = access,
		.snapshot = snapshot,
		.question = question,
		.index = index,
		.candidates = candidates,
	};

	l.invisible = find_or_list(&l, FAST_UNNUMBERED);
	if (l.invisible == NULL || index == FAST_VISIBILITY_ALONE) {
		return l.invisible;
	}
	if (question->numbers[index] == FAST_UNNUMBERED) {
		return NULL;
	}
	return find_or_list(&l, question->numbers[index]);
}
